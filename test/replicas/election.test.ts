import assert from 'node:assert/strict'
import { mkdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { after, describe, test } from 'node:test'
import { connect, controller, LeaseLostError, leaseRules, task, unstructured } from 'keelson'
import { microTime } from 'keelson/decoder'
import { ClusterRoleBinding, ConfigMap, Lease, Role, RoleBinding, ServiceAccount } from 'keelson/kinds'
import { eventually, startCluster } from 'keelson/testing'
import { clock, LEASES, PATIENT, stage, STEADY } from './stage.ts'
import { Widget } from './widget.ts'

const versions = Array.from({ length: 300 }, (_, at) => `v${at + 1}`)
const manyVersions = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'things.many.example.com' },
  spec: {
    group: 'many.example.com',
    scope: 'Namespaced',
    names: { kind: 'Thing', plural: 'things' },
    versions: versions.map((name) => ({
      name,
      served: true,
      storage: name === 'v1',
      schema: { openAPIV3Schema: { type: 'object' } },
    })),
  },
}
const cluster = await startCluster({
  crds: [Widget, manyVersions],
  controllerManager: false,
  watchCache: false,
})
after(() => cluster.stop())
const { client } = cluster

const idle = (options = {}) => task('idle', { run() {}, ...options })
const RENEWALS = { ...LEASES, verb: 'update', status: 200 }
const errorsIn = (logs) => logs.filter(({ level }) => level >= 50).map(({ msg }) => msg)

async function keepsRenewing({ proxy, leads }) {
  const before = proxy.count(RENEWALS)
  await eventually(() => proxy.count(RENEWALS) >= before + 3)
  assert.ok(await leads())
}

async function grant(namespace, account, rules) {
  const metadata = { name: account, namespace }
  await client.create(Role, { metadata, rules })
  await client.create(RoleBinding, {
    metadata,
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: account },
    subjects: [{ kind: 'ServiceAccount', ...metadata }],
  })
}

describe('leader election', { concurrency: true }, () => {
  test('a standby is ready, keeps warm caches and only watches its one Lease', async (t) => {
    const { operator, create, namespace } = await stage(t, cluster)
    const runs = []
    const widgets = (by) => controller(Widget, { reconcile: () => runs.push(by) })
    await create('a')
    const leader = await operator([widgets('leader')], STEADY)
    await eventually(() => runs.length > 0)
    // None of these settings may reach the Lease's watch.
    const cache = [
      { kind: Widget, namespaces: [namespace] },
      { kind: Lease, labels: { no: 'match' } },
    ]
    const standby = await operator([widgets('standby'), idle({ reads: [Lease] })], STEADY, {
      namespaces: ['default'],
      cache,
    })
    await standby.operator.ready
    const own = { ...LEASES, namespace }
    await eventually(() => standby.proxy.count({ ...own, verb: 'watch', status: 200 }) > 0)
    await keepsRenewing(leader)

    assert.equal(await standby.readiness(), '200 ok')
    assert.equal(await standby.metric('leader_election_master_status'), 0)
    assert.equal(await standby.metric('keelson_cache_objects'), 1)
    assert.equal(
      standby.proxy.count({ ...own, verb: 'watch', query: { fieldSelector: 'metadata.name=widgets' } }),
      1,
    )
    assert.equal(standby.proxy.count(own), 2)
    assert.deepEqual(runs, ['leader'])
    await leader.operator.stop()
    await eventually(() => runs.includes('standby'))
  })

  for (const [cached, cache] of Object.entries({
    whole: [],
    narrowed: [{ kind: ConfigMap, labels: '!skipped' }],
  })) {
    test(`a new leader's first read has the old leader's last write, however late its watch is (${cached})`, async (t) => {
      const { operator, ref } = await stage(t, cluster)
      const leader = await operator([idle()], PATIENT)
      await eventually(leader.leads)
      const seen = []
      const run = async (ctx) => seen.push((await ctx.get(ConfigMap, ref('last')))?.data.by)
      const standby = await operator([idle({ reads: [ConfigMap], run })], PATIENT, { cache })
      await Promise.all([standby.operator.ready, standby.standsBy()])
      standby.proxy.delayResponse(
        { resource: 'configmaps', query: { sendInitialEvents: true } },
        { ms: 2500 },
      )
      await client.create(ConfigMap, { metadata: ref('last'), data: { by: 'leader' } })
      await leader.operator.stop()
      await eventually(() => seen.length > 0)
      assert.equal(seen[0], 'leader')
    })
  }

  test('no Lease is held while no controller needs a leader', async (t) => {
    const { operator, holder } = await stage(t, cluster)
    let runs = 0
    const replica = await operator([idle({ runOn: 'all', run: () => runs++ })], PATIENT)
    await eventually(() => runs === 1)
    assert.equal(replica.proxy.count(LEASES), 0)
    for (const expected of [2, 3]) {
      const added = replica.operator.add(task('later', { run: () => runs++ }))
      await eventually(() => runs === expected)
      assert.ok(await holder())
      await added.stop()
      await eventually(async () => (await holder()) === '')
    }
  })

  test('it is off outside a Pod', async (t) => {
    const { operator } = await stage(t, cluster)
    let runs = 0
    const { proxy } = await operator([idle({ run: () => runs++ })], {}, { leaderElection: undefined })
    await eventually(() => runs === 1)
    assert.equal(proxy.count(LEASES), 0)
  })

  test("it waits out client-go's Lease by its own clock, and writes the record that client-go reads", async (t) => {
    const { operator, ref } = await stage(t, cluster)
    // A holder whose clock is years behind is no less alive.
    const time = '2001-02-03T04:05:06.789012Z'
    const spec = {
      holderIdentity: 'go_1',
      leaseDurationSeconds: 3,
      acquireTime: time,
      renewTime: time,
      leaseTransitions: 4,
    }
    await client.create(Lease, { metadata: { ...ref('widgets'), labels: { kept: 'yes' } }, spec })
    const began = clock()
    const replica = await operator([idle()], { ...STEADY, leaseDuration: 60_500 })
    await eventually(replica.leads)
    assert.ok(clock() - began >= 3000)

    const taken = await client.get(Lease, ref('widgets'))
    assert.deepEqual(Object.keys(taken.spec), Object.keys(spec))
    assert.match(taken.spec.holderIdentity, /^.+_[-0-9a-f]{36}$/)
    assert.deepEqual([taken.spec.leaseDurationSeconds, taken.spec.leaseTransitions], [61, 5])
    assert.notEqual(taken.spec.acquireTime, time)
    await keepsRenewing(replica)
    const renewed = await client.get(Lease, ref('widgets'))
    assert.ok(renewed.spec.renewTime > taken.spec.renewTime)
    assert.deepEqual({ ...renewed.spec, renewTime: '' }, { ...taken.spec, renewTime: '' })

    await replica.operator.stop()
    const { metadata, spec: released } = await client.get(Lease, ref('widgets'))
    assert.deepEqual(
      [released.holderIdentity, released.leaseDurationSeconds, released.leaseTransitions],
      ['', 1, 5],
    )
    assert.deepEqual(metadata.labels, { kept: 'yes' })
  })

  test('it takes a Lease that client-go releases at once, and gives way when client-go takes it', async (t) => {
    const { operator, ref, holder } = await stage(t, cluster)
    const record = (holderIdentity, leaseDurationSeconds) => ({
      spec: { holderIdentity, leaseDurationSeconds, acquireTime: microTime(), renewTime: microTime() },
    })
    await client.create(Lease, { metadata: ref('widgets'), ...record('go_1', 600) })
    let signal
    const run = (ctx) => new Promise((resolve) => (signal = ctx.signal).addEventListener('abort', resolve))
    const replica = await operator([idle({ run })], STEADY)
    await replica.standsBy()
    await client.patch(Lease, ref('widgets'), record('', 1))
    await eventually(() => !!signal)
    await client.patch(Lease, ref('widgets'), record('go_2', 600))
    const error = await replica.failure
    assert.ok(error instanceof LeaseLostError)
    assert.match(error.message, /go_2 holds it now/)
    assert.equal(signal.reason, error)
    assert.equal(await holder(), 'go_2')
  })

  test('the leader stays through a lost answer, an edit of the Lease and its deletion', async (t) => {
    const { operator, ref, holder } = await stage(t, cluster)
    const leader = await operator([idle()], STEADY)
    await eventually(leader.leads)
    const [identity, standby] = [await holder(), await operator([idle()], STEADY)]
    await standby.standsBy()
    leader.proxy.dropResponse({ ...LEASES, verb: 'update' }, { times: 1 })
    await keepsRenewing(leader)
    await client.patch(Lease, ref('widgets'), { metadata: { labels: { edited: 'yes' } } })
    await keepsRenewing(leader)
    await client.delete(Lease, ref('widgets'))
    await keepsRenewing(leader)
    assert.equal(await holder(), identity)
    assert.equal(standby.proxy.count({ ...LEASES, method: ['PUT', 'POST'] }), 0)
  })

  test('a standby whose watch is silent does not depose a live leader', async (t) => {
    const { operator, ref, holder, proxied } = await stage(t, cluster)
    const spec = { holderIdentity: 'other', leaseDurationSeconds: 3 }
    await client.create(Lease, { metadata: ref('widgets'), spec })
    const renew = () => client.patch(Lease, ref('widgets'), { spec: { renewTime: microTime() } })
    const proxy = await proxied()
    proxy.delayResponse({ ...LEASES, verb: 'watch' }, { ms: Infinity })
    proxy.before({ ...LEASES, verb: 'update' }, renew)
    const standby = await operator([idle()], STEADY, { proxy })
    await eventually(
      () => proxy.count({ ...LEASES, status: 409 }) > 0 && proxy.count({ ...LEASES, verb: 'get' }) > 1,
    )
    assert.equal(await holder(), 'other')
    assert.equal(await standby.leads(), false)
  })

  test('a run that outlasts the shutdown keeps the Lease from being released', async (t) => {
    const { operator, holder } = await stage(t, cluster)
    const started = Promise.withResolvers()
    const run = () => new Promise(() => started.resolve())
    const replica = await operator([idle({ run })], PATIENT, { shutdownTimeout: 100 })
    await started.promise
    await assert.rejects(replica.operator.stop(), /have not returned/)
    assert.ok(await holder())
  })

  test('stopping does not wait for a Lease request that hangs', async (t) => {
    const { operator } = await stage(t, cluster)
    const replica = await operator([idle()], PATIENT)
    await eventually(replica.leads)
    const hanging = replica.proxy.hang(LEASES)
    await replica.operator.stop()
    assert.equal(hanging.hits, 1)
  })

  for (const runOn of ['leader', 'shards']) {
    test(`missing rights are logged once and fail readiness, and leaseRules is enough (${runOn})`, async (t) => {
      const { operator, namespace, proxied } = await stage(t, cluster)
      let runs = 0
      const controllers = [idle({ runOn, run: () => runs++ })]
      const restricted = async () => {
        const proxy = await proxied()
        const access = { kubeconfig: await proxy.kubeconfigFor({ name: 'robot', namespace }) }
        return operator(controllers, STEADY, { proxy, access })
      }
      const first = await restricted()
      await eventually(() => first.proxy.count({ ...LEASES, status: 403 }) >= 3)
      const { rules } = leaseRules({ name: 'widgets', controllers })
      const [logged, ...more] = errorsIn(first.logs)
      assert.ok(logged.includes(`namespace ${namespace} with the rules ${JSON.stringify(rules)}`), logged)
      assert.deepEqual(more, [])
      assert.equal(await first.readiness(), `503 ${logged}`)
      assert.equal(runs, 0)

      await grant(namespace, 'robot', rules)
      await eventually(async () => runs > 0 && (await first.readiness()) === '200 ok')
      const second = await restricted()
      await second.standsBy()
      await first.operator.stop()
      await eventually(() => runs > 1)
      await second.operator.stop()
      assert.equal(second.proxy.count({ status: 403 }), 0)
    })
  }

  test('a sharded controller that is added at run time names the rules that it lacks', async (t) => {
    const { operator, namespace, proxied } = await stage(t, cluster)
    await grant(namespace, 'robot', leaseRules({ name: 'widgets' }).rules)
    const proxy = await proxied()
    const access = { kubeconfig: await proxy.kubeconfigFor({ name: 'robot', namespace }) }
    const replica = await operator([], STEADY, { proxy, access })
    const added = idle({ runOn: 'shards' })
    replica.operator.add(added)
    const rules = JSON.stringify(leaseRules({ name: 'widgets', controllers: [added] }).rules)
    await eventually(() => errorsIn(replica.logs).some((it) => it.includes(rules)))
  })

  test('the Lease is kept when the token is rotated and the old one revoked', async (t) => {
    const { operator, namespace, proxied } = await stage(t, cluster)
    const folder = join(cluster.directory, namespace)
    mkdirSync(folder)
    const tokens = []
    const rotateTo = async (name) => {
      tokens.push(await cluster.tokenFor({ name, namespace }))
      writeFileSync(join(folder, name), tokens.at(-1))
      symlinkSync(name, join(folder, 'next'))
      renameSync(join(folder, 'next'), join(folder, 'token'))
    }
    await client.create(ClusterRoleBinding, {
      metadata: { name: namespace },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: ['old', 'new'].map((name) => ({ kind: 'ServiceAccount', name, namespace })),
    })
    await rotateTo('old')
    const proxy = await proxied()
    const access = { server: proxy.server, caFile: proxy.caFile, tokenFile: join(folder, 'token') }
    const replica = await operator([idle()], STEADY, { proxy, access })
    await eventually(replica.leads)
    await rotateTo('new')
    await client.delete(ServiceAccount, { name: 'old', namespace })
    // The server goes on accepting a token that it has seen for some seconds.
    await using revoked = await connect({ ...access, tokenFile: join(folder, 'old') })
    await eventually(() => assert.rejects(revoked.list(Lease, { namespace }), { code: 401 }), {
      interval: 250,
    })
    await keepsRenewing(replica)
    assert.ok(!tokens.some((token) => JSON.stringify(replica.logs).includes(token)))
    assert.deepEqual(errorsIn(replica.logs), [])
  })
})

// These load the process and the server, and a release of the Lease in a test above has only a few seconds.
describe('leader election under load', { concurrency: true }, () => {
  test('the Lease is kept by a leader whose queue is never empty and whose runs never wait', async (t) => {
    const { operator } = await stage(t, cluster)
    let runs = 0
    const replica = await operator([idle({ run: (ctx) => (runs++, ctx.requeueAfter(0)) })], STEADY)
    await eventually(() => runs > 100)
    await keepsRenewing(replica)
    await replica.operator.stop()
  })

  test('the Lease is kept under 300 watches and a full request pool, at 10 streams a connection', async (t) => {
    const { operator, proxied, ref } = await stage(t, cluster)
    const proxy = await proxied({ maxConcurrentStreams: 10 })
    const reads = versions.map((version) =>
      unstructured({ apiVersion: `many.example.com/${version}`, kind: 'Thing' }),
    )
    const replica = await operator([idle({ reads })], STEADY, { proxy })
    await replica.operator.ready
    await eventually(() => proxy.open({ verb: 'watch', resource: 'things' }) >= 300)
    await replica.operator.client.create(ConfigMap, { metadata: ref('written') })
    using _hanging = proxy.hang({ resource: 'configmaps' })
    for (let n = 0; n < 100; n++) replica.operator.client.get(ConfigMap, ref('written')).catch(() => {})
    await eventually(() => proxy.open({ resource: 'configmaps' }) === 80)
    await keepsRenewing(replica)
  })
})

test('a long Lease is released through a server that is slow to answer', async (t) => {
  const { operator, holder } = await stage(t, cluster)
  const replica = await operator([idle()], PATIENT)
  await eventually(replica.leads)
  replica.proxy.delay({ ...LEASES, verb: 'update' }, { ms: 1600 })
  await replica.operator.stop()
  assert.equal(await holder(), '')
})

test('leader election is on in a Pod', async (t) => {
  const { operator } = await stage(t, cluster)
  const { hostname, port } = new URL(cluster.server)
  t.mock.property(process, 'env', { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port })
  const replica = await operator([idle()], {}, { name: 'in-pod', leaderElection: undefined, http: false })
  await eventually(replica.leads)
  assert.equal((await client.get(Lease, 'in-pod')).spec.leaseDurationSeconds, 15)
})
