import assert from 'node:assert/strict'
import { after, before, describe, test } from 'node:test'
import { connect, crdOf, defineKind, fieldAt, kindsMatching, unstructured } from 'keelson'
import { ConfigMap, Lease, Pod, Secret, ServiceAccount, ValidatingWebhookConfiguration } from 'keelson/kinds'
import { type Cluster, eventually, startCluster } from 'keelson/testing'
import { type AdmissionRequest, Denied, mutating, validating } from 'keelson/webhook'
import { buildConnector, Client as Http } from 'undici'
import { z } from 'zod'
import { serve, servedFingerprint } from './serving.ts'

const Widget = defineKind({
  apiVersion: 'example.com/v1',
  kind: 'Widget',
  spec: z.object({
    size: z.int(),
    act: z.string().optional(),
    owner: z.string().optional(),
    tags: z.array(z.string()).default([]),
    color: z.string().default('red'),
  }),
  status: z.object({ phase: z.string() }),
})
/** The cluster's Widgets may hold anything, so that what the kind's schema rejects can be stored. */
const Loose = defineKind({
  apiVersion: 'example.com/v1',
  kind: 'Widget',
  spec: z.looseObject({}),
  status: z.looseObject({}),
})

const calls: { size: number; request: AdmissionRequest<any> }[] = []
let timedOut: AbortSignal | undefined

const check = validating(
  Widget,
  async ({ metadata, spec, status }, request) => {
    calls.push({ size: spec.size, request })
    if (request.operation === 'DELETE' && metadata.labels?.['keep']) throw new Denied('it is kept')
    if (status?.phase === 'Forged') throw new Denied('no such phase')
    if (spec.tags.includes('old')) request.warn('the tag "old"\nis deprecated')
    if (spec.size > 10) throw new Denied(`a size of ${spec.size} is too large`)
    if (spec.act === 'throw') throw new RangeError('a private detail')
    if (spec.act === 'false') return false
    if (spec.act === 'verdict') return { allowed: false }
    if (spec.act === 'return') return new Denied('returned, not thrown')
    if (spec.act === 'quota') {
      const quota = await request.get(ConfigMap, 'quota')
      const all = await request.list(ConfigMap, { labels: { quota: 'yes' } })
      throw new Denied(`${quota?.data?.['size']} of ${all.length}`)
    }
    return undefined
  },
  {
    operations: ['CREATE', 'UPDATE', 'DELETE'],
    status: true,
    reads: [ConfigMap],
  },
)
const slow = validating(Widget, (_, { signal }) => new Promise(() => (timedOut = signal)), {
  name: 'slow',
  timeout: '1s',
  objectSelector: 'slow',
})
let gate = Promise.withResolvers<void>()
const stuck = validating(Widget, () => gate.promise, {
  name: 'stuck',
  timeout: '30s',
  objectSelector: 'stuck',
})
const edit = mutating(
  Widget,
  (draft, { user }) => {
    if (draft.spec.act === 'copy') return { ...draft, spec: { size: 1 } }
    draft.spec.size ??= 1
    draft.spec.owner = user.username
    draft.metadata.annotations ??= {}
    draft.metadata.annotations['example.com/a'] = 'slash'
    Object.assign(draft.spec, { 'a~1/b~0': 'tilde' })
    return undefined
  },
  { objectSelector: { edit: 'yes' } },
)
const secrets = validating(Secret, async ({ metadata, data }, request) => {
  if (metadata.name === 'live') {
    const key = (await request.client.get(Secret, 'gate-webhook-tls'))?.data?.['tls.key']
    throw new Error(`cannot use ${atob(key ?? '')}`)
  }
  const value = Buffer.from(data?.['password'] ?? '', 'base64').toString()
  request.warn(`weak: ${value}`)
  throw metadata.name === 'crash' ? new Error(`cannot parse ${value}`) : new Denied(`${value} is weak`)
})
const refuse = (): never => {
  throw new Denied('closed')
}
const seenInCategory = new Set<string>()
const category = validating(kindsMatching({ category: 'managed' }), ({ apiVersion, kind }) => {
  seenInCategory.add(`${apiVersion}/${kind}`)
})

let cluster: Cluster
let operator: Awaited<ReturnType<typeof serve>>
const create = (name: string, spec: object, labels?: Record<string, string>) =>
  cluster.client.create(Loose, { metadata: { name, labels }, spec })

before(async () => {
  cluster = await startCluster({ crds: [Loose], controllerManager: false })
  for (const name of ['broken', 'broken-too'])
    await cluster.client.create(Loose, {
      metadata: { name, finalizers: ['example.com/x'] },
      spec: { size: 'big' },
    })
  await cluster.client.create(ServiceAccount, { metadata: { name: 'default' } })
  const lockOut = [
    validating(Pod, refuse),
    validating(kindsMatching({ group: 'coordination.k8s.io' }), refuse),
  ]
  operator = await serve(cluster.client, {
    name: 'gate',
    webhooks: [check, slow, stuck, edit, secrets, category, ...lockOut],
  })
  await operator.ready
  await eventually(() =>
    assert.rejects(
      cluster.client.create(Loose, { metadata: { name: 'probe' }, spec: { size: 11 } }, { dryRun: true }),
    ),
  )
})
after(async () => {
  await operator?.stop()
  await cluster?.stop()
})

describe('admission', { concurrency: true }, () => {
  test('kubectl shows a denial, and the handler sees the user, the old object and a dry run', async () => {
    const input = JSON.stringify({
      apiVersion: 'example.com/v1',
      kind: 'Widget',
      metadata: { name: 'a' },
      spec: { size: 2 },
    })
    await cluster.kubectl(['create', '-f', '-'], { input })
    const resize = (size: number, ...flags: string[]) =>
      cluster.kubectl(['patch', 'widget', 'a', '--type=merge', '-p', `{"spec":{"size":${size}}}`, ...flags])
    await assert.rejects(resize(11), /denied the request: a size of 11 is too large/)
    await resize(3, '--dry-run=server', '--as=ada', '--as-group=system:masters')
    const mine = calls.filter(({ request }) => request.name === 'a')
    assert.deepEqual(
      mine.map(({ size, request }) => [
        request.operation,
        size,
        request.oldObject?.spec.size,
        request.dryRun,
      ]),
      [
        ['CREATE', 2, undefined, false],
        ['UPDATE', 11, 2, false],
        ['UPDATE', 3, 2, true],
      ],
    )
    const { user, oldObject, namespace } = mine[2]!.request
    assert.deepEqual([user.username, namespace, oldObject.spec.color], ['ada', 'default', 'red'])
    assert.ok(Object.isFrozen(oldObject.spec) && !('managedFields' in oldObject.metadata))
  })

  test('a warning reaches the caller', async () => {
    const warnings: string[] = []
    await using client = await connect({
      kubeconfig: cluster.kubeconfig,
      onWarning: (it) => warnings.push(it),
    })
    await client.create(Loose, { metadata: { name: 'warned' }, spec: { size: 1, tags: ['old'] } })
    assert.match(warnings.join(), /the tag "old" is deprecated/)
  })

  test('a handler that throws, hangs or returns a refusal denies', async () => {
    await assert.rejects(create('b', { size: 1, act: 'throw' }), /The webhook failed; the operator's log/)
    assert.ok(operator.lines.some((line) => line.includes('a private detail')))
    await assert.rejects(create('b', { size: 1, act: 'false' }), /not allowed/)
    await assert.rejects(create('b', { size: 1, act: 'verdict' }), /The webhook failed/)
    await assert.rejects(create('b', { size: 1, act: 'return' }), /returned, not thrown/)
    await assert.rejects(create('b', { size: 1, act: 'copy' }, { edit: 'yes' }), /The webhook failed/)
    await assert.rejects(create('b', { size: 1 }, { slow: 'yes' }), /slow\.gate/)
    // It answers by itself, so that a timeout denies under failurePolicy Ignore too.
    const hung = await post(slow.path, review({ size: 1 }))
    assert.match(hung.text, /"allowed":false.*timed out/)
    assert.ok(timedOut?.aborted)
    assert.equal(await cluster.client.get(Loose, 'b'), undefined)
  })

  test('a mutator changes exactly what it edits, with and without the parent map', async () => {
    for (const [name, annotations] of [
      ['bare', ''],
      ['annotated', '"annotations":{"x":"y"},'],
    ]) {
      const input = `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"${name}",${annotations}"labels":{"edit":"yes"}},"spec":{"size":2,"unknown":{"n":9223372036854775807}}}`
      const text = await cluster.kubectl(
        ['create', '--raw', '/apis/example.com/v1/namespaces/default/widgets', '-f', '-'],
        { input },
      )
      assert.match(text, /"n":9223372036854775807\b/)
      const { metadata, spec } = JSON.parse(text)
      assert.deepEqual(metadata.annotations, { ...(annotations && { x: 'y' }), 'example.com/a': 'slash' })
      assert.deepEqual(Object.keys(spec).sort(), ['a~1/b~0', 'owner', 'size', 'unknown'])
    }
  })

  test('an object that fails the schema is refused with its path, unless a mutator completes it', async () => {
    await assert.rejects(create('c', {}), { code: 422, message: /spec\.size/ })
    await assert.rejects(
      create('c', { size: 'x' }, { edit: 'yes' }),
      /widget.v1.example.com.gate.*spec\.size/,
    )
    assert.equal((await create('c', {}, { edit: 'yes' })).spec['size'], 1)
  })

  test('a stored object that fails the schema can be deleted, finalized and repaired', async () => {
    await cluster.client.delete(Loose, 'broken')
    await cluster.client.patch(Loose, 'broken', { metadata: { finalizers: null } })
    assert.equal(await cluster.client.get(Loose, 'broken'), undefined)
    await assert.rejects(cluster.client.patch(Loose, 'broken-too', { spec: { color: 'blue' } }), /spec\.size/)
    await cluster.client.patch(Loose, 'broken-too', { spec: { size: 1 } })
  })

  test('a DELETE gives the handler the old object, and a status write is seen when asked for', async () => {
    await create('d', { size: 7 }, { keep: 'yes' })
    await assert.rejects(cluster.kubectl(['delete', 'widget', 'd']), /it is kept/)
    const { size, request } = calls.findLast((it) => it.request.name === 'd')!
    assert.deepEqual([request.operation, size, request.oldObject.spec.size], ['DELETE', 7, 7])
    const forge = cluster.client.patch(
      Widget,
      'd',
      { status: { phase: 'Forged' } },
      { subresource: 'status' },
    )
    await assert.rejects(forge, /no such phase/)
  })

  test("a handler reads the cache in the request's namespace", async () => {
    const labels = { quota: 'yes' }
    await cluster.client.create(ConfigMap, { metadata: { name: 'quota', labels }, data: { size: '5' } })
    await cluster.client.create(ConfigMap, { metadata: { name: 'quota', namespace: 'kube-public', labels } })
    await assert.rejects(create('e', { size: 1, act: 'quota' }), /: 5 of 1 /)
  })

  test("a Secret's values reach no denial, warning or log", async () => {
    for (const name of ['weak', 'crash', 'live']) {
      const error = await cluster
        .kubectl(['create', 'secret', 'generic', name, '--from-literal=password=hunter2!'])
        .catch((it) => it)
      const said = error.message.replace('password=hunter2!', '')
      assert.match(said, name === 'weak' ? /\[redacted\] is weak/ : /The webhook failed/)
      assert.doesNotMatch(said, /hunter2/)
    }
    assert.match(operator.lines.join(), /cannot use \[redacted\]/)
    assert.match(operator.lines.join(), /cannot parse \[redacted\]/)
    assert.doesNotMatch(operator.lines.join(), /hunter2|PRIVATE KEY/)
  })

  test('the operator is never locked out of its own Pod, Lease or Secret, and nothing else is exempt', async () => {
    const { client } = cluster
    const pod = (metadata: object) =>
      client.create(Pod, { metadata, spec: { containers: [{ name: 'c', image: 'i' }] } })
    await pod({ generateName: 'gate-5d9c-' })
    await pod({ name: 'other', labels: { 'app.kubernetes.io/name': 'gate' } })
    await assert.rejects(pod({ name: 'gateway' }), /closed/)
    await client.create(Lease, { metadata: { name: 'gate' } })
    await assert.rejects(
      client.create(Lease, { metadata: { name: 'gate', namespace: 'kube-public' } }),
      /closed/,
    )
    await client.patch(Secret, 'gate-webhook-tls', { metadata: { labels: { a: 'b' } } })
    await assert.rejects(
      client.create(Secret, { metadata: { name: 'gate-webhook-tls', namespace: 'kube-public' } }),
    )
  })

  test('a caller that hangs up while sending or waiting leaves nothing in flight', async () => {
    async function* endless() {
      yield Buffer.from('{"request":')
      await new Promise(() => {})
    }
    for (const h2 of [false, true]) {
      for (const body of [endless(), review({ size: 1 })]) {
        const hangUp = new AbortController()
        gate = Promise.withResolvers()
        const ended = assert.rejects(post(stuck.path, body, h2, hangUp.signal))
        await eventually(() => inFlight(1))
        hangUp.abort()
        await ended
        gate.resolve()
        await eventually(() => inFlight(0))
      }
    }
  })

  test('HTTP/1.1 and HTTP/2 are served, a body past the limit is refused, and requests are counted', async () => {
    for (const h2 of [false, true]) {
      const admitted = await post(`${edit.path}?timeout=10s`, review({ size: 1 }), h2)
      assert.equal(JSON.parse(admitted.text).response.uid, 'u"1')
      assert.equal(admitted.protocol, h2 ? 'h2' : 'http/1.1')
      const large = Buffer.alloc(7 * 2 ** 20 + 1, ' ')
      assert.deepEqual((await post(edit.path, large, h2)).text, 'The body is past the limit of 7 MiB\n')
      assert.equal((await post(edit.path, [large].values(), h2)).status, 413)
      for (const body of ['{', 'null', '{"request":{"uid":"1"}}'])
        assert.equal((await post(edit.path, body, h2)).status, 400)
      assert.equal((await post('/other', '{}', h2)).status, 404)
    }
    const metrics = await operator.registry.metrics()
    const series = (name: string, rest: string) =>
      new RegExp(`^controller_runtime_webhook_${name}\\{webhook="${edit.path}"${rest}$`, 'm')
    assert.match(metrics, series('requests_total', ',code="413"} 4'))
    assert.match(metrics, series('requests_total', ',code="400"} 6'))
    assert.match(metrics, series('latency_seconds_count', '} \\d\\d'))
    assert.match(metrics, series('requests_in_flight', '} \\d'))
  })
})

test('one category webhook is called for two sibling groups of 100 CRDs, in every served version', async () => {
  const kinds = ['aws.example.com', 'aws.m.example.com']
    .map((group, sibling) =>
      Array.from({ length: 100 }, (_, at) =>
        [['v1'], ['v1beta1'], ['v2', 'v1alpha1']][(at + sibling) % 3]!.map((version) =>
          defineKind({ apiVersion: `${group}/${version}`, kind: `Thing${at}`, categories: ['managed'] }),
        ),
      ),
    )
    .flat()
  const crds = kinds.map(([hub, ...others]) => crdOf({ hub: hub!, spokes: others.map((kind) => ({ kind })) }))
  const Outsider = defineKind({ apiVersion: 'aws.example.com/v1', kind: 'Outsider' })
  const inTens = async <T>(all: T[], act: (item: T) => Promise<unknown>) => {
    const queue = all.values()
    await Promise.all(
      Array.from({ length: 10 }, async () => {
        for (const item of queue) await act(item)
      }),
    )
  }
  await inTens([...crds, crdOf(Outsider)], (crd) => cluster.client.create(unstructured(crd), crd))
  const covered = async () => {
    const { webhooks } = (await cluster.client.get(ValidatingWebhookConfiguration, 'gate.keelson.dev'))!
    return webhooks!.find(({ name }) => name.startsWith('managed.'))!.rules?.flatMap((it) => it.resources)
      .length
  }
  await eventually(async () => (await covered()) === 200, { timeout: 120_000 })
  await eventually(async () => {
    const unseen = kinds.flat().filter(({ gvk }) => !seenInCategory.has(gvk))
    await inTens(unseen, (kind) => cluster.client.create(kind, { metadata: { name: 'x' } }, { dryRun: true }))
    assert.equal(seenInCategory.size, kinds.flat().length)
  })
  await cluster.client.create(Outsider, { metadata: { name: 'x' } })
  assert.ok(!seenInCategory.has(Outsider.gvk))
})

test('stopping lets the requests in progress finish', async () => {
  gate = Promise.withResolvers()
  const answers = [false, true].map((h2) => post(stuck.path, review({ size: 1 }), h2))
  await eventually(() => inFlight(2))
  const stopped = operator.stop()
  await eventually(() => assert.rejects(servedFingerprint(operator.port), { code: 'ECONNREFUSED' }))
  gate.resolve()
  for (const { text } of await Promise.all(answers)) assert.match(text, /"allowed":true/)
  await stopped
})

async function inFlight(count: number): Promise<boolean> {
  return (await operator.registry.metrics()).includes(
    `requests_in_flight{webhook="${stuck.path}"} ${count}\n`,
  )
}

function review(spec: object): string {
  const object = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'direct' }, spec }
  return JSON.stringify({ request: { uid: 'u"1', operation: 'CREATE', object } })
}

async function post(path: string, body: any, allowH2 = false, signal?: AbortSignal) {
  const { data } = (await cluster.client.get(Secret, 'gate-webhook-tls'))!
  const connector = buildConnector({
    ca: Buffer.from(data!['ca.crt']!, 'base64'),
    allowH2,
    preferH2: allowH2,
  } as object)
  let protocol: unknown
  const http = new Http(`https://127.0.0.1:${operator.port}`, {
    allowH2,
    connect: (options, done) =>
      connector(options, (...result) => ((protocol = fieldAt(result[1], 'alpnProtocol')), done(...result))),
  })
  try {
    const response = await http.request({ method: 'POST', path, body, signal })
    return { status: response.statusCode, text: await response.body.text(), protocol }
  } finally {
    await http.destroy()
  }
}
