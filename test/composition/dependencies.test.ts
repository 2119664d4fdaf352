import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import {
  controller,
  defineKind,
  GroupUnavailableError,
  index,
  TerminalError,
  UnknownKindError,
  unstructured,
} from 'keelson'
import {
  APIService,
  ConfigMap,
  CustomResourceDefinition,
  EventsV1Event,
  Role,
  RoleBinding,
  ServiceAccount,
} from 'keelson/kinds'
import { eventually, startCluster } from 'keelson/testing'
import { z } from 'zod'
import { conditionOf, metric, Parent, rig } from '../reconciler/rig.ts'
import { kindOf, looseCrd, serving } from './crds.ts'

const Shared = defineKind({
  apiVersion: 'test.keelson.dev/v1',
  kind: 'Shared',
  spec: z.object({ size: z.int() }),
})
const cluster = await startCluster({ crds: [Parent, Shared], controllerManager: false })
after(() => cluster.stop())

const isSynced = (object) => conditionOf(object)?.status === 'True'
/** The promised time to notice a change. It bounds only that: the requests that follow are the server's. */
const TEN_SECONDS = { timeout: 10_000 }
const watching = (operator, kind) =>
  operator.watches.list().some((it) => it.kind === kind && it.state.phase === 'synced')

describe('what a run touches', { concurrency: 4 }, () => {
  test('a change wakes exactly the keys whose name, selector, field or index value it matched or matches', async (t) => {
    const r = await rig(t, cluster)
    const byColor = index(ConfigMap, ({ data }) => [data?.color])
    const reads = {
      name: (ctx) => ctx.get(ConfigMap, 'x'),
      red: (ctx) => ctx.list(ConfigMap, { labels: { app: 'shared', color: 'red' } }),
      blue: (ctx) => ctx.list(ConfigMap, { labels: { app: 'shared', color: 'blue' } }),
      either: (ctx) => ctx.list(ConfigMap, { labels: 'color in (red,green)' }),
      indexed: (ctx) => ctx.list(ConfigMap, { index: [byColor, 'red'] }),
      field: (ctx) => ctx.list(ConfigMap, { fields: { 'metadata.name': 'y' } }),
      all: (ctx) => ctx.list(ConfigMap),
      none: () => {},
    }
    const woken = new Set()
    for (const name of Object.keys(reads)) await r.parent(name)
    const other = await rig(t, cluster)
    const reconcile = ({ metadata: { name } }, ctx) => (woken.add(name), reads[name](ctx))
    const operator = await r.operate(controller(Parent, { reconcile }), {
      namespaces: [r.namespace, other.namespace],
    })
    const wokenBy = async (change) => {
      await operator.quiet()
      woken.clear()
      await change()
      await operator.quiet()
      return [...woken].sort().join(' ')
    }
    const set = (client, name, color, data) => () =>
      client.apply(ConfigMap, { metadata: { name, labels: { app: 'shared', color } }, data })
    assert.equal(await wokenBy(set(r.client, 'x', 'red')), 'all either name red')
    assert.equal(await wokenBy(set(r.client, 'x', 'blue')), 'all blue either name red')
    assert.equal(await wokenBy(set(r.client, 'y', 'grey', { color: 'red' })), 'all field indexed')
    assert.equal(await wokenBy(set(r.client, 'y', 'grey', { color: 'blue' })), 'all field indexed')
    assert.equal(await wokenBy(() => r.client.delete(ConfigMap, 'x')), 'all blue name')
    assert.equal(await wokenBy(set(other.client, 'x', 'red', { color: 'red' })), '')
  })

  test('a successful run replaces the dependencies, a failed one adds to them, and they go with the object', async (t) => {
    const r = await rig(t, cluster)
    const reconcile = async ({ spec }, ctx) => {
      await ctx.get(
        spec.value === 'accounts' ? ServiceAccount : spec.value === 'roles' ? Role : ConfigMap,
        'x',
      )
      if (spec.value === 'accounts') throw new TerminalError('no')
    }
    const operator = await r.operate(controller(Parent, { reconcile }), { idleTimeout: 0 })
    const watched = (kinds) =>
      eventually(() =>
        assert.equal(
          operator.watches
            .list()
            .map(({ kind }) => kind)
            .join(),
          kinds,
        ),
      )
    await r.parent('a')
    await watched('Parent,ConfigMap')
    await r.client.patch(Parent, 'a', { spec: { value: 'accounts' } })
    await watched('Parent,ConfigMap,ServiceAccount')
    await operator.quiet()
    await watched('Parent,ConfigMap,ServiceAccount')
    await r.client.patch(Parent, 'a', { spec: { value: 'roles' } })
    await watched('Parent,Role')
    await r.client.delete(Parent, 'a')
    await watched('Parent')
    assert.equal(await metric(operator, 'keelson_watch_state', { kind: 'Role' }), 0)
  })

  test('a kind that is composed untyped and reconciled typed has one watch, for as long as anyone needs it', async (t) => {
    const r = await rig(t, cluster)
    const sizes = new Map()
    const watches = (count) =>
      eventually(async () => (await cluster.openWatches('shareds.test.keelson.dev')) === count)
    const reconcile = ({ metadata }, ctx) =>
      ctx.apply(unstructured(Shared), { metadata: { name: metadata.name }, spec: { size: 3 } })
    const operator = await r.operate(controller(Parent, { reconcile }), { idleTimeout: 0 })
    const typed = operator.add(
      controller(Shared, { reconcile: ({ metadata, spec }) => sizes.set(metadata.name, spec.size) }),
    )
    for (const name of ['a', 'b']) await r.parent(name)
    await eventually(() => assert.deepEqual(Object.fromEntries(sizes), { a: 3, b: 3 }))
    await watches(1)
    await r.client.delete(Parent, 'a')
    await typed.stop()
    await operator.quiet()
    assert.deepEqual(operator.watches.list().find(({ kind }) => kind === 'Shared').holders, { parent: 1 })
    assert.equal(
      r.proxy.count((it) => it.resource === 'shareds' && it.verb === 'watch' && !it.query.sendInitialEvents),
      1,
    )
    await r.client.delete(Parent, 'b')
    await watches(0)
    await r.parent('c')
    await watches(1)
    assert.equal(await metric(operator, 'controller_runtime_reconcile_errors_total'), 0)
    assert.doesNotMatch(await operator.registry.metrics(), /controller="shared"/)
  })

  test('a kind that is not installed is named in a Warning, works once it is, and outlasts a sibling version', async (t) => {
    const r = await rig(t, cluster)
    const crd = looseCrd('late.keelson.dev', 'Late', { versions: ['v1', 'v2'] })
    const reconcile = ({ spec }, ctx) => ctx.apply(kindOf(crd), { metadata: { name: 'child' }, spec })
    // Only a wake-up can help it in time.
    const operator = await r.operate(
      controller(Parent, { reconcile, condition: 'Synced', backoff: { initial: '1h', max: '1h' } }),
    )
    await r.parent('a')
    const event = await eventually(
      async () => (await r.client.list(EventsV1Event, { namespace: r.namespace }))[0] ?? null,
    )
    assert.match(`${event.type} ${event.note}`, /^Warning .*Late in late\.keelson\.dev\/v1.*CRD/)
    await cluster.install(crd)
    await eventually(() => watching(operator, 'Late'), TEN_SECONDS)
    await r.until(Parent, 'a', isSynced)
    await cluster.client.apply(CustomResourceDefinition, serving(crd, 'v1'), { force: true })
    await eventually(() => r.proxy.count({ resource: 'lates', verb: 'list' }) >= 2)
    await r.client.patch(kindOf(crd), 'child', { spec: { value: 'drift' } })
    await r.until(kindOf(crd), 'child', ({ spec }) => spec.value === '')
  })

  test('the watch of a deleted CRD is released at once, and asks no more', async (t) => {
    const r = await rig(t, cluster)
    const crd = looseCrd('doomed.keelson.dev', 'Doomed')
    await cluster.install(crd)
    const reconcile = ({ spec }, ctx) => spec.value || ctx.list(kindOf(crd))
    const operator = await r.operate(controller(Parent, { reconcile, condition: 'Synced' }))
    await r.parent('a')
    await r.until(Parent, 'a', isSynced)
    await cluster.client.delete(CustomResourceDefinition, crd.metadata.name)
    await eventually(() => operator.watches.list().at(-1).state.error instanceof UnknownKindError)
    await r.client.patch(Parent, 'a', { spec: { value: 'no more' } })
    await eventually(() => operator.watches.list().length === 1, TEN_SECONDS)
    await operator.quiet()
    const [requests, since] = [r.proxy.requests.length, performance.now()]
    // Longer than the longest wait between tries.
    await eventually(() => performance.now() - since > 4500 || r.proxy.requests.length > requests + 2)
    assert.equal(r.proxy.requests.slice(requests).filter(({ path }) => path.includes('doomed')).length, 0)
    assert.ok(r.proxy.requests.length <= requests + 2)
  })

  test('an APIService with nothing behind it fails only its own readers, and not as an unknown kind', async (t) => {
    const r = await rig(t, cluster)
    const spec = {
      group: 'broken.keelson.dev',
      version: 'v1',
      groupPriorityMinimum: 1,
      versionPriority: 1,
      insecureSkipTLSVerify: true,
      service: { namespace: r.namespace, name: 'none' },
    }
    await cluster.client.create(APIService, { metadata: { name: 'v1.broken.keelson.dev' }, spec })
    let error
    const Broken = unstructured({ apiVersion: 'broken.keelson.dev/v1', kind: 'Broken' })
    const reconcile = ({ metadata }, ctx) =>
      metadata.name === 'good'
        ? ctx.list(ConfigMap)
        : ctx.list(Broken).catch((it) => Promise.reject((error = it)))
    await r.operate(controller(Parent, { reconcile, condition: 'Synced' }))
    for (const name of ['bad', 'good']) await r.parent(name)
    await r.until(Parent, 'good', isSynced)
    await eventually(() => error instanceof GroupUnavailableError)
  })

  test('a forbidden kind holds no worker, names the missing rule, and recovers when it is granted', async (t) => {
    const r = await rig(t, cluster)
    const account = { name: 'operator', namespace: r.namespace }
    const kubeconfig = await r.proxy.kubeconfigFor(account)
    const grant = async (name, apiGroups, resources) => {
      await r.client.create(Role, {
        metadata: { name },
        rules: [{ apiGroups, resources, verbs: ['get', 'list', 'watch', 'create', 'patch'] }],
      })
      const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name }
      await r.client.create(RoleBinding, {
        metadata: { name },
        roleRef,
        subjects: [{ kind: 'ServiceAccount', ...account }],
      })
    }
    await grant('basics', ['', 'test.keelson.dev'], ['parents', 'parents/status', 'configmaps'])
    const bad = ['b1', 'b2', 'b3', 'b4', 'b5']
    for (const name of [...bad, 'good']) await r.parent(name)
    const reconcile = ({ metadata: { name } }, ctx) =>
      ctx.apply(name === 'good' ? ConfigMap : ServiceAccount, { metadata: { name } })
    const operator = await r.operate(
      controller(Parent, {
        reconcile,
        concurrency: 2,
        condition: 'Synced',
        backoff: { initial: '1h', max: '1h' },
      }),
      { kubeconfig },
    )
    await r.until(Parent, 'good', isSynced)
    for (const name of bad)
      assert.match(conditionOf(await r.until(Parent, name, conditionOf)).message, /watch.*serviceaccounts/)
    await grant('more', [''], ['serviceaccounts'])
    await eventually(() => watching(operator, 'ServiceAccount'), TEN_SECONDS)
    await Promise.all(bad.map((name) => r.until(Parent, name, isSynced)))
  })

  test('a controller added under the name of one that is stopping waits for it', async (t) => {
    const r = await rig(t, cluster)
    const [order, held] = [[], Promise.withResolvers()]
    const operator = await r.operate([])
    await r.parent('a')
    const first = operator.add(
      controller(Parent, {
        reconcile: async () => (order.push('first'), await held.promise, order.push('first ends')),
      }),
    )
    await eventually(() => order.length === 1)
    const second = controller(Parent, { reconcile: () => order.push('second') })
    assert.throws(() => operator.add(second), /Two controllers are named "parent"/)
    first[Symbol.dispose]()
    operator.add(second)
    await r.touch('a')
    await eventually(
      async () => (await metric(operator, 'keelson_watch_events_total', { type: 'modified' })) === 1,
    )
    held.resolve(undefined)
    await eventually(() => assert.deepEqual(order, ['first', 'first ends', 'second']))
  })
})
