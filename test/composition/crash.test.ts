import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import * as fc from 'fast-check'
import { controller } from 'keelson'
import { ClusterRole, ConfigMap, Secret, ServiceAccount } from 'keelson/kinds'
import { eventually, startCluster } from 'keelson/testing'
import { isWrite, Parent, rig } from '../reconciler/rig.ts'

const SEED = Number(process.env.KEELSON_SEED ?? 20270102)
const cluster = await startCluster({ crds: [Parent] })
after(() => cluster.stop())

const KINDS = { near: ConfigMap, secret: Secret, account: ServiceAccount, role: ClusterRole }
const IDS = ['near-1', 'near-2', 'secret-1', 'account-1', 'role-1', 'role-2']
const kindFor = (id) => KINDS[id.split('-')[0]]

const parents = controller(Parent, {
  owns: [ConfigMap],
  reach: '*',
  condition: 'Synced',
  finalizer: { name: 'example.com/f', cleanup() {} },
  async reconcile({ metadata, spec }, ctx) {
    for (const id of spec.children) {
      const child = {
        metadata: { name: `${metadata.namespace}-${id}`, labels: { family: metadata.namespace, id } },
      }
      await (id.startsWith('secret')
        ? ctx.ensure(Secret, child.metadata.name, () => child)
        : ctx.apply(kindFor(id), child))
    }
    await ctx.prune()
  },
})

/**
 * Takes a parent through each list of children and then deletes it. The operator dies as the server stores
 * its `fatal`th write: it never sees that answer, and nothing more of it arrives. Before the next one
 * starts, the parent moves on, so that what the dead one had begun is no longer wanted.
 */
async function play(t, lists, fatal) {
  const r = await rig(t, cluster)
  const family = async () => {
    const found = await Promise.all(
      Object.values(KINDS).map((kind) => r.client.list(kind, { labels: { family: r.namespace } })),
    )
    return new Map(found.flat().map(({ metadata }) => [metadata.labels.id, metadata.uid]))
  }
  let [writes, dead, operator] = [0, false, undefined]
  r.proxy.after(isWrite, () => {
    if (++writes !== fatal) return
    dead = true
    return operator.client.close()
  })
  operator = await r.operate(parents)
  const revive = async () => {
    if (!dead) return
    await operator.stop()
    dead = false
    operator = await r.operate(parents)
  }

  let before = new Map()
  for (const [step, children] of lists.entries()) {
    await r.client.apply(Parent, { metadata: { name: 'a' }, spec: { children } })
    await revive()
    await r.until(Parent, 'a', ({ status }) => dead || status?.observedGeneration === step + 1)
    const now = await family()
    if (!dead) assert.deepEqual([...now.keys()].sort(), children.toSorted(), `after dying at write ${fatal}`)
    for (const id of children)
      if (before.has(id)) assert.equal(now.get(id), before.get(id), `${id} was deleted though wanted`)
    before = new Map([...now].filter(([id]) => children.includes(id)))
  }
  await r.client.delete(Parent, 'a')
  await eventually(
    async () => (await revive(), !(await r.client.get(Parent, 'a')) && (await family()).size === 0),
  )
  return writes
}

test(
  `dying at each write in turn leaks no child and deletes no wanted one (seed ${SEED})`,
  { concurrency: 4 },
  async (t) => {
    const [first, second, last] = await fc.sample(fc.shuffledSubarray(IDS, { minLength: 2, maxLength: 4 }), {
      seed: SEED,
      numRuns: 3,
    })
    // Each step differs from the one before, and the last has a child that only Keelson can delete.
    const lists = [
      first,
      IDS.filter((id) => !first.includes(id) || id === first[0]),
      [],
      second,
      [...new Set([...last, 'role-1', IDS.find((id) => !second.includes(id))])],
    ]
    const writes = await play(t, lists, Infinity)
    assert.ok(writes > 20)
    await Promise.all(
      Array.from({ length: writes }, (_, at) => t.test(`write ${at + 1}`, (sub) => play(sub, lists, at + 1))),
    )
  },
)
