import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { inspect } from 'node:util'
import {
  AlreadyExistsError,
  ApiError,
  ConflictError,
  connect,
  errorFromStatus,
  ExpiredError,
  ForbiddenError,
  GroupUnavailableError,
  InvalidError,
  isTooLargeVersion,
  NotFoundError,
  UnknownKindError,
  type Write,
} from 'keelson/client'
import { defineKind, InvalidObjectError, unstructured, UsageError } from 'keelson/decoder'
import {
  ClusterRole,
  ConfigMap,
  CustomResourceDefinition,
  Deployment,
  LimitRange,
  Namespace,
  NetworkPolicy,
  Pod,
  Secret,
  ServiceAccount,
} from 'keelson/kinds'
import { eventually, faultProxy, startCluster } from 'keelson/testing'
import { Registry } from 'prom-client'
import { z } from 'zod'

const open = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true }
const crd = (
  group,
  kind,
  { plural = `${kind.toLowerCase()}s`, scope = 'Namespaced', versions = ['v1'], categories = [] } = {},
) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${plural}.${group}` },
  spec: {
    group,
    scope,
    names: { kind, plural, categories },
    versions: versions.map((name, at) => ({
      name,
      served: true,
      storage: at === 0,
      subresources: { status: {} },
      schema: { openAPIV3Schema: open },
    })),
  },
})
const Widget = defineKind({
  apiVersion: 'example.com/v1',
  kind: 'Widget',
  spec: z.object({ size: z.int(), colour: z.string().default('grey') }),
  status: z.object({ seen: z.int() }),
})
const AnyWidget = unstructured(Widget)

const cluster = await startCluster({ crds: [crd('example.com', 'Widget')], controllerManager: false })
const { client } = cluster
after(() => cluster.stop())

async function proxied(t, options = {}) {
  const proxy = await faultProxy(cluster)
  const client = await connect({ kubeconfig: proxy.kubeconfig, ...options })
  t.after(() => client.close().then(() => proxy.stop()))
  return { proxy, client }
}
const stored = (name) =>
  cluster.kubectl(['get', '--raw', `/apis/example.com/v1/namespaces/default/widgets/${name}`])
const failure = (promise) =>
  promise.then(
    () => assert.fail('it succeeded'),
    (error) => error,
  )
const deployment = (name) => ({
  metadata: { name },
  spec: {
    replicas: 1,
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [{ name: 'a', image: 'a:1' }] } },
  },
})

describe('the client', { concurrency: 6 }, () => {
  test('an object has one frozen shape from create, get and list, and delete tells whether it existed', async () => {
    const created = await client.create(ConfigMap, { metadata: { name: 'shape' }, data: { a: 'é😀' } })
    assert.deepEqual(await client.get(ConfigMap, 'shape'), created)
    assert.deepEqual(await client.list(ConfigMap, { fields: { 'metadata.name': 'shape' } }), [created])
    assert.equal(created.metadata.namespace, 'default')
    assert.equal(created.metadata.managedFields, undefined)
    assert.ok(Object.isFrozen(created.data))
    await assert.rejects(client.create(ConfigMap, { metadata: { name: 'shape' } }), AlreadyExistsError)
    await assert.rejects(client.delete(ConfigMap, 'shape', { uid: 'other' }), ConflictError)
    await assert.rejects(client.delete(ConfigMap, 'shape', { resourceVersion: '1' }), ConflictError)
    assert.equal(await client.delete(ConfigMap, created.metadata, { uid: created.metadata.uid }), true)
    assert.equal(await client.delete(ConfigMap, 'shape'), false)
    assert.equal(await client.get(ConfigMap, 'shape'), undefined)
    await assert.rejects(client.patch(ConfigMap, 'shape', { data: {} }), NotFoundError)
  })

  test('fields are stored and read under their wire names', async () => {
    const ingress = [{ from: [{ podSelector: { matchLabels: { a: 'b' } } }] }]
    await client.create(NetworkPolicy, { metadata: { name: 'wire' }, spec: { podSelector: {}, ingress } })
    assert.deepEqual((await client.get(NetworkPolicy, 'wire')).spec.ingress, ingress)
    await client.apply(LimitRange, {
      metadata: { name: 'wire', namespace: 'kube-public' },
      spec: { limits: [{ type: 'Container', default: { cpu: '1' } }] },
    })
    assert.deepEqual(
      (await client.get(LimitRange, { name: 'wire', namespace: 'kube-public' })).spec.limits[0].default,
      { cpu: '1' },
    )
    await client.create(CustomResourceDefinition, crd('wire.example.com', 'Wire'))
    assert.deepEqual(
      (await client.get(CustomResourceDefinition, 'wires.wire.example.com')).spec.versions[0].schema
        .openAPIV3Schema,
      open,
    )
  })

  test('each patch type has its own meaning', async () => {
    await client.create(Deployment, deployment('patched'))
    const names = ({ spec }) => spec.template.spec.containers.map(({ name }) => name).sort()
    const containers = (name) => ({ spec: { template: { spec: { containers: [{ name, image: 'i' }] } } } })
    assert.deepEqual(
      names(await client.patch(Deployment, 'patched', containers('b'), { type: 'strategic' })),
      ['a', 'b'],
    )
    assert.deepEqual(names(await client.patch(Deployment, 'patched', containers('c'))), ['c'])
    const rename = [{ op: 'replace', path: '/spec/template/spec/containers/0/name', value: 'd' }]
    assert.deepEqual(names(await client.patch(Deployment, 'patched', rename, { type: 'json' })), ['d'])
    assert.deepEqual(names(await client.patch(Deployment, 'patched', containers('e'), { type: 'apply' })), [
      'd',
      'e',
    ])
    await assert.rejects(client.patch(Deployment, 'patched', rename), UsageError)
    await assert.rejects(client.patch(Deployment, 'patched', {}, { type: 'yaml' }), UsageError)
  })

  test("apply refuses another manager's field unless forced", async () => {
    const body = (a) => ({ metadata: { name: 'managed' }, data: { a } })
    await client.scoped({ fieldManager: 'first & only' }).apply(ConfigMap, body('1'))
    await assert.rejects(client.apply(ConfigMap, body('2')), {
      name: 'ConflictError',
      message: /"first & only"/,
    })
    assert.equal((await client.apply(ConfigMap, body('2'), { force: true })).data.a, '2')
  })

  test('a repeated apply stores nothing, and a key dropped from stringData goes', async () => {
    const body = { metadata: { name: 'steady', labels: {}, finalizers: [] }, spec: { size: 1 } }
    const first = await client.apply(Widget, body)
    assert.equal((await client.apply(Widget, body)).metadata.resourceVersion, first.metadata.resourceVersion)
    await client.apply(Secret, { metadata: { name: 'keys' }, stringData: { a: 'é', b: '2' } })
    const { data } = await client.apply(Secret, { metadata: { name: 'keys' }, stringData: { a: 'é' } })
    assert.deepEqual(data, { a: 'w6k=' })
  })

  test('a dry run of any write stores nothing and tells no listener', async () => {
    const before = await client.create(ConfigMap, { metadata: { name: 'dry' }, data: { a: '1' } })
    const writes = []
    const view = client.scoped({ onWrite: (write) => writes.push(write) })
    const dryRun = true
    await view.create(ConfigMap, { metadata: { name: 'dry-2' } }, { dryRun })
    assert.equal((await view.patch(ConfigMap, 'dry', { data: { a: '2' } }, { dryRun })).data.a, '2')
    assert.equal((await view.update(ConfigMap, 'dry', (it) => (it.data.a = '3'), { dryRun })).data.a, '3')
    assert.equal(
      (await view.apply(ConfigMap, { metadata: { name: 'dry' }, data: { b: '4' } }, { dryRun })).data.b,
      '4',
    )
    assert.equal(await view.delete(ConfigMap, 'dry', { dryRun }), true)
    assert.deepEqual(await client.get(ConfigMap, 'dry'), before)
    assert.equal(await client.get(ConfigMap, 'dry-2'), undefined)
    assert.deepEqual(writes, [])
  })

  test('update and patch keep large integers and unknown fields, and store no default', async () => {
    await client.create(AnyWidget, {
      metadata: { name: 'exact' },
      spec: { size: 1, big: 9223372036854775807n, list: [9007199254740993n] },
    })
    await client.update(Widget, 'exact', (draft) => void draft.spec.list.unshift(0))
    const patched = await client.patch(Widget, 'exact', { spec: { size: 2 } })
    assert.equal(patched.spec.colour, 'grey')
    assert.match(
      await stored('exact'),
      /"spec":{"big":9223372036854775807,"list":\[0,9007199254740993],"size":2}/,
    )
    await client.apply(AnyWidget, { metadata: { name: 'exact-copy' }, spec: patched.spec })
    assert.match(await stored('exact-copy'), /9223372036854775807/)
  })

  test('concurrent updates all count', async () => {
    await client.create(Widget, { metadata: { name: 'counter' }, spec: { size: 0 } })
    await Promise.all(
      Array.from({ length: 16 }, () =>
        client.update(Widget, 'counter', async ({ spec }) => (spec.size += await Promise.resolve(1))),
      ),
    )
    assert.equal((await client.get(Widget, 'counter')).spec.size, 16)
  })

  test('update starts again when another writer removes what it edits, and sends nothing for no edit', async (t) => {
    const { proxy, client: through } = await proxied(t)
    await client.create(ConfigMap, { metadata: { name: 'raced' }, data: { a: '1' } })
    proxy.before({ verb: 'patch' }, () => client.patch(ConfigMap, 'raced', { data: null }), { times: 1 })
    const edit = (draft) => void ((draft.data ??= {}).b = '2')
    assert.deepEqual((await through.update(ConfigMap, 'raced', edit)).data, { b: '2' })
    await through.update(ConfigMap, 'raced', edit)
    assert.equal(proxy.count({ verb: 'patch' }), 2)
    await assert.rejects(
      through.update(ConfigMap, 'raced', (draft) => (draft.data['not a key'] = '')),
      InvalidError,
    )
    assert.equal(proxy.count({ verb: 'patch' }), 3)
    await assert.rejects(
      through.update(ConfigMap, 'raced', (draft) => ({ ...draft, data: {} })),
      /in place/,
    )
    await assert.rejects(
      through.update(ConfigMap, 'raced', () => ({ data: { other: '' } })),
      /in place/,
    )
    await through.update(ConfigMap, 'raced', (draft) => (draft.data = { ...draft.data }))
    await assert.rejects(
      through.update(ConfigMap, 'raced', (draft) => (draft.data = new Map([['a', 'b']]))),
      /is a Map/,
    )
    assert.equal(proxy.count({ verb: 'patch' }), 3)
  })

  test('a Map, a Set or a promise in a body is refused, and not written as empty', async () => {
    const metadata = { name: 'opaque' }
    const map = new Map([['a', 'b']])
    for (const [kind, body, refusal] of [
      [ConfigMap, { metadata, data: map }, /"data" is a Map/],
      [ConfigMap, { metadata, data: Promise.resolve({ a: 'b' }) }, /"data" is a Promise/],
      [ConfigMap, { metadata: { ...metadata, labels: map } }, /"labels" is a Map/],
      [ConfigMap, { metadata: { ...metadata, finalizers: new Set(['a/b']) } }, /"finalizers" is a Set/],
      [Secret, { metadata, stringData: map }, /a Map/],
    ]) {
      await assert.rejects(client.apply(kind, body), refusal)
      await assert.rejects(client.create(kind, body), refusal)
      assert.equal(await client.get(kind, 'opaque'), undefined)
    }
  })

  test('status is written through its subresource, and an edit that would be dropped is refused', async () => {
    await client.create(Widget, { metadata: { name: 'status' }, spec: { size: 1 } })
    const subresource = 'status'
    const setStatus = (draft) => (draft.status = { seen: 1 })
    await assert.rejects(client.update(Widget, 'status', setStatus), /subresource: 'status'/)
    await assert.rejects(client.patch(Widget, 'status', { status: { seen: 1 } }), /subresource: 'status'/)
    await assert.rejects(
      client.update(Widget, 'status', ({ spec }) => spec.size++, { subresource }),
      /outside the status/,
    )
    assert.equal((await client.update(Widget, 'status', setStatus, { subresource })).status.seen, 1)
    assert.equal(
      (await client.patch(Widget, 'status', { status: { seen: 2 } }, { subresource })).status.seen,
      2,
    )
    const body = { metadata: { name: 'status' }, status: { seen: 3 } }
    assert.equal((await client.apply(Widget, body, { subresource, force: true })).status.seen, 3)
    await assert.rejects(
      client.get(Widget, 'status', { subresource: 'scale' }),
      /no subresource "scale"; it has status/,
    )
  })

  test('scale, token and eviction have kinds of their own', async () => {
    await client.create(Deployment, deployment('scaled'))
    const scale = await client.update(Deployment, 'scaled', ({ spec }) => (spec.replicas = 3), {
      subresource: 'scale',
    })
    assert.deepEqual([scale.apiVersion, scale.kind], ['autoscaling/v1', 'Scale'])
    await client.apply(
      Deployment,
      { metadata: { name: 'scaled' }, spec: { replicas: 4 } },
      { subresource: 'scale', force: true },
    )
    assert.equal((await client.get(Deployment, 'scaled')).spec.replicas, 4)
    await client.create(ServiceAccount, { metadata: { name: 'robot' } })
    const { kind, status } = await client.create(
      ServiceAccount,
      { metadata: { name: 'robot' }, spec: {} },
      { subresource: 'token' },
    )
    assert.deepEqual([kind, status.token.split('.').length], ['TokenRequest', 3])
    await client.create(Pod, {
      metadata: { name: 'evicted' },
      spec: { containers: [{ name: 'a', image: 'a' }] },
    })
    assert.equal(
      (await client.create(Pod, { metadata: { name: 'evicted' } }, { subresource: 'eviction' })).status,
      'Success',
    )
    assert.equal(await client.get(Pod, 'evicted'), undefined)
  })

  test('an object that fails its schema fails its reads, but not the write that stored it', async (t) => {
    const warnings = []
    const { client } = await proxied(t, { onWarning: (it) => warnings.push(it) })
    const labels = { test: 'invalid' }
    await client.create(Widget, { metadata: { name: 'good', labels }, spec: { size: 1 } })
    const bad = await client.create(Widget, { metadata: { name: 'bad', labels }, spec: { size: 'large' } })
    assert.equal(bad.spec.size, 'large')
    assert.match(warnings[0], /accepted create Widget default\/bad.*spec\.size/)
    await assert.rejects(client.get(Widget, 'bad'), InvalidObjectError)
    await assert.rejects(client.list(Widget, { labels }), InvalidObjectError)
    assert.deepEqual(
      (await client.list(Widget, { labels, skipInvalid: true })).map((it) => it.metadata.name),
      ['good'],
    )
  })

  test('an unknown field is refused, and warnings are passed on', async (t) => {
    const warnings = []
    const { client } = await proxied(t, { onWarning: (it) => warnings.push(it) })
    await assert.rejects(
      client.create(ConfigMap, { metadata: { name: 'typo' }, dat: {} }),
      /unknown field "dat"/,
    )
    await client.create(Widget, { metadata: { name: 'warned', finalizers: ['plain'] }, spec: { size: 1 } })
    assert.match(warnings.join('\n'), /^metadata.finalizers: "plain": prefer a domain-qualified/)
  })

  test('a list follows pages, and starts again when its token expires or a page is cut', async (t) => {
    const { proxy, client } = await proxied(t)
    const namespace = (await client.create(Namespace, { metadata: { name: 'paged' } })).metadata.name
    const names = ['a', 'b', 'c', 'd', 'e']
    for (const name of names) await client.create(ConfigMap, { metadata: { name, namespace } })
    const list = async () =>
      (await client.list(ConfigMap, { namespace, pageSize: 2 })).map((it) => it.metadata.name)
    assert.deepEqual(await list(), names)
    assert.equal(proxy.count({ verb: 'list' }), 3)
    const cut = proxy.cutAfter({ verb: 'list', query: { continue: true } }, { bytes: 300, times: 1 })
    assert.deepEqual(await list(), names)
    const expired = proxy.respond({ query: { continue: true } }, { status: 410 })
    assert.deepEqual(await list(), names)
    assert.deepEqual([cut.hits, expired.hits], [1, 2])
  })

  test('bad input is refused before any request, and odd names stay names', async (t) => {
    const { proxy, client } = await proxied(t)
    for (const name of ['', '.', '..', 'a/b', 'a%2Fb', undefined, 7, '\ud800']) {
      await assert.rejects(client.delete(ConfigMap, name), UsageError)
      await assert.rejects(client.get(ConfigMap, { name }), UsageError)
      if (name !== undefined) await assert.rejects(client.list(ConfigMap, { namespace: name }), UsageError)
      if (name !== undefined)
        await assert.rejects(client.delete(ConfigMap, { name: 'a', namespace: name }), UsageError)
    }
    for (const call of [
      () => client.list(ConfigMap, { labels: { a: 'b,c=d' } }),
      () => client.list(ConfigMap, { label: 'a' }),
      () => client.delete(ConfigMap, 'a', { gracePeriod: 'soon' }),
      () => client.delete(ConfigMap, 'a', { dryRun: 'All' }),
      () => client.get('ConfigMap', 'a'),
      () => client.create(ConfigMap, { kind: 'Secret', metadata: { name: 'a' } }),
      () => client.apply(ConfigMap, { apiVersion: 'v2', metadata: { name: 'a' } }),
      () => client.apply(ConfigMap, { metadata: {} }),
      () => client.create(ConfigMap, null),
      () => client.apply(ConfigMap, { metadata: { name: 'a' } }, { force: 'false' }),
      () => client.patch(ConfigMap, 'a', [{ op: 'remove' }], { type: 'json' }),
      () => connect({ kubeconfig: proxy.kubeconfig, userAgent: '運用者' }),
      () =>
        client.scoped({ beforeWrite: () => Promise.reject(new Error('too late')) }).delete(ConfigMap, 'a'),
    ])
      await assert.rejects(call, UsageError)
    assert.equal(
      proxy.count((request) => request.resource !== undefined),
      0,
    )
    const name = 'odd:name?watch=1#é &'
    await client.create(ClusterRole, { metadata: { name } })
    assert.equal((await client.get(ClusterRole, name)).metadata.name, name)
  })

  test('scopes nest, and hooks run for each attempt and before the caller goes on', async (t) => {
    const { proxy, client } = await proxied(t)
    const log = []
    const hooks = (label) => ({
      beforeWrite: () => log.push(`before ${label}`),
      onWrite: () => log.push(`wrote ${label}`),
    })
    const controller = new AbortController()
    const view = client.scoped({ ...hooks('outer'), signal: controller.signal }).scoped(hooks('inner'))
    const writes: Write[] = []
    const listening = client.onWrite((write) => writes.push(write))
    proxy.respond({ verb: 'create' }, { status: 429, retryAfter: 0, times: 1 })
    await view.create(ConfigMap, { metadata: { name: 'hooked' } })
    assert.deepEqual(log, [
      'before outer',
      'before inner',
      'before outer',
      'before inner',
      'wrote outer',
      'wrote inner',
    ])
    assert.deepEqual(
      writes.map(({ verb, namespace, name, response }) => [verb, namespace, name, JSON.parse(response).kind]),
      [['create', 'default', 'hooked', 'ConfigMap']],
    )
    listening[Symbol.dispose]()
    const refusal = new Error('not the leader')
    const fenced = view.scoped({ beforeWrite: () => assert.fail(refusal) })
    assert.equal(await failure(fenced.delete(ConfigMap, 'hooked')), refusal)
    assert.ok(await fenced.get(ConfigMap, 'hooked'))
    controller.abort(refusal)
    assert.equal(await failure(view.delete(ConfigMap, 'hooked')), refusal)
    assert.equal(await client.delete(ConfigMap, 'hooked'), true)
    assert.deepEqual([proxy.count({ verb: 'delete' }), writes.length], [1, 1])
  })

  test('a write listener that throws or rejects is a warning, and the write succeeds', async () => {
    const warnings = []
    await using own = await connect({ kubeconfig: cluster.kubeconfig, onWarning: (it) => warnings.push(it) })
    own.onWrite(() => assert.fail('thrown'))
    own.onWrite(() => Promise.reject(new Error('rejected')))
    await own.create(ConfigMap, { metadata: { name: 'listened' } })
    await eventually(() => assert.match(warnings.join('\n'), /listener threw .*thrown\n.*rejected$/))
  })

  test('onSecret gets Secrets, and nothing for a miss or a delete', async () => {
    const seen = []
    const view = client.scoped({ onSecret: (secret) => seen.push(secret) })
    const secret = await view.create(Secret, { metadata: { name: 'noted' } })
    await view.delete(Secret, 'noted')
    await view.get(Secret, 'noted')
    assert.deepEqual(seen, [secret])
  })

  test('a patch with a value of the wrong type names the field, and does not quote the object', async () => {
    await client.create(ConfigMap, { metadata: { name: 'mistyped' } })
    await assert.rejects(
      client.patch(ConfigMap, 'mistyped', { data: { port: 80 } }),
      /default\/mistyped: json: cannot unmarshal number into .*ConfigMap.data/,
    )
  })

  test('request metrics last as long as any hold on the registry', async (t) => {
    const { client } = await proxied(t)
    const registry = new Registry()
    const [first, second] = [client.reportTo(registry), client.reportTo(registry)]
    await client.get(ConfigMap, 'absent')
    first[Symbol.dispose]()
    first[Symbol.dispose]()
    assert.match(
      await registry.metrics(),
      /rest_client_requests_total{host="127.0.0.1:\d+",code="404",method="GET"} 1\n/,
    )
    assert.match(await registry.metrics(), /rest_client_request_duration_seconds_count{.*verb="GET"} 3\n/)
    second[Symbol.dispose]()
    assert.doesNotMatch(await registry.metrics(), /host=/)
  })

  test('an RBAC refusal names the rule to add, and another 403 names none', async () => {
    await using weak = await connect({ kubeconfig: await cluster.kubeconfigFor({ name: 'weak' }) })
    const error = await failure(weak.list(Deployment))
    assert.ok(error instanceof ForbiddenError)
    assert.deepEqual(error.missingRule, {
      apiGroups: ['apps'],
      resources: ['deployments'],
      verbs: ['get', 'list', 'watch'],
    })
    assert.deepEqual([error.user, error.namespace], ['system:serviceaccount:default:weak', undefined])
    assert.match(
      error.message,
      /^Cannot list Deployment: user ".*:weak" needs get, list, watch on "deployments".*ClusterRole.*"apps".*$/,
    )
    const status = await failure(weak.patch(Widget, 'a', { status: {} }, { subresource: 'status' }))
    assert.deepEqual(
      [status.resource, status.verbs, status.namespace],
      ['widgets/status', ['patch'], 'default'],
    )
    assert.deepEqual((await failure(weak.delete(Secret, 'a'))).missingRule.resources, ['secrets'])
    await client.create(Namespace, { metadata: { name: 'ending' } })
    await client.delete(Namespace, 'ending')
    const ending = await eventually(() =>
      failure(client.create(ConfigMap, { metadata: { generateName: 'a', namespace: 'ending' } })),
    )
    assert.deepEqual([ending.name, ending.missingRule], ['ForbiddenError', undefined])
  })

  test('plain-text failures and ERROR events are typed and readable', async (t) => {
    const { proxy, client } = await proxied(t)
    proxy.respond({ name: 'text' }, { status: 502, body: 'upstream\nis down' })
    await assert.rejects(client.get(ConfigMap, 'text'), {
      name: 'ApiError',
      code: 502,
      message: 'Cannot get ConfigMap default/text: upstream is down (502)',
    })
    const call = { resource: await client.discovery.resolve(ConfigMap), verb: 'list' } as const
    assert.ok(errorFromStatus({ code: 410, reason: 'Expired' }, call) instanceof ExpiredError)
    assert.ok(errorFromStatus(null, call) instanceof ApiError)
    assert.ok(
      isTooLargeVersion(
        await failure(
          client.send({
            ...call,
            query: { resourceVersion: '99999999', resourceVersionMatch: 'NotOlderThan' },
          }),
        ),
      ),
    )
    assert.equal(proxy.count({ verb: 'list' }), 1)
  })

  test("no error or warning holds a Secret's data or the token", async (t) => {
    const warnings = []
    const { proxy, client } = await proxied(t, { onWarning: (it) => warnings.push(it) })
    const [value, encoded] = ['hunter2-planted', btoa('hunter2-planted')]
    await client.create(Secret, { metadata: { name: 'planted' }, stringData: { a: value } })
    const errors = [
      await failure(client.patch(Secret, 'planted', { typo: 1 })),
      await failure(client.update(Secret, 'planted', (draft) => (draft.type = 7))),
      await failure(client.apply(Secret, { metadata: { name: 'planted' }, data: { b: [value] } })),
      await failure(
        client.create(Secret, {
          metadata: { name: 'docker' },
          type: 'kubernetes.io/dockerconfigjson',
          stringData: { '.dockerconfigjson': value },
        }),
      ),
      await failure(client.create(Secret, { metadata: { name: 'planted' } })),
    ]
    proxy.respond(
      { name: 'warn' },
      { status: 200, body: '{"metadata":{}}', headers: { warning: `299 - "${value} is weak"` } },
    )
    await client.patch(Secret, 'warn', {})
    const token = JSON.parse(await cluster.kubectl(['config', 'view', '--raw', '-o', 'json'])).users[0].user
      .token
    proxy.respond({ name: 'echo' }, { status: 400, body: `bad header Authorization: Bearer ${token}` })
    errors.push(await failure(client.get(ConfigMap, 'echo')))
    const shown = inspect([errors, warnings, client], { depth: null, showHidden: true })
    for (const planted of [value, encoded, token]) assert.ok(!shown.includes(planted), shown)
    assert.equal(warnings.length, 1)
    assert.match(errors[0].message, /unknown field "typo"/)
    assert.match(errors[3].message, /data\[.dockerconfigjson]: FieldValueInvalid/)
    assert.match(errors[4].message, /secrets "planted" already exists \(409/)
  })

  test('an unknown kind is an error that names the fix, and a burst of them makes few requests', async (t) => {
    const { proxy, client } = await proxied(t)
    const Missing = unstructured({ apiVersion: 'missing.example.com/v1', kind: 'Missing' })
    const errors = await Promise.all(Array.from({ length: 100 }, () => failure(client.get(Missing, 'a'))))
    assert.ok(errors.every((it) => it instanceof UnknownKindError))
    assert.match(errors[0].message, /install the CRD for Missing.missing.example.com/)
    assert.ok(proxy.count({ path: '/apis' }) <= 10)
    await assert.rejects(client.list(unstructured({ apiVersion: 'example.com/v2', kind: 'Widget' })), {
      servedVersions: ['v1'],
    })
    await cluster.install(crd('missing.example.com', 'Missing'))
    assert.deepEqual(await client.list(Missing), [])
  })

  test('a verb that a kind does not take is not blamed on a missing CRD', async () => {
    const TokenReview = unstructured({ apiVersion: 'authentication.k8s.io/v1', kind: 'TokenReview' })
    for (const verb of ['get', 'delete'])
      await assert.rejects(client[verb](TokenReview, 'a'), {
        name: 'UsageError',
        message: /takes only create$/,
      })
  })

  test('a kind resolves to the best version that serves it, also after another stops being served', async () => {
    const group = 'versions.example.com'
    await cluster.install(
      crd(group, 'Old', { versions: ['v1alpha1', 'v1beta1'] }),
      crd(group, 'New', { versions: ['v1', 'v2'] }),
    )
    const served = async () =>
      (await client.discovery.matching({ group })).map((it) => `${it.plural}/${it.version}`).sort()
    assert.deepEqual(await served(), ['news/v2', 'olds/v1beta1'])
    const [V1, V2] = ['v1', 'v2'].map((version) =>
      unstructured({ apiVersion: `${group}/${version}`, kind: 'New' }),
    )
    await cluster.install(crd(group, 'New', { versions: ['v1'] }))
    await eventually(() =>
      assert.rejects(client.get(V2, 'a'), { name: 'UnknownKindError', servedVersions: ['v1'] }),
    )
    assert.deepEqual(await client.list(V1), [])
    assert.equal((await client.discovery.best(group, 'New')).version, 'v1')
    assert.equal(await client.discovery.best(group, 'Never'), undefined)
  })

  test('a CRD made again with another scope and plural is picked up', async (t) => {
    const { client: user } = await proxied(t)
    const group = 'again.example.com'
    const Mouse = unstructured({ apiVersion: `${group}/v1`, kind: 'Mouse' })
    await cluster.install(crd(group, 'Mouse'))
    assert.deepEqual(await user.list(Mouse), [])
    await cluster.kubectl(['delete', 'crd', `mouses.${group}`])
    await cluster.install(crd(group, 'Mouse', { plural: 'mice', scope: 'Cluster' }))
    const { metadata } = await user.apply(Mouse, { metadata: { name: 'a' } })
    assert.deepEqual([metadata.name, metadata.namespace], ['a', undefined])
  })

  test('an aggregated API that is down is retryable, and leaves other kinds alone', async () => {
    await client.create(unstructured({ apiVersion: 'apiregistration.k8s.io/v1', kind: 'APIService' }), {
      metadata: { name: 'v1.down.example.com' },
      spec: {
        group: 'down.example.com',
        version: 'v1',
        groupPriorityMinimum: 100,
        versionPriority: 1,
        insecureSkipTLSVerify: true,
        service: { namespace: 'default', name: 'nothing' },
      },
    })
    const Down = unstructured({ apiVersion: 'down.example.com/v1', kind: 'Down' })
    await eventually(() => assert.rejects(client.list(Down), GroupUnavailableError))
    await assert.rejects(client.discovery.best('down.example.com', 'Down'), GroupUnavailableError)
    assert.ok(await client.get(Namespace, 'default'))
  })

  test('a server without aggregated discovery gets a clear error', async (t) => {
    const { proxy, client } = await proxied(t)
    proxy.respond({ path: '/apis' }, { status: 200, body: '{"kind":"APIGroupList","groups":[]}' })
    await assert.rejects(client.list(Deployment), /aggregated discovery.*1\.30/)
  })
})

test('a follower sees kinds come and go, and takes no failed poll for a removal', async (t) => {
  const { proxy, client } = await proxied(t)
  const [seen, errors] = [[], []]
  const install = (kind) => cluster.install(crd('follow.example.com', kind, { categories: ['followed'] }))
  const poll = () =>
    client.discovery
      .follow(
        { group: 'none' },
        () => {},
        () => {},
      )
      [Symbol.dispose]()
  await install('First')
  using _following = client.discovery.follow(
    { category: 'followed' },
    (resources) =>
      seen.push(
        resources
          .map(({ kind }) => kind)
          .sort()
          .join(),
      ),
    (error) => errors.push(error),
  )
  await eventually(() => seen.length === 1)
  proxy.respond({ path: '/apis' }, { status: 500, times: 1 })
  poll()
  await eventually(() => errors.length === 1)
  await install('Second')
  await eventually(() => seen.length === 2, { timeout: 10_000 })
  await cluster.kubectl(['delete', 'crd', 'firsts.follow.example.com'])
  poll()
  await eventually(() => seen.length === 3, { timeout: 10_000 })
  assert.deepEqual(seen, ['First', 'First,Second', 'Second'])
  assert.ok(proxy.count({ status: 304 }) > 0)
})
