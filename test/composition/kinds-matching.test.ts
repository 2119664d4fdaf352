import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { controller, kindsMatching } from 'keelson'
import { CustomResourceDefinition } from 'keelson/kinds'
import { eventually, startCluster } from 'keelson/testing'
import { rig } from '../reconciler/rig.ts'
import { kindOf, looseCrd, serving } from './crds.ts'

const categories = ['managed']
const pair = (number) => {
  const versions = number % 2 ? ['v1beta1', 'v1beta2'] : ['v1beta1']
  return [
    looseCrd('cloud.keelson.dev', `Thing${number}`, { categories, versions, scope: 'Cluster' }),
    looseCrd('cloud.m.keelson.dev', `Thing${number}`, { categories, versions }),
  ]
}
const crds = Array.from({ length: 100 }, (_, number) => pair(number)).flat()
const cluster = await startCluster({
  crds: [...crds, looseCrd('other.keelson.dev', 'Thing0')],
  controllerManager: false,
})
after(() => cluster.stop())

test('kindsMatching finds each of 200 CRDs once, at its best version, and follows them as they change', async (t) => {
  const r = await rig(t, cluster)
  const create = (crd) => r.client.create(kindOf(crd), { metadata: { name: 'same' } })
  await Promise.all(crds.map(create))
  const seen = { category: [], group: [] }
  const by = (name, filter) =>
    controller(kindsMatching(filter), {
      name,
      reconcile: ({ apiVersion, kind }) => seen[name].push(`${apiVersion}/${kind}`),
    })
  const operator = await r.operate(
    [by('category', { category: 'managed' }), by('group', { group: 'cloud.keelson.dev' })],
    { idleTimeout: 0, kubeconfig: cluster.kubeconfig },
  )
  await operator.ready
  await operator.quiet()
  const best = (crd) => kindOf(crd, crd.spec.versions.at(-1).name).gvk
  assert.deepEqual(seen.category.toSorted(), crds.map(best).sort())
  assert.deepEqual(
    seen.group.toSorted(),
    crds
      .filter(({ spec }) => spec.scope === 'Cluster')
      .map(best)
      .sort(),
  )
  assert.equal(operator.watches.list().length, 200)

  const [added] = pair(100)
  const [removed, , downgraded, , uncategorised] = crds
  await cluster.install(added)
  await Promise.all([
    create(added),
    cluster.client.delete(CustomResourceDefinition, removed.metadata.name),
    cluster.client.apply(CustomResourceDefinition, serving(downgraded, 'v1beta1'), { force: true }),
    cluster.client.patch(CustomResourceDefinition, uncategorised.metadata.name, {
      spec: { names: { categories: null } },
    }),
  ])
  const holders = (gvk) =>
    Object.keys(
      operator.watches.list().find((it) => `${it.apiVersion}/${it.kind}` === gvk)?.holders ?? {},
    ).sort()
  const followed = () => {
    assert.deepEqual([best(removed), best(downgraded), best(uncategorised)].map(holders), [[], [], ['group']])
    for (const runs of [seen.category.slice(200), seen.group.slice(100)])
      assert.deepEqual(runs.toSorted(), [best(added), kindOf(downgraded).gvk].sort())
  }
  await eventually(followed, { timeout: 10_000 })
})
