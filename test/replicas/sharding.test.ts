import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { controller, LeaseLostError, task } from 'keelson'
import { microTime } from 'keelson/decoder'
import { ConfigMap, Lease, ServiceAccount } from 'keelson/kinds'
import { eventually, startCluster } from 'keelson/testing'
import { BRIEF, clock, isFullList, LEASES, PATIENT, stage, STEADY } from './stage.ts'
import { Widget } from './widget.ts'

const cluster = await startCluster({ crds: [Widget], controllerManager: false })
after(() => cluster.stop())
const { client } = cluster

const names = (length) => Array.from({ length }, (_, at) => `w${at}`)
const sharded = (reconcile, options = {}) => controller(Widget, { runOn: 'shards', reconcile, ...options })
const share = (replica) => replica.metric('keelson_shard_share')

/** Waits until each has its part, and every key has an owner. */
async function settled(...replicas) {
  await eventually(async () => {
    const shares = await Promise.all(replicas.map(share))
    assert.equal(
      shares.reduce((a, b) => a + b),
      1,
    )
    assert.ok(
      shares.every((it) => Math.abs(it - 1 / replicas.length) < 0.05),
      String(shares),
    )
  })
}

describe('sharding', { concurrency: true }, () => {
  test("a join or leave moves only that replica's share, and leaves nothing behind", async (t) => {
    const { operator, create, leases, namespace } = await stage(t, cluster)
    await Promise.all(names(90).map((name) => create(name)))
    const before = await client.list(Widget, { namespace })
    let runs = []
    const join = (by) => operator([sharded(({ metadata: { name } }) => runs.push({ name, by }))], PATIENT)
    const [a, b] = [await join('a'), await join('b')]
    await settled(a, b)
    const idle = (replica) =>
      eventually(
        async () =>
          (await replica.metric('workqueue_depth')) +
            (await replica.metric('controller_runtime_active_workers')) ===
          0,
      )
    await Promise.all([a, b].map(idle))
    assert.equal(new Set(runs.map(({ name }) => name)).size, 90)

    runs = []
    const c = await join('c')
    await settled(a, b, c)
    await Promise.all([a, b, c].map(idle))
    const moved = runs.map(({ name }) => name).sort()
    assert.deepEqual([...new Set(runs.map(({ by }) => by))], ['c'])
    assert.ok(moved.length < 60)
    assert.equal(await a.metric('keelson_shard_members'), 3)

    runs = []
    await c.operator.stop()
    await settled(a, b)
    await Promise.all([a, b].map(idle))
    assert.deepEqual(runs.map(({ name }) => name).sort(), moved)
    await Promise.all([a.operator.stop(), b.operator.stop()])
    assert.deepEqual(await leases(), [])
    assert.deepEqual(await client.list(Widget, { namespace }), before)
  })

  test('a key waits for its run on the old owner, which may still write; other keys move at once', async (t) => {
    const { operator, create, ref } = await stage(t, cluster)
    await Promise.all(names(40).map((name) => create(name)))
    const finish = Promise.withResolvers()
    const [running, written, early] = [new Set(), new Set(), []]
    const slow = async ({ metadata: { name } }, ctx) => {
      running.add(name)
      await finish.promise
      await ctx.apply(ConfigMap, { metadata: ref(name) })
      written.add(name)
    }
    const old = await operator([sharded(slow, { concurrency: 40 })], STEADY)
    await eventually(() => running.size === 40)
    let runs = 0
    const next = await operator(
      [sharded(({ metadata: { name } }) => (runs++, written.has(name) || early.push(name)))],
      STEADY,
    )
    await eventually(async () => (await share(next)) > 0.4)
    assert.ok((await share(old)) + (await share(next)) < 1)
    finish.resolve()
    await settled(old, next)
    await eventually(() => runs > 0 && written.size === 40)
    assert.deepEqual(early, [])
    assert.equal(await old.metric('controller_runtime_reconcile_errors_total'), 0)
  })

  test('a replica gets keys only of the controllers that it runs, once their caches are filled', async (t) => {
    const { operator, proxied } = await stage(t, cluster)
    const other = () => task('other', { runOn: 'shards', run() {} })
    const widgetShare = async ({ operator: { registry } }) =>
      (await registry.getSingleMetric('keelson_shard_share').get()).values.find(
        ({ labels }) => labels.controller === 'widget',
      )?.value
    const renewals = async ({ proxy }) => {
      const before = proxy.count({ ...LEASES, verb: 'update' })
      await eventually(() => proxy.count({ ...LEASES, verb: 'update' }) > before + 3)
    }
    const a = await operator([sharded(() => {}), other()], STEADY)
    const b = await operator([other()], STEADY, { proxy: await proxied() })
    await eventually(async () => (await share(b)) > 0 && (await share(b)) < 1 && (await widgetShare(a)) === 1)

    const slowList = b.proxy.delayResponse({ resource: 'widgets' }, { ms: Infinity })
    const added = b.operator.add(sharded(() => {}))
    await renewals(b)
    assert.deepEqual([await widgetShare(a), await widgetShare(b)], [1, 0])
    slowList[Symbol.dispose]()
    await eventually(async () => (await widgetShare(b)) > 0.4)
    await added.stop()
    await eventually(async () => (await widgetShare(a)) === 1)
  })

  test('a replica that is cut off stops before the others take its keys, and rejoins', async (t) => {
    const { operator, create, leases } = await stage(t, cluster)
    const [a, b] = await Promise.all(
      ['a', 'b'].map(async (by) => {
        const runs = new Map()
        const reconcile = ({ metadata: { name } }, { signal }) =>
          new Promise((resolve) => {
            const run = { by, started: clock() }
            runs.set(name, run)
            signal.addEventListener('abort', () =>
              resolve(Object.assign(run, { ended: clock(), reason: signal.reason })),
            )
            if (by === 'b') resolve()
          })
        return {
          ...(await operator([sharded(reconcile, { concurrency: 40 })], by === 'a' ? BRIEF : STEADY)),
          runs,
        }
      }),
    )
    await settled(a, b)
    await Promise.all(names(40).map((name) => create(name)))
    await eventually(() => a.runs.size + b.runs.size >= 40)

    const cut = a.proxy.hang(LEASES)
    await eventually(() => b.runs.size === 40)
    assert.ok(a.runs.size > 0)
    for (const [name, { ended, reason }] of a.runs) {
      assert.ok(reason instanceof LeaseLostError)
      assert.ok(ended < b.runs.get(name).started)
    }
    assert.match(await a.readiness(), /^503 Lost the Lease/)
    assert.equal((await leases()).length, 1)

    a.runs.clear()
    cut[Symbol.dispose]()
    await settled(a, b)
    await eventually(() => a.runs.size > 0)
    assert.equal(await a.readiness(), '200 ok')
  })

  test('the claims of a Lease that is deleted by hand, or cannot be read, stand until it expires', async (t) => {
    const { operator, ref } = await stage(t, cluster)
    const labels = { 'keelson.dev/shard-group': 'widgets' }
    const spec = { holderIdentity: 'other', leaseDurationSeconds: 3, renewTime: microTime() }
    await client.create(Lease, {
      metadata: { ...ref('other'), labels, annotations: { 'keelson.dev/shards': '{' } },
      spec,
    })
    const began = clock()
    const replica = await operator([sharded(() => {})], STEADY)
    await replica.standsBy()
    await client.delete(Lease, ref('other'))
    await eventually(async () => (await share(replica)) > 0)
    assert.ok(clock() - began >= 3000)
  })

  test('Leases that were abandoned long ago go at once, and those of other operators stay', async (t) => {
    const { operator, ref, leases } = await stage(t, cluster)
    const spec = {
      holderIdentity: 'dead',
      leaseDurationSeconds: 3600,
      renewTime: '2001-02-03T04:05:06.000000Z',
    }
    for (const group of ['widgets', 'gadgets']) {
      const [labels, annotations] = [{ 'keelson.dev/shard-group': group }, { 'keelson.dev/shards': '[]' }]
      await client.create(Lease, { metadata: { ...ref(group), labels, annotations }, spec })
    }
    const replica = await operator([sharded(() => {})], PATIENT)
    await settled(replica)
    await replica.operator.stop()
    assert.deepEqual(
      (await leases()).map(({ metadata }) => metadata.name),
      ['gadgets'],
    )
  })

  test('replicas share keys with leader election off, and while their Lease watches are refused', async (t) => {
    const { operator, proxied } = await stage(t, cluster)
    const join = async () => {
      const proxy = await proxied()
      proxy.respond({ ...LEASES, verb: 'watch' }, { status: 403 })
      return operator([sharded(() => {})], {}, { proxy, name: 'Unelected_1', leaderElection: false })
    }
    await settled(await join(), await join())
  })

  test("a replica keeps the bodies of its own parents and children, and reads the others' rightly", async (t) => {
    const { operator, create, namespace, ref } = await stage(t, cluster)
    const padding = 'x'.repeat(10_000)
    await Promise.all(names(120).map((name) => create(name, { padding })))
    const lengths = []
    const widgets = sharded(
      async ({ metadata: { name }, spec }, ctx) => {
        await ctx.apply(ConfigMap, { metadata: { name }, data: { padding: spec.padding } })
        await ctx.prune()
        if (spec.edit === 0) return
        for (const it of await ctx.list(Widget)) lengths.push(it.spec.padding.length)
        for (const it of names(120)) lengths.push((await ctx.get(ConfigMap, it)).data.padding.length)
      },
      { owns: [ConfigMap], reads: [ServiceAccount] },
    )
    const bytes = (replica) => replica.metric('keelson_cache_bytes')
    const a = await operator([widgets], STEADY)
    await eventually(async () => (await a.metric('controller_runtime_reconcile_total')) >= 120)
    const alone = await bytes(a)
    const children = await client.list(ConfigMap, { namespace })

    const [b, c] = await Promise.all([operator([widgets], STEADY), operator([widgets], STEADY)])
    await b.operator.ready
    assert.ok((await bytes(b)) < 0.8 * alone, 'a starting replica never holds it all')
    await settled(a, b, c)
    for (const replica of [a, b, c]) await eventually(async () => (await bytes(replica)) < 0.6 * alone)
    await client.patch(Widget, ref('w0'), { spec: { edit: 1 } })
    await eventually(() => lengths.length >= 240)
    assert.deepEqual([...new Set(lengths)], [10_000])

    const isUnsharded = (request) => request.resource === 'serviceaccounts' && isFullList(request)
    const lists = c.proxy.count(isUnsharded)
    await Promise.all([a.operator.stop(), b.operator.stop()])
    await eventually(async () => (await bytes(c)) > 0.95 * alone)
    assert.equal(c.proxy.count(isUnsharded), lists)
    assert.deepEqual(await client.list(ConfigMap, { namespace }), children)
    assert.equal(c.proxy.count({ resource: 'configmaps', method: ['POST', 'PATCH', 'DELETE'] }), 0)
  })
})
