import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { controller, OutOfReachError, Pending, unstructured } from 'keelson'
import {
  ClusterRole,
  ConfigMap,
  CustomResourceDefinition,
  PersistentVolumeClaim,
  Secret,
} from 'keelson/kinds'
import { eventually, runOnce, startCluster } from 'keelson/testing'
import { conditionOf, isWrite, Parent, rig } from '../reconciler/rig.ts'
import { kindOf, looseCrd, serving } from './crds.ts'

const crds = {
  global: looseCrd('test.keelson.dev', 'Global', { scope: 'Cluster' }),
  local: looseCrd('test.keelson.dev', 'Local', { versions: ['v1', 'v2'] }),
  moving: looseCrd('test.keelson.dev', 'Moving', { versions: ['v2', 'v1'] }),
}
const [Global, Local] = [kindOf(crds.global), kindOf(crds.local)]
const cluster = await startCluster({ crds: [Parent, ...Object.values(crds)] })
after(() => cluster.stop())

const named = (name, rest = {}) => ({ metadata: { name }, ...rest })

async function once(r, reconcile, options = {}) {
  if (!(await r.client.get(Parent, 'a'))) await r.parent('a')
  return runOnce(controller(Parent, { ...options, reconcile: (_, ctx) => reconcile(ctx) }), cluster, {
    name: 'a',
    namespace: r.namespace,
  })
}

test('a kind in reach that cannot have children does not hold a parent that is deleted', async (t) => {
  const r = await rig(t, cluster)
  const reach = [unstructured({ apiVersion: 'authentication.k8s.io/v1', kind: 'TokenReview' }), ClusterRole]
  await r.operate(
    controller(Parent, { reach, reconcile: (_, ctx) => ctx.apply(ClusterRole, named(r.namespace)) }),
  )
  await r.parent('a')
  await r.exists(ClusterRole, r.namespace)
  await r.client.delete(Parent, 'a')
  await r.gone(Parent, 'a')
  assert.equal(await r.client.get(ClusterRole, r.namespace), undefined)
})

/** A parent with children in and out of its namespace. `all` gives those that exist. */
async function farFamily(t, reach = [ClusterRole, Global, ConfigMap]) {
  const [r, other] = [await rig(t, cluster), await rig(t, cluster)]
  const labels = { kept: 'yes' }
  const children = [
    [Local, { name: 'near', labels }],
    [ClusterRole, { name: r.namespace, labels }],
    [Global, { name: r.namespace, labels }],
    [ConfigMap, { name: 'far', namespace: other.namespace, labels }],
  ]
  const reconcile = async (_, ctx) => {
    for (const [kind, metadata] of children) await ctx.apply(kind, { metadata })
    await ctx.prune()
  }
  const operate = () =>
    r.operate(controller(Parent, { reconcile, reach, condition: 'Synced' }), {
      namespaces: [r.namespace, other.namespace],
    })
  const all = async () =>
    (await Promise.all(children.map(([kind, ref]) => r.client.get(kind, ref)))).filter(Boolean)
  const operator = await operate()
  await r.parent('a')
  await r.until(Parent, 'a', conditionOf)
  return { r, other, children, operator, operate, all }
}

/** The collector has dealt with everything before once it has taken a child whose owner does not exist. */
async function collectorHasPassed(r) {
  const ownerReferences = [
    { apiVersion: Parent.apiVersion, kind: 'Parent', name: 'nobody', uid: crypto.randomUUID() },
  ]
  const { metadata } = await r.client.create(ConfigMap, {
    metadata: { generateName: 'canary-', ownerReferences },
  })
  await r.gone(ConfigMap, metadata.name)
}

describe('whose children they are', { concurrency: 8 }, () => {
  for (const operatorIsDown of [false, true]) {
    test(`children within reach stay, are repaired, and go with a parent deleted while the operator is ${operatorIsDown ? 'down' : 'up'}`, async (t) => {
      const { r, children, operator, operate, all } = await farFamily(t)
      const before = await all()
      assert.deepEqual(
        before.map(({ metadata }) => metadata.ownerReferences?.length),
        [1, undefined, undefined, undefined],
      )
      await collectorHasPassed(r)
      for (const [kind, ref] of children) {
        await r.client.patch(kind, ref, { metadata: { labels: { kept: 'no' } } })
        await r.until(kind, ref, ({ metadata }) => metadata.labels.kept === 'yes')
      }
      assert.deepEqual(
        (await all()).map((it) => it.metadata.uid),
        before.map((it) => it.metadata.uid),
      )
      if (operatorIsDown) await operator.stop()
      await r.client.delete(Parent, 'a')
      if (operatorIsDown) await operate()
      await r.gone(Parent, 'a')
      await eventually(async () => (await all()).length === 0)
    })
  }

  test('without reach, a write outside the namespace is refused with the reason', async (t) => {
    const { r, other, all } = await farFamily(t, [])
    assert.match(
      conditionOf(await r.client.get(Parent, 'a')).message,
      /ClusterRole .* is outside its parent's namespace.*"reach"/,
    )
    const far = { name: 'far', namespace: other.namespace }
    await r.client.create(Secret, { metadata: far })
    for (const write of [
      (ctx) => ctx.apply(Secret, { metadata: far }, { owned: false }),
      (ctx) => ctx.apply(Secret, { metadata: far }, { adopt: true, retain: true }),
      (ctx) => ctx.ensure(Secret, far, () => ({})),
      (ctx) => ctx.create(Secret, { metadata: { namespace: other.namespace, generateName: 'x' } }),
      (ctx) => ctx.delete(Secret, far, { owned: false }),
    ]) {
      assert.ok(
        (await once(r, write, { name: 'other', reach: [ConfigMap] })).error instanceof OutOfReachError,
      )
    }
    assert.equal((await all()).length, 1)
  })

  test("cleanup can make a parent's first far child, which goes with the parent", async (t) => {
    const r = await rig(t, cluster)
    await r.parent('a', {}, { finalizers: ['example.com/f'] })
    await r.client.delete(Parent, 'a')
    const finalize = (cleanup) =>
      runOnce(
        controller(Parent, {
          reach: [Global],
          reconcile() {},
          finalizer: { name: 'example.com/f', cleanup },
        }),
        cluster,
        { name: 'a', namespace: r.namespace },
      )
    const { outcome } = await finalize(async (_, ctx) => {
      await ctx.ensure(Global, r.namespace, () => ({}))
      throw new Pending()
    })
    assert.deepEqual([outcome, !!(await r.client.get(Global, r.namespace))], ['pending', true])
    await finalize(() => {})
    assert.deepEqual(
      [await r.client.get(Parent, 'a'), await r.client.get(Global, r.namespace)],
      [undefined, undefined],
    )
  })

  test('the finalizer for far children comes back after an edit that `changed` ignores', async (t) => {
    const r = await rig(t, cluster)
    const reconcile = (_, ctx) => ctx.apply(Global, named(r.namespace))
    await r.parent('a')
    const operator = await r.operate(controller(Parent, { reach: [Global], changed: () => false, reconcile }))
    await r.exists(Global, r.namespace)
    await operator.quiet()
    await r.client.patch(Parent, 'a', { metadata: { finalizers: null } })
    await r.until(Parent, 'a', ({ metadata }) => metadata.finalizers?.length === 1)
  })

  test("a body's own owner references neither give a child away nor tie a far or retained one", async (t) => {
    const r = await rig(t, cluster)
    const { apiVersion, kind, metadata } = await r.parent('a')
    const owned = (uid) => ({
      metadata: {
        name: r.namespace,
        ownerReferences: [{ apiVersion, kind, name: 'a', uid, controller: true }],
      },
    })
    const far = (uid) => once(r, (ctx) => ctx.apply(Global, owned(uid)), { reach: '*' })
    assert.match((await far(crypto.randomUUID())).error?.message ?? '', /names Parent a as its controller/)
    await far(metadata.uid)
    await once(r, (ctx) => ctx.apply(ConfigMap, owned(metadata.uid), { retain: true }))
    for (const child of [Global, ConfigMap])
      assert.equal((await r.client.get(child, r.namespace)).metadata.ownerReferences, undefined)
  })

  test('a write that cannot do what it says is refused with the remedy', async (t) => {
    const r = await rig(t, cluster)
    const Review = unstructured({ apiVersion: 'authentication.k8s.io/v1', kind: 'TokenReview' })
    for (const [write, message] of [
      [
        (ctx) => ctx.ensure(Secret, 'x', () => ({ metadata: { namespace: 'default' } })),
        /put the namespace in the ref/,
      ],
      [(ctx) => ctx.prune().then(() => ctx.ensure(Secret, 'x', () => ({}))), /call ctx.prune\(\) last/],
      [(ctx) => ctx.prune().then(() => ctx.apply(Secret, named('x'))), /call ctx.prune\(\) last/],
      [(ctx) => ctx.apply(Secret, { metadata: { generateName: 'x' } }), /needs a metadata.name/],
      [(ctx) => ctx.apply(Parent, named('a'), { adopt: true }), /cannot be its own child/],
      [(ctx) => ctx.apply(Parent, named('a', { status: {} }), { owned: false }), /use ctx.setStatus/],
      [(ctx) => ctx.create(Review, named('x')), /use ctx.client/],
    ]) {
      assert.match((await once(r, write)).error?.message ?? '', message)
    }
    assert.deepEqual(await r.names(Secret), [])
  })

  test('of two parents that adopt one object at once, one gets it', async (t) => {
    const r = await rig(t, cluster)
    await r.client.create(ConfigMap, named('free'))
    const reconcile = (_, ctx) => ctx.apply(ConfigMap, named('free'), { adopt: true })
    const adopts = controller(Parent, { owns: [ConfigMap], reconcile })
    await r.parent('b')
    const first = () => runOnce(adopts, cluster, { name: 'a', namespace: r.namespace })
    r.proxy.before(isWrite, () => r.parent('a').then(first), { times: 1 })
    const when = ({ metadata }) => metadata.name === 'b'
    await r.operate(controller(Parent, { owns: [ConfigMap], reconcile, when, condition: 'Synced' }))
    assert.match(conditionOf(await r.until(Parent, 'b', conditionOf)).message, /belongs to Parent a/)
  })

  test('a far child whose response was lost goes with its parent, however late the watch is', async (t) => {
    const r = await rig(t, cluster)
    const reconcile = (_, ctx) => ctx.apply(Global, named(r.namespace))
    const parents = controller(Parent, {
      owns: [Global],
      reach: [Global],
      backoff: { initial: '1h', max: '1h' },
      reconcile,
    })
    await (
      await r.operate(parents)
    ).ready
    r.proxy.delayResponse({ verb: 'watch', resource: 'globals' }, { ms: 1500 })
    r.proxy.dropResponse({ verb: 'patch', resource: 'globals' }, { times: 1 })
    await r.parent('a')
    await r.exists(Global, r.namespace)
    await r.client.delete(Parent, 'a')
    await r.gone(Parent, 'a')
    assert.equal(await r.client.get(Global, r.namespace), undefined)
  })

  test('a create whose response was lost is seen by the retry, however late the watch is', async (t) => {
    const r = await rig(t, cluster)
    const reconcile = async (_, ctx) => {
      if ((await ctx.list(Secret)).length === 0) await ctx.create(Secret, { metadata: { generateName: 'x' } })
    }
    await (
      await r.operate(controller(Parent, { owns: [Secret], condition: 'Synced', reconcile }))
    ).ready
    r.proxy.delayResponse({ verb: 'watch', resource: 'secrets' }, { ms: 1500 })
    r.proxy.dropResponse({ verb: 'create', resource: 'secrets' }, { times: 1 })
    await r.parent('a')
    await r.until(Parent, 'a', (it) => conditionOf(it)?.status === 'True')
    assert.equal((await r.names(Secret)).length, 1)
  })

  test('an orphaning delete leaves the children, unmarked', async (t) => {
    const { r, all } = await farFamily(t)
    await r.client.delete(Parent, 'a', { propagation: 'Orphan' })
    await r.gone(Parent, 'a')
    await collectorHasPassed(r)
    assert.deepEqual(
      (await all()).map(({ metadata }) => metadata.labels),
      Array(4).fill({ kept: 'yes' }),
    )
  })

  test('a copy of a mark, by another manager, makes nobody a child', async (t) => {
    const { r, other } = await farFamily(t)
    const { labels, annotations } = (await other.client.get(ConfigMap, 'far')).metadata
    await other.client.apply(ConfigMap, { metadata: { name: 'copy', labels, annotations } })
    await r.touch('a')
    await r.client.delete(Parent, 'a')
    await r.gone(Parent, 'a')
    assert.deepEqual(await other.names(ConfigMap), ['copy'])
  })

  test('a child is retained, or pruned, however it came to be tied to its parent', async (t) => {
    const r = await rig(t, cluster)
    const { apiVersion, kind, metadata } = await r.parent('a')
    const ownerReferences = [{ apiVersion, kind, name: 'a', uid: metadata.uid, controller: true }]
    const ways = {
      created: (name) => once(r, (ctx) => ctx.create(ConfigMap, named(name, { data: { a: '1' } }))),
      inherited: (name) =>
        r.client.create(ConfigMap, { metadata: { name, ownerReferences }, data: { a: '1' } }),
      adopted: async (name) => {
        await r.client.create(ConfigMap, named(name, { data: { a: '1' } }))
        await once(r, (ctx) => ctx.ensure(ConfigMap, name, () => ({}), { adopt: true }))
      },
    }
    for (const [way, make] of Object.entries(ways)) {
      await make(`kept-${way}`)
      await once(r, (ctx) => ctx.apply(ConfigMap, named(`kept-${way}`), { retain: true }))
      await make(`pruned-${way}`)
      const ensure = () => once(r, (ctx) => ctx.ensure(ConfigMap, `pruned-${way}`, () => ({})))
      await ensure()
      assert.deepEqual((await ensure()).writes, [])
      assert.deepEqual((await r.client.get(ConfigMap, `pruned-${way}`)).data, { a: '1' })
    }
    await once(r, (ctx) => ctx.prune())
    const left = await r.client.list(ConfigMap, { namespace: r.namespace })
    assert.deepEqual(
      left.map(({ metadata, data }) => [metadata.name, metadata.ownerReferences, data]),
      ['adopted', 'created', 'inherited'].map((way) => [`kept-${way}`, undefined, { a: '1' }]),
    )
  })

  test('a retained child outlives its parent, near or far', async (t) => {
    const r = await rig(t, cluster)
    const retain = (ctx) =>
      Promise.all([ConfigMap, Global].map((kind) => ctx.apply(kind, named(r.namespace), { retain: true })))
    await once(r, retain, { reach: '*' })
    await r.client.delete(Parent, 'a')
    await collectorHasPassed(r)
    assert.equal(await r.client.get(Parent, 'a'), undefined)
    for (const kind of [ConfigMap, Global])
      assert.equal((await r.client.get(kind, r.namespace)).metadata.deletionTimestamp, undefined)
  })

  test('prune takes what this controller applied or ensured before and not now, and nothing else', async (t) => {
    const r = await rig(t, cluster)
    const claim = { spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } } }
    await once(r, async (ctx) => {
      for (const name of ['wanted', 'unwanted', 'failing']) await ctx.apply(ConfigMap, named(name))
      await ctx.ensure(Secret, 'ensured', () => ({}))
      await ctx.create(ConfigMap, named('created'))
      await ctx.apply(ConfigMap, named('retained'), { retain: true })
      await ctx.apply(Local, named('versioned'))
      await ctx.apply(PersistentVolumeClaim, named('data', claim))
    })
    await once(r, (ctx) => ctx.apply(ConfigMap, named('of-another-controller')), { name: 'other' })
    const { ownerReferences } = (await r.client.get(ConfigMap, 'wanted')).metadata
    await r.client.create(ConfigMap, { metadata: { name: 'forged', ownerReferences } })
    const deletes = async (options) => {
      const { writes, outcome } = await once(r, async (ctx) => {
        await ctx.apply(ConfigMap, named('wanted'))
        await assert.rejects(ctx.apply(ConfigMap, named('failing', { data: { 'not a key': '' } })))
        await ctx.apply(kindOf(crds.local, 'v2'), named('versioned'))
        await ctx.prune(options)
      })
      assert.equal(outcome, 'success')
      return writes
        .filter(({ verb }) => verb === 'delete')
        .map(({ name }) => name)
        .sort()
    }
    assert.deepEqual(await deletes(), ['ensured', 'unwanted'])
    assert.deepEqual(await deletes({ include: [PersistentVolumeClaim] }), ['data'])
    const { annotations } = (await r.client.get(Parent, 'a')).metadata
    assert.equal(annotations['keelson.dev/kinds.test.parent'], 'test.keelson.dev/v1/Local,v1/ConfigMap')
  })

  test('prune finds children under another version when the noted one is no longer served, and ignores bad notes', async (t) => {
    const r = await rig(t, cluster)
    await once(r, (ctx) => ctx.apply(kindOf(crds.moving, 'v1'), named('old')))
    await cluster.client.apply(CustomResourceDefinition, serving(crds.moving, 'v2'), { force: true })
    await eventually(() =>
      r.client.list(kindOf(crds.moving, 'v1')).then(
        () => false,
        () => true,
      ),
    )
    await r.client.update(
      Parent,
      'a',
      ({ metadata }) => (metadata.annotations['keelson.dev/kinds.test.parent'] += ',../x,,no.such/v1/Kind'),
    )
    const { outcome, error } = await once(r, (ctx) => ctx.prune())
    assert.deepEqual([outcome, error, await r.names(kindOf(crds.moving))], ['success', undefined, []])
  })

  test('a converged operator that restarts writes nothing', async (t) => {
    const { r, operator, operate } = await farFamily(t)
    await operator.stop()
    const waits = controller(Parent, {
      name: 'waits',
      condition: 'Waited',
      finalizer: { name: 'example.com/f', cleanup() {} },
      reconcile: () => Promise.reject(new Pending('for ever')),
    })
    for (const restarted of [false, true]) {
      r.proxy.requests.length = 0
      const running = await operate()
      await running.add(waits).ready
      await running.quiet()
      await running.stop()
      assert.equal(r.proxy.count(isWrite) > 0, !restarted)
    }
  })
})
