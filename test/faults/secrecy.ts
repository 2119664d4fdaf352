import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { inspect } from 'node:util'
import { cached, controller, index, Pending, task, TerminalError } from 'keelson'
import { ConfigMap, Event, Secret } from 'keelson/kinds'
import { eventually } from 'keelson/testing'
import { scene, Widget } from './scene.ts'

const VALUE = 'planted-secret-value'
const data = { key: btoa(VALUE) }
const plain = (secret) => atob(secret.data.key)

function quote(secret) {
  throw new Error(`cannot use ${plain(secret)} of ${JSON.stringify(secret)}`)
}

/** Ways for a run to fail once it has read the Secret. */
const FAILURES = {
  thrown: quote,
  parsed: (secret) => JSON.parse(plain(secret)),
  object: (secret) => Promise.reject(secret),
  cause: (secret) =>
    Promise.reject(Object.assign(new Error('failed', { cause: secret }), { input: plain(secret) })),
  pending: (secret) => Promise.reject(new Pending(`waiting for ${plain(secret)}`)),
  terminal: (secret) => Promise.reject(new TerminalError(`${plain(secret)} is wrong`)),
  reported(secret, ctx) {
    ctx.event({ reason: 'Read', message: plain(secret) })
    ctx.setCondition({ type: 'Read', status: true, message: plain(secret) })
    throw new Error('reported')
  },
  undecodable: (secret, ctx) =>
    ctx.apply(Secret, { metadata: { name: 'copy' }, data: { key: plain(secret) } }),
  mistyped: (secret, ctx) => ctx.apply(Secret, { metadata: { name: 'copy' }, data: [plain(secret)] }),
  invalid: (secret, ctx) =>
    ctx.create(Secret, {
      metadata: { name: 'copy' },
      type: 'kubernetes.io/dockerconfigjson',
      data: { '.dockerconfigjson': secret.data.key },
    }),
  patched: (_, ctx) => ctx.client.patch(Secret, 'planted', { metadata: { labels: 5 } }),
  misplaced: (secret, ctx) =>
    ctx.apply(ConfigMap, { metadata: { name: 'copy', labels: { a: `${plain(secret)}!` } } }),
  foreign: (secret, ctx) => ctx.apply(Secret, { metadata: { name: 'planted' }, data: secret.data }),
}

export function secrecyTests(cluster) {
  const token = readFileSync(cluster.tokenFile, 'utf8')

  async function planted(t) {
    const stage = await scene(t, cluster)
    const { admin, namespace, logs, registry } = stage
    const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify({ data }) }
    await admin.create(Secret, { metadata: { name: 'planted', annotations }, data })
    async function assertHidden(...more) {
      const stored = await Promise.all([Event, Widget].map((kind) => admin.list(kind, { namespace })))
      const text = inspect([logs, stored, await registry.metrics(), more], {
        depth: null,
        maxArrayLength: null,
        maxStringLength: null,
      })
      // A parser quotes only the first ten characters.
      for (const secret of [VALUE.slice(0, 10), data.key.slice(0, 14), token]) {
        assert.deepEqual(
          text
            .split('\n')
            .filter((line) => line.includes(secret))
            .slice(0, 1),
          [],
        )
      }
    }
    return { ...stage, assertHidden }
  }

  for (const through of ['ctx', 'ctx.client']) {
    test(`no failure of a run that has read a Secret through ${through} reveals its data`, async (t) => {
      const { admin, operate, assertHidden, namespace, complaints } = await planted(t)
      const read = (ctx) => (through === 'ctx' ? ctx : ctx.client).get(Secret, 'planted')
      const backoff = { initial: '1h', max: '1h' }
      const operator = await operate([
        controller(Widget, {
          backoff,
          condition: 'Synced',
          reconcile: async ({ metadata }, ctx) => FAILURES[metadata.name](await read(ctx), ctx),
        }),
        controller(Secret, {
          backoff,
          reconcile: quote,
          finalizer: { name: 'example.com/f', cleanup: (secret) => quote({ ...secret, cleaning: true }) },
        }),
        task('reader', { backoff, run: async (ctx) => quote(await read(ctx)) }),
      ])
      for (const name of Object.keys(FAILURES)) await admin.create(Widget, { metadata: { name } })
      await eventually(async () => {
        for (const { metadata, status } of await admin.list(Widget, { namespace })) {
          assert.ok(
            status?.conditions.some((it) => it.type === 'Synced' && it.status === 'False'),
            metadata.name,
          )
        }
        assert.ok((await admin.get(Secret, 'planted')).metadata.finalizers)
      })
      await admin.delete(Secret, 'planted')
      await eventually(() => complaints().some((it) => it.includes('cleaning')))
      await operator.stop()
      assert.ok((await admin.list(Event, { namespace })).length >= 10)
      await assertHidden()
    })
  }

  test('no filter, index, transform or subscriber that throws over a Secret reveals its data', async (t) => {
    const { admin, operate, assertHidden, complaints } = await planted(t)
    const Whole = { ...Secret, onDemand: false }
    const operator = await operate(
      [
        controller(Whole, { name: 'changed', changed: quote, reconcile() {} }),
        controller(Whole, { name: 'when', when: quote, reconcile() {} }),
      ],
      { cache: [cached(Whole, { bodies: 'cached', transform: quote })] },
    )
    const watch = operator.watches.acquire(Whole)
    watch.events$.subscribe(({ object }) => quote(object))
    await watch.list({ index: [index(Whole, quote), ''] })
    await admin.patch(Secret, 'planted', { metadata: { labels: { a: 'b' } } })
    for (const what of [
      /transform threw/,
      /subscriber threw/,
      /index threw/,
      /filter threw/,
      /Reconcile failed/,
    ]) {
      await eventually(() => assert.match(complaints().join('\n'), what))
    }
    await operator.stop()
    await assertHidden()
  })

  test('no broken answer reveals the token or the Secret in it', async (t) => {
    const { proxy, client, operate, assertHidden } = await planted(t)
    const broken = `{"metadata":{"name":"planted","uid":"u","resourceVersion":"9"},"data":{"key":${data.key}}}`
    const answers = [
      ...[400, 401, 403, 404, 502].map((status) => ({
        status,
        body: `Refused. Authorization: Bearer ${token}`,
      })),
      { status: 500, inStream: true, message: `Bearer ${token} is wrong` },
      ...[broken, `{"items":[${broken}]}`, `{"type":"ADDED","object":${broken}}\n`, data.key].map((body) => ({
        status: 200,
        body,
      })),
    ]
    const seen = []
    const keep = (error) => seen.push(error)
    for (const answer of answers) {
      using fault = proxy.respond({ resource: 'secrets' }, answer)
      await using operator = await operate([controller(Secret, { reconcile() {} })], { http: { port: 0 } })
      const watch = operator.watches.acquire(Secret)
      watch.state$.subscribe(keep)
      for (const read of [watch.list(), client.list(Secret), client.get(Secret, 'planted')]) read.catch(keep)
      await eventually(() => fault.hits >= 5)
      seen.push(await (await fetch(`${operator.url}/readyz`)).text(), await operator.registry.metrics())
    }
    assert.ok(seen.filter((it) => it instanceof Error).length >= answers.length)
    await assertHidden(seen)
  })
}
