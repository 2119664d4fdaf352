import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { controller } from 'keelson'
import { ConfigMap, CustomResourceDefinition, Lease } from 'keelson/kinds'
import { eventually, runOnce, startCluster } from 'keelson/testing'
import { Parent, rig } from '../reconciler/rig.ts'
import { kindOf, looseCrd } from './crds.ts'

const cluster = await startCluster({ crds: [Parent], controllerManager: false })
after(() => cluster.stop())

const GROUP = 'changing.keelson.dev'
const withVersion = (crd, changes) => ({
  ...crd,
  spec: { ...crd.spec, versions: [{ ...crd.spec.versions[0], ...changes }] },
})

describe('a kind that changes under a running operator', { concurrency: true }, () => {
  for (const gains of [true, false]) {
    test(`status is stored after its CRD ${gains ? 'gains' : 'loses'} the subresource`, async (t) => {
      const r = await rig(t, cluster)
      const crd = looseCrd(GROUP, gains ? 'Gain' : 'Loss')
      const bare = withVersion(crd, { subresources: undefined })
      const kind = kindOf(crd)
      await cluster.install(gains ? bare : crd)
      // With no retry, only the run that meets the change can store the status.
      const backoff = { initial: '1h', max: '1h' }
      await r.operate(controller(kind, { backoff, reconcile: ({ spec }, ctx) => ctx.setStatus(spec) }))
      await r.client.create(kind, { metadata: { name: 'a' }, spec: { n: 1 } })
      await r.until(kind, 'a', ({ status }) => status?.n === 1)
      await cluster.install(gains ? crd : bare)
      await eventually(async () => {
        await r.client.discovery.refresh()
        return r.client.discovery.resolved(kind).subresources.includes('status') === gains
      })
      await r.client.patch(kind, 'a', { spec: { n: 2 } })
      await r.until(kind, 'a', ({ status }) => status.n === 2)
    })
  }

  test('a status field that the server dropped is stored once the CRD has it', async (t) => {
    const r = await rig(t, cluster)
    const crd = looseCrd(GROUP, 'Growing')
    const having = (...fields) => {
      const properties = Object.fromEntries(fields.map((name) => [name, { type: 'string' }]))
      const openAPIV3Schema = { type: 'object', properties: { status: { type: 'object', properties } } }
      return withVersion(crd, { schema: { openAPIV3Schema } })
    }
    await cluster.install(having('phase'))
    let runs = 0
    const reconcile = (_, ctx) => {
      runs++
      ctx.setStatus({ phase: 'Up', url: 'x' })
      ctx.requeueAfter(100)
    }
    await r.operate(controller(kindOf(crd), { reconcile }))
    await r.client.create(kindOf(crd), { metadata: { name: 'a' } })
    await eventually(() => runs > 3)
    await cluster.install(having('phase', 'url'))
    await r.until(kindOf(crd), 'a', ({ status }) => status.url === 'x')
  })

  for (const [from, to, narrowed] of [
    ['Namespaced', 'Cluster', false],
    ['Cluster', 'Namespaced', false],
    ['Cluster', 'Namespaced', true],
  ]) {
    test(`reads follow a scope from ${from} to ${to}${narrowed ? ', with namespaces set' : ''}`, async (t) => {
      const [r, other] = [await rig(t, cluster), await rig(t, cluster)]
      const crd = (scope) => looseCrd(GROUP, `${from}${narrowed}`, { scope })
      const kind = kindOf(crd(from))
      await cluster.install(crd(from))
      const seen = []
      const reconcile = async ({ metadata }, ctx) => {
        if (metadata.namespace !== r.namespace) return
        const namespaces = (await ctx.list(kind)).map((it) => it.metadata.namespace)
        seen.push([!!(await ctx.get(kind, 'x')), namespaces])
      }
      const operator = await r.operate(controller(Parent, { reconcile }), {
        namespaces: narrowed ? [other.namespace, r.namespace] : undefined,
      })
      await operator.ready
      await cluster.client.delete(CustomResourceDefinition, crd(from).metadata.name)
      await r.gone(CustomResourceDefinition, crd(from).metadata.name)
      await cluster.install(crd(to))
      for (const { client } of [r, other]) {
        await client.discovery.refresh()
        await client.apply(kind, { metadata: { name: 'x' } })
      }
      await r.parent('a')
      await eventually(() => seen.length > 0)
      assert.deepEqual(seen[0], [true, [to === 'Cluster' ? undefined : r.namespace]])
    })
  }

  test('every namespace is watched after a kind becomes namespaced during an outage', async (t) => {
    const [r, other] = [await rig(t, cluster), await rig(t, cluster)]
    const crd = (scope) => looseCrd(GROUP, 'Unseen', { scope })
    const [kind, { name }] = [kindOf(crd('Cluster')), crd('Cluster').metadata]
    await cluster.install(crd('Cluster'))
    const operator = await r.operate([], { namespaces: [r.namespace, other.namespace] })
    using watch = operator.watches.acquire(kind)
    await watch.synced
    const outage = r.proxy.respond({ resource: 'unseens' }, { status: 500 })
    await eventually(() => (r.proxy.endWatches(), outage.hits > 0))
    await cluster.client.delete(CustomResourceDefinition, name)
    await r.gone(CustomResourceDefinition, name)
    await cluster.install(crd('Namespaced'))
    for (const { client } of [operator, other]) await client.discovery.refresh()
    await other.client.create(kind, { metadata: { name: 'x' } })
    outage.dispose()
    await eventually(async () => (await watch.list()).length === 1, { timeout: '60s' })
  })

  test('a kind that could not be watched is read once discovery says that it can', async (t) => {
    const r = await rig(t, cluster)
    const resources = [
      { resource: 'configmaps', responseKind: { kind: 'ConfigMap' }, scope: 'Namespaced', verbs: ['list'] },
    ]
    const items = [{ versions: [{ version: 'v1', resources }] }]
    const body = JSON.stringify({ kind: 'APIGroupDiscoveryList', items })
    const outdated = r.proxy.respond({ path: '/api' }, { status: 200, body })
    using watch = (await r.operate([])).watches.acquire(ConfigMap)
    await assert.rejects(watch.list(), /cannot watch ConfigMap/)
    outdated.dispose()
    await eventually(async () => assert.deepEqual(await watch.list(), []))
  })

  test('a status for a kind that stores none is an error', async (t) => {
    const r = await rig(t, cluster)
    const { metadata } = await r.client.create(Lease, { metadata: { name: 'a' } })
    const leases = controller(Lease, { condition: 'Synced', reconcile() {} })
    const { error } = await runOnce(leases, cluster, { name: 'a', namespace: metadata.namespace })
    assert.match(String(error), /stores no status for Lease/)
  })
})
