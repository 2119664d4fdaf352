import assert from 'node:assert/strict'
import { after, before, describe, test } from 'node:test'
import { connect, controller, crdOf, defineKind, type Kind, unstructured } from 'keelson'
import {
  ClusterRole,
  ClusterRoleBinding,
  CustomResourceDefinition,
  Lease,
  Role,
  RoleBinding,
} from 'keelson/kinds'
import { checkRoundTrip, type Cluster, eventually, faultProxy, startCluster } from 'keelson/testing'
import { CARRY_ANNOTATION, conversion, Denied, validating, type Webhook, webhookRules } from 'keelson/webhook'
import { z } from 'zod'
import example, { ApiExport, ApiExportV1, versions } from '../../examples/versioned-api/operator.ts'
import { serve } from './serving.ts'

function boxes(kind: string, { migrate = false, size = z.number() } = {}) {
  const V1 = defineKind({
    apiVersion: 'example.com/v1',
    kind,
    spec: z.object({ width: z.number(), legacy: z.string().optional() }),
    status: z.object({ phase: z.string() }),
  })
  const V2 = defineKind({
    apiVersion: 'example.com/v2',
    kind,
    spec: z.object({
      size,
      // Added later, and never to the converters.
      color: z.enum(['red', 'blue']).optional(),
      note: z.string().optional(),
      serial: z.number().optional(),
      floor: z
        .int()
        .optional()
        .meta({ 'x-kubernetes-validations': [{ rule: 'self != 13' }] }),
    }),
    status: z.object({ phase: z.string(), detail: z.string() }),
  })
  const both = conversion(
    V2,
    [
      {
        kind: V1,
        toHub: ({ spec, status }) => ({ spec: { size: spec.width }, status }),
        fromHub({ metadata, spec, status }) {
          if (metadata.name.startsWith('cursed')) throw new Error('a bug in the converter')
          return { spec: { ...spec, width: spec.size }, status }
        },
      },
    ],
    { migrate },
  )
  return { V1, V2, both }
}

const { V1, V2, both } = boxes('Box')
const crates = boxes('Crate', { size: z.number().max(100) })
const bins = boxes('Bin', { migrate: true })
const carryOf = (object: { metadata: { annotations?: Record<string, string> } } | undefined) =>
  object?.metadata.annotations?.[CARRY_ANNOTATION]
const forged = (original: object) => JSON.stringify({ v2: { original, converted: { spec: {} } } })

let cluster: Cluster
let stack: AsyncDisposableStack

/** Access that has exactly the rights that `webhookRules` asks for. */
async function leastPrivilege(name: string, webhooks: readonly Webhook[]) {
  const rules = webhookRules(name, webhooks, { manage: true })
  const subjects = [{ kind: 'ServiceAccount', name, namespace: 'default' }]
  const binding = (kind: string) => ({
    metadata: { name },
    subjects,
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind, name },
  })
  await cluster.client.create(ClusterRole, { metadata: { name }, rules: rules.cluster })
  await cluster.client.create(ClusterRoleBinding, binding('ClusterRole'))
  await cluster.client.create(Role, { metadata: { name }, rules: rules.namespace })
  await cluster.client.create(RoleBinding, binding('Role'))
  return { name, namespace: 'default' }
}

/** Waits until the API server uses both the conversion and its checks. */
async function inForce(kind: Kind) {
  const metadata = { name: 'probe', annotations: { [CARRY_ANNOTATION]: '?' } }
  const probe = (body: object) => cluster.client.create(unstructured(kind), body, { dryRun: true })
  await eventually(async () => {
    await assert.rejects(probe({ metadata, spec: { width: 1 } }), /damaged/)
    assert.deepEqual((await probe({ metadata: { name: 'probe' }, spec: { width: 1 } }))['spec'], { width: 1 })
  })
}

before(async () => {
  stack = new AsyncDisposableStack()
  cluster = stack.use(
    await startCluster({ crds: [versions, both, crates.V1, bins.V1], controllerManager: false }),
  )
  const { client } = cluster
  // These are stored before anything checks them.
  const unchecked = {
    garbage: '{"v1":',
    deep: '['.repeat(100_000),
    wrong: '{"v1":{"original":{"spec":5,"metadata":1},"converted":[]}}',
    odd: '{"v1":{"original":{"spec":[null]},"converted":{"spec":{"width":1}}}}',
  }
  for (const [name, text] of Object.entries(unchecked))
    await client.create(V2, {
      metadata: { name, namespace: 'kube-public', annotations: { [CARRY_ANNOTATION]: text } },
      spec: { size: 1 },
    })
  await client.create(V2, {
    metadata: { name: 'huge', namespace: 'kube-public' },
    spec: { size: 1, note: 'x'.repeat(300_000) },
  })

  await client.create(V2, { metadata: { name: 'cursed', finalizers: ['example.com/x'] }, spec: { size: 1 } })

  const account = await leastPrivilege('boxes', [both])
  const limited = stack.use(await connect({ kubeconfig: await cluster.kubeconfigFor(account) }))
  const operators = await Promise.all([
    serve(limited, { name: 'boxes', webhooks: [both] }),
    serve(client, { ...example, webhookServer: { manage: true, port: 0 } }),
  ])
  for (const operator of operators) await stack.use(operator).ready
  await inForce(V1)
  await eventually(() =>
    client.create(ApiExportV1, { metadata: { name: 'probe' }, spec: { schemas: ['a'] } }, { dryRun: true }),
  )
})
after(() => stack.disposeAsync())

describe('conversion', { concurrency: true }, () => {
  test('written as v1alpha2, edited as v1alpha1 and read as v1alpha2, an object has the edit and all else', async () => {
    const [v1, v2] = ['apiexports.v1alpha1.example.com/shop', 'apiexports.v1alpha2.example.com/shop']
    const read = async (name: string) => JSON.parse(await cluster.kubectl(['get', name, '-o', 'json']))
    const crd = (name: string) => ({ name, storage: { crd: {} } })
    const metrics = { name: 'metrics', storage: { virtual: { url: 'https://metrics.example.com' } } }
    await cluster.kubectl(['apply', '-f', `${import.meta.dirname}/../../examples/versioned-api/export.yaml`])
    assert.deepEqual((await read(v1)).spec, { schemas: ['orders', 'carts'] })
    await cluster.kubectl([
      'patch',
      v1,
      '--type=json',
      '-p',
      '[{"op":"add","path":"/spec/schemas/-","value":"bills"}]',
    ])
    assert.deepEqual((await read(v2)).spec.schemas, [crd('orders'), metrics, crd('carts'), crd('bills')])

    // An old client writes the object whole, without the annotation.
    const replace = (...schemas: string[]) => {
      const input = JSON.stringify({
        apiVersion: ApiExportV1.apiVersion,
        kind: 'ApiExport',
        metadata: { name: 'shop' },
        spec: { schemas },
      })
      return eventually(() => cluster.kubectl(['replace', '-f', '-'], { input }))
    }
    await replace('carts', 'orders')
    assert.deepEqual((await read(v2)).spec.schemas, [crd('carts'), metrics, crd('orders')])
    await replace('carts', 'metrics', 'orders')
    const edited = await read(v2)
    assert.deepEqual(edited.spec.schemas, [crd('carts'), crd('metrics'), crd('orders')])
    assert.equal(carryOf(edited), undefined)
    await eventually(async () => (await cluster.client.get(ApiExport, 'shop'))?.status?.schemaCount === 3)
  })

  test('a field that the converters forget is kept in both directions, and checkRoundTrip names it', async () => {
    const { client } = cluster
    await client.create(V2, { metadata: { name: 'a' }, spec: { size: 1, color: 'red' } })
    await client.patch(V2, 'a', { status: { detail: 'fine' } }, { subresource: 'status' })
    await client.patch(V1, 'a', { spec: { width: 2, legacy: 'old' } })
    await client.patch(V1, 'a', { status: { phase: 'Ready' } }, { subresource: 'status' })
    const { spec, status } = (await client.get(V2, 'a'))!
    assert.deepEqual(
      [spec, status],
      [
        { size: 2, color: 'red' },
        { phase: 'Ready', detail: 'fine' },
      ],
    )
    await client.patch(V2, 'a', { metadata: { annotations: null }, spec: { size: 3 } })
    assert.deepEqual((await client.get(V1, 'a'))!.spec, { width: 3, legacy: 'old' })
    const { trips } = await checkRoundTrip(both)
    assert.deepEqual(trips, {
      'v2 -> v1 -> v2': ['spec.color', 'spec.floor', 'spec.note', 'spec.serial', 'status.detail'],
      'v1 -> v2 -> v1': ['spec.legacy'],
    })
  })

  test('a server-side apply or a stale annotation through the old version loses nothing', async () => {
    const { client } = cluster
    await client.create(V2, { metadata: { name: 'b' }, spec: { size: 1, color: 'red' } })
    const stale = carryOf(await client.get(V1, 'b'))!
    await client.patch(V2, 'b', { spec: { color: 'blue' } })
    await client.patch(V1, 'b', {
      metadata: { annotations: { [CARRY_ANNOTATION]: stale } },
      spec: { width: 2 },
    })
    for (const width of [3, 4])
      await client.apply(V1, { metadata: { name: 'b' }, spec: { width } }, { force: true })
    assert.deepEqual((await client.get(V2, 'b'))!.spec, { size: 4, color: 'blue' })
  })

  test('an apply removes a carried field that it leaves out, unless another manager has it too', async () => {
    const { client } = cluster
    const apply = (kind: Kind, fieldManager: string, body: object, subresource?: 'status') =>
      client.apply(unstructured(kind), { metadata: { name: 'f' }, ...body }, { fieldManager, subresource })
    const spec = { size: 1, color: 'red', note: 'n', floor: 1 }
    await apply(V2, 'new', { spec })
    await apply(V1, 'old', { spec: { width: 1, legacy: 'x' } })
    await apply(V2, 'peer', { spec: { floor: 1 } })
    assert.deepEqual((await apply(V2, 'new', { spec: { note: 'n' } }))['spec'], {
      size: 1,
      note: 'n',
      floor: 1,
    })
    await apply(V2, 'new', { status: { detail: 'd', phase: 'p' } }, 'status')
    assert.deepEqual((await apply(V2, 'new', { status: { phase: 'p' } }, 'status'))['status'], { phase: 'p' })
    assert.deepEqual((await client.get(V1, 'f'))!.spec, { width: 1, legacy: 'x' })
    await apply(V1, 'old', { spec: { width: 1 } })
    assert.deepEqual((await client.get(V1, 'f'))!.spec, { width: 1 })
    assert.deepEqual((await client.get(V2, 'f'))!.spec, { size: 1, note: 'n', floor: 1 })

    const virtual = (name: string) => ({ name, storage: { virtual: { url: name } } })
    await apply(ApiExport, 'new', { spec: { schemas: [virtual('a'), virtual('b')] } })
    await apply(ApiExportV1, 'old', { spec: { schemas: ['c'] } })
    assert.deepEqual((await apply(ApiExport, 'new', { spec: { schemas: [virtual('b')] } }))['spec'], {
      schemas: [virtual('b'), { name: 'c', storage: { crd: {} } }],
    })
    await apply(ApiExportV1, 'old', { spec: { schemas: ['d'] } })
    assert.deepEqual((await client.get(ApiExport, 'f'))!.spec, {
      schemas: [virtual('b'), { name: 'd', storage: { crd: {} } }],
    })
  })

  test('a new object cannot show one value in its own version and another in the rest', async () => {
    const { client } = cluster
    const create = (kind: Kind, spec: object, text: string) => {
      const metadata = { name: 'g', annotations: { [CARRY_ANNOTATION]: text } }
      return client.create(unstructured(kind), { metadata, spec }, { dryRun: true })
    }
    const swap = (version: string, field: string) =>
      JSON.stringify({
        [version]: { original: { spec: { [field]: 999 } }, converted: { spec: { [field]: 1 } } },
      })
    await assert.rejects(create(V1, { width: 1 }, swap('v2', 'size')), /contradicts/)
    await assert.rejects(create(V2, { size: 1 }, swap('v1', 'width')), /contradicts/)
    // Nor later: what an annotation does not restore at once is dropped.
    const annotations = { [CARRY_ANNOTATION]: swap('v1', 'width') }
    await client.create(V2, { metadata: { name: 'g2', annotations }, spec: { size: 2 } })
    await client.patch(V2, 'g2', { spec: { size: 1 } })
    assert.deepEqual((await client.get(V1, 'g2'))!.spec, { width: 1 })
    // A backup restores, edited or not.
    await client.create(V2, { metadata: { name: 'h' }, spec: { size: 1, color: 'red' } })
    const backup = await create(V1, { width: 2, legacy: 'x' }, carryOf(await client.get(V1, 'h'))!)
    assert.deepEqual(both.convert(backup, V2).spec, { size: 2, color: 'red' })
    const again = await create(V2, { size: 3 }, carryOf(both.convert(backup, V2))!)
    assert.deepEqual(both.convert(again, V1).spec, { width: 3, legacy: 'x' })
  })

  test('integers past 2^53 keep their digits, converted or carried', async () => {
    await cluster.client.create(V2, {
      metadata: { name: 'c' },
      spec: { size: 9223372036854775807n, serial: 9007199254740993n },
    })
    await cluster.kubectl([
      'patch',
      'boxes.v1.example.com/c',
      '--type=merge',
      '-p',
      '{"spec":{"legacy":"x"}}',
    ])
    const raw = (version: string) =>
      cluster.kubectl(['get', '--raw', `/apis/example.com/${version}/namespaces/default/boxes/c`])
    assert.match(await raw('v1'), /"width":9223372036854775807\b/)
    assert.match(await raw('v2'), /"spec":\{"serial":9007199254740993,"size":9223372036854775807\}/)
  })

  test('the annotation is no way around validation', async () => {
    const { client } = cluster
    const create = (name: string, text: string) =>
      client.create(V1, { metadata: { name, annotations: { [CARRY_ANNOTATION]: text } }, spec: { width: 1 } })
    await assert.rejects(create('d', '{'), /is damaged: it is not JSON/)
    await assert.rejects(create('d', forged({ metadata: { name: 'other' } })), /is damaged/)
    await assert.rejects(create('d', forged({ spec: { color: 'green' } })), /In example.com\/v2.*spec\.color/)
    await assert.rejects(
      create('d', forged({ spec: { floor: 13 } })),
      /not valid in example.com\/v2.*self != 13/,
    )
    await create('d', forged({ spec: { floor: 12 }, status: { detail: 'forged' } }))
    const update = (text: string) =>
      client.patch(V1, 'd', { metadata: { annotations: { [CARRY_ANNOTATION]: text } } })
    await assert.rejects(update('[]'), /is damaged/)
    await assert.rejects(update(forged({ spec: { color: 'green' } })), /spec\.color/)
    await update(forged({ spec: { floor: 13 } }))
    const { spec, status } = (await client.get(V2, 'd'))!
    assert.deepEqual([spec, status], [{ size: 1, floor: 12 }, undefined])
  })

  test('what is too large to carry is refused, and no annotation makes a list unreadable', async () => {
    const { client } = cluster
    const note = 'x'.repeat(300_000)
    await eventually(() =>
      assert.rejects(
        client.create(V2, { metadata: { name: 'e' }, spec: { size: 1, note } }, { dryRun: true }),
        /past the 256 KiB/,
      ),
    )
    await assert.rejects(
      client.create(V1, { metadata: { name: 'e' }, spec: { width: 1, legacy: note } }),
      /past the 256 KiB/,
    )
    // Not even the mark of an overflow has room here.
    const crowded = { name: 'e', annotations: { a: 'x'.repeat(256 * 1024 - 10) } }
    await assert.rejects(client.create(V1, { metadata: crowded, spec: { width: 1, legacy: 'x' } }), /256 KiB/)
    const names = await cluster.kubectl([
      'get',
      'boxes.v1.example.com',
      '-n',
      'kube-public',
      '-o',
      'jsonpath={.items[*].metadata.name}',
    ])
    assert.equal(names, 'deep garbage huge odd wrong')
    const ref = (name: string) => ({ name, namespace: 'kube-public' })
    await assert.rejects(client.patch(V1, ref('huge'), { spec: { width: 2 } }), /past the 256 KiB/)
    assert.equal((await client.patch(V2, ref('huge'), { spec: { size: 2 } })).spec.note, note)
    await client.patch(V2, ref('garbage'), { spec: { size: 2 } })
    assert.equal(
      carryOf(await client.patch(V2, ref('garbage'), { metadata: { annotations: null } })),
      undefined,
    )
  })

  test('an object that a converter throws on is refused, and one that is stored can still be finalized', async () => {
    const { client } = cluster
    const create = () =>
      client.create(V2, { metadata: { name: 'cursed-too' }, spec: { size: 1 } }, { dryRun: true })
    await eventually(() => assert.rejects(create(), /cannot be converted to example.com\/v1: a bug/))
    await assert.rejects(
      client.get(V1, 'cursed'),
      /Cannot convert Box default\/cursed to example.com\/v1: a bug/,
    )
    await client.delete(V2, 'cursed')
    await client.patch(V2, 'cursed', { metadata: { finalizers: null } })
    assert.equal(await client.get(V2, 'cursed'), undefined)
  })

  test('a standby that watches v2 converts stored v1 with no deadlock, and keeps what only v2 has', async () => {
    const { client } = cluster
    await client.create(crates.V1, { metadata: { name: 'old' }, spec: { width: 1, legacy: 'kept' } })
    const legacy = 'x'.repeat(300_000)
    await client.create(crates.V1, { metadata: { name: 'huge' }, spec: { width: 1, legacy } })
    const crd = crdOf(crates.both)
    const flipped = crd.spec.versions.map((it) => ({ ...it, storage: !it.storage }))
    await cluster.install({ ...crd, spec: { ...crd.spec, versions: flipped } })
    await client.create(Lease, {
      metadata: { name: 'crates' },
      spec: { holderIdentity: 'another', leaseDurationSeconds: 3600 },
    })
    let runs = 0
    const controllers = [controller(crates.V2, { reconcile: () => runs++ })]
    await using standby = await serve(client, {
      name: 'crates',
      leaderElection: true,
      controllers,
      webhooks: [crates.both],
    })
    await standby.ready
    await inForce(crates.V1)
    using watch = standby.watches.acquire(crates.V2)
    await eventually(async () => assert.deepEqual((await watch.get('old'))?.spec, { size: 1 }))
    await client.patch(crates.V2, 'old', { spec: { color: 'red' } })
    await cluster.kubectl([
      'patch',
      'crates.v1.example.com/old',
      '--type=merge',
      '-p',
      '{"metadata":{"annotations":null},"spec":{"width":5}}',
    ])
    await eventually(async () => assert.deepEqual((await watch.get('old'))?.spec, { size: 5, color: 'red' }))
    assert.deepEqual((await client.get(crates.V1, 'old'))?.spec, { width: 5, legacy: 'kept' })
    assert.equal(runs, 0)
    const status = client.patch(crates.V2, 'huge', { status: { phase: 'Ready' } }, { subresource: 'status' })
    await assert.rejects(status, /past the 256 KiB/)
    assert.equal((await client.get(crates.V1, 'huge'))?.spec.legacy, legacy)
    await assert.rejects(
      client.patch(crates.V1, 'old', { spec: { width: 101 } }),
      /In example.com\/v2.*spec\.size/,
    )
  })

  test('migration resumes where it stopped, and trims storedVersions only when all is rewritten', async () => {
    const { client } = cluster
    const names = Array.from({ length: 110 }, (_, at) => `b${String(at).padStart(3, '0')}`)
    await Promise.all(
      names.map((name) => client.create(bins.V1, { metadata: { name }, spec: { width: 7, legacy: name } })),
    )
    await cluster.install(bins.both)
    const crd = async () => (await client.get(CustomResourceDefinition, 'bins.example.com'))!
    let blocked = true
    const block = validating(bins.V2, ({ metadata }) => {
      if (blocked && metadata.name === 'b105') throw new Denied('not yet')
    })
    const webhooks = [bins.both, block]
    await using proxy = await faultProxy(cluster)
    await using limited = await connect({
      kubeconfig: await proxy.kubeconfigFor(await leastPrivilege('bins', webhooks)),
    })
    await using operator = await serve(limited, { name: 'bins', webhooks })
    const timeout = 90_000
    await eventually(() => operator.lines.some((line) => /Cannot rewrite 1 of.*b105.*not yet/.test(line)), {
      timeout,
    })
    assert.deepEqual((await crd()).status?.storedVersions, ['v1', 'v2'])
    assert.match((await crd()).metadata.annotations!['keelson.dev/migration']!, /"after":"default\/b099"/)
    blocked = false
    await eventually(
      async () => {
        const { status, metadata } = await crd()
        assert.deepEqual([status?.storedVersions, metadata.annotations], [['v2'], undefined])
      },
      { timeout },
    )
    assert.equal(proxy.count({ verb: 'patch', resource: 'bins', name: 'b000' }), 1)
    assert.equal(proxy.count({ verb: 'watch' }), 0)
    assert.deepEqual(
      (await client.list(bins.V1)).map(({ spec }) => spec),
      names.map((legacy) => ({ width: 7, legacy })),
    )
    // With the webhook gone, only objects that are stored as v2 can be read.
    await operator.stop()
    const read = await Promise.all(names.map((name) => client.get(bins.V2, name)))
    assert.deepEqual(new Set(read.map((it) => it?.spec.size)), new Set([7]))
  })
})
