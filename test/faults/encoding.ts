import assert from 'node:assert/strict'
import { test } from 'node:test'
import { controller, crdOf, defineKind, index, InvalidObjectError, unstructured } from 'keelson'
import { ConfigMap, CustomResourceDefinition, Event, LimitRange, NetworkPolicy } from 'keelson/kinds'
import { eventually } from 'keelson/testing'
import { z } from 'zod'
import { names, record, resize, scene, sizer, Widget } from './scene.ts'

const DIGITS = '9223372036854775807'

export function encodingTests(cluster) {
  test('an object that fails its schema affects only itself, keeps its children, and can be repaired or finalized', async (t) => {
    const { admin, operate, namespace, complaints } = await scene(t, cluster)
    const spec = z.object({ size: z.int().max(9), color: z.string().optional() })
    const Small = defineKind({
      apiVersion: Widget.apiVersion,
      kind: 'Widget',
      spec,
      status: Widget.definition.status,
    })
    const store = (name, size) => admin.apply(Widget, { metadata: { name }, spec: { size, color: name } })
    const cleaned = []
    await store('born-bad', 10)
    const operator = await operate([
      controller(Small, {
        finalizer: { name: 'example.com/f', cleanup: ({ metadata }) => cleaned.push(metadata.name) },
        async reconcile({ metadata: { name }, spec }, ctx) {
          await ctx.apply(ConfigMap, { metadata: { name } })
          await ctx.prune()
          ctx.setStatus({ size: spec.size })
        },
      }),
    ])
    const watch = operator.watches.acquire(Small)
    const { told } = record(watch)
    for (const name of ['broken', 'doomed', 'good']) await resize(admin, name, 1)
    const children = await admin.list(ConfigMap, { namespace })
    for (const name of ['broken', 'doomed']) await store(name, 10)
    await resize(admin, 'good', 2)

    for (const name of ['born-bad', 'broken']) {
      const report = new RegExp(`Widget ${namespace}/${name} .*spec\\.size`)
      await assert.rejects(
        watch.get(name),
        (error) => error instanceof InvalidObjectError && report.test(error.message),
      )
      await eventually(async () =>
        (await admin.list(Event, { namespace })).some(({ message }) => report.test(message)),
      )
      assert.match(complaints().join('\n'), report)
    }
    await assert.rejects(watch.list(), InvalidObjectError)
    await assert.rejects(
      watch.list({ index: [index(Small, ({ spec }) => [spec.color]), 'broken'] }),
      InvalidObjectError,
    )
    assert.deepEqual(names(await watch.list({ skipInvalid: true })), ['good'])
    assert.deepEqual(names(await watch.list({ fields: 'metadata.name=good' })), ['good'])
    assert.equal((await operator.watches.acquire(unstructured(Small)).get('broken')).spec.size, 10)
    assert.deepEqual(await admin.list(ConfigMap, { namespace }), children)
    assert.deepEqual([cleaned, told().filter((it) => it.startsWith('deleted'))], [[], []])

    await admin.delete(Widget, 'doomed')
    await eventually(async () => !(await admin.get(Widget, 'doomed')))
    assert.deepEqual(cleaned, ['doomed'])
    for (const name of ['born-bad', 'broken']) await resize(admin, name, 3)
    const story = (name) => [
      ...new Set(
        told()
          .filter((it) => it.endsWith(name))
          .map((it) => it.split(' ')[0]),
      ),
    ]
    assert.deepEqual(story('born-bad').slice(0, 2), ['invalid', 'added'])
    assert.deepEqual(story('broken'), ['added', 'modified', 'invalid'])
  })

  test('a reconciler writes and reads fields under their wire names', async (t) => {
    const { admin, operate } = await scene(t, cluster)
    const ingress = [{ from: [{ podSelector: { matchLabels: { app: 'a' } } }] }]
    const limit = { type: 'Container', default: { cpu: '1' }, defaultRequest: { cpu: '1' } }
    const Odd = defineKind({
      apiVersion: 'faults.example.com/v1',
      kind: 'Odd',
      spec: z.object({ free: z.unknown() }),
    })
    const metadata = { name: 'a' }
    const operator = await operate([
      sizer(async (_, ctx) => {
        await ctx.apply(NetworkPolicy, { metadata, spec: { ingress } })
        await ctx.apply(LimitRange, { metadata, spec: { limits: [limit] } })
        await ctx.client.apply(CustomResourceDefinition, crdOf(Odd))
      }),
    ])
    await resize(admin, 'a', 1)
    for (const get of [
      (kind, name) => admin.get(kind, name),
      (kind, name) => operator.watches.acquire(kind).get(name),
    ]) {
      assert.deepEqual((await get(NetworkPolicy, 'a')).spec.ingress, ingress)
      assert.deepEqual((await get(LimitRange, 'a')).spec.limits, [limit])
      const { schema } = (await get(CustomResourceDefinition, crdOf(Odd).metadata.name)).spec.versions[0]
      assert.equal(
        schema.openAPIV3Schema.properties.spec.properties.free['x-kubernetes-preserve-unknown-fields'],
        true,
      )
    }
  })

  for (const [kind, body] of [
    [ConfigMap, { data: { a: '<é>' } }],
    [Widget, { spec: { color: '<é>' } }],
  ]) {
    test(`a ${kind.kind} is the same by get, list, first sync, event, own write and reconcile`, async (t) => {
      const { admin, client, watches, operate, namespace } = await scene(t, cluster)
      const [writer, observer] = [watches().acquire(kind), watches().acquire(kind)]
      const { events } = record(observer)
      await Promise.all([writer.synced, observer.synced])
      const written = await client.create(kind, { metadata: { name: 'a', labels: { b: 'c' } }, ...body })
      const copies = [
        await writer.get('a'),
        await admin.get(kind, 'a'),
        ...(await admin.list(kind, { namespace })),
      ]
      copies.push(
        ...(await watches().acquire(kind).list()),
        (await eventually(() => events[0] ?? null)).object,
      )
      await operate([controller(kind, { reconcile: (object) => copies.push(object) })])
      await eventually(() => copies.length === 6)
      assert.deepEqual(copies, Array(6).fill(written))
      assert.deepEqual(
        [written.apiVersion, written.kind, written.metadata.managedFields],
        [kind.apiVersion, kind.kind, undefined],
      )
    })
  }

  test("an integer past 2^53 keeps its digits in the cache, through a reconciler's writes, and into a child", async (t) => {
    const { admin, operate, namespace } = await scene(t, cluster)
    const Any = unstructured(Widget)
    const text = (name) =>
      cluster.kubectl(['get', '--raw', `/apis/${Widget.apiVersion}/namespaces/${namespace}/widgets/${name}`])
    await admin.create(Any, { metadata: { name: 'a' }, spec: { total: BigInt(DIGITS) } })
    const operator = await operate([
      sizer(
        async ({ metadata, spec }, ctx) => {
          await ctx.apply(Widget, { metadata: { name: 'child' }, spec })
          await ctx.client.update(Widget, metadata, (draft) => void (draft.spec.color = 'red'))
        },
        { when: ({ metadata }) => metadata.name === 'a', finalizer: { name: 'example.com/f', cleanup() {} } },
      ),
    ])
    await eventually(
      async () =>
        (await admin.get(Any, 'child'))?.spec.color === 'red' && !!(await admin.get(Any, 'a')).status,
    )
    for (const name of ['a', 'child']) {
      assert.match(await text(name), new RegExp(`"total":${DIGITS}`))
      assert.match(
        JSON.stringify(await operator.watches.acquire(Widget).get(name)),
        new RegExp(`"total":${DIGITS}`),
      )
    }
  })
}
