import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { controller, start, unstructured } from 'keelson'
import { ConfigMap } from 'keelson/kinds'
import { eventually, startCluster } from 'keelson/testing'
import { Counter, Registry } from 'prom-client'
import { gate, metric, Parent, rig } from './reconciler/rig.ts'

const cluster = await startCluster({ crds: [Parent], controllerManager: false })
after(() => cluster.stop())

const http = { port: 0 }
const get = (operator, path) =>
  fetch(operator.url + path).then(async (it) => `${it.status} ${await it.text()}`)

describe('an operator', { concurrency: true }, () => {
  test('runs before its caches have synced, and is ready only after, whatever optional controllers do', async (t) => {
    const r = await rig(t, cluster)
    const slow = r.proxy.hang({ resource: 'configmaps' })
    const absent = controller(unstructured({ apiVersion: 'no.such/v1', kind: 'Thing' }), {
      optional: true,
      reconcile() {},
    })
    const operator = await r.operate([controller(Parent, { reads: [ConfigMap], reconcile() {} }), absent], {
      http,
    })
    assert.match(operator.url, /^http:\/\/127\.0\.0\.1:/)
    await eventually(async () =>
      assert.equal(
        await get(operator, '/readyz'),
        '503 controller parent: v1/ConfigMap has not synced yet\n',
      ),
    )
    assert.equal(await get(operator, '/healthz'), '200 ok\n')
    slow[Symbol.dispose]()
    await operator.ready
    assert.deepEqual(
      [await get(operator, '/readyz?verbose'), await get(operator, '/readyz/controllers')],
      ['200 ok\n', '200 ok\n'],
    )
    await assert.rejects(
      r.operate([], { http: { port: Number(new URL(operator.url).port) } }),
      /Cannot listen on port.*"http"/,
    )
  })

  test("has controller-runtime's metrics, on a registry that it shares with the user and another operator", async (t) => {
    const r = await rig(t, cluster)
    const registry = new Registry()
    new Counter({ name: 'own_total', help: 'Own.', registers: [registry] }).inc()
    await r.parent('a')
    const parents = controller(Parent, { reconcile() {} })
    const [first, second] = [
      await r.operate(parents, { registry, http }),
      await r.operate(parents, { registry, name: 'second' }),
    ]
    await eventually(async () => (await metric(first, 'controller_runtime_reconcile_total')) === 2)
    const text = await get(first, '/metrics')
    for (const line of [
      'own_total 1',
      'controller_runtime_reconcile_total{controller="parent",result="success"} 2',
      'controller_runtime_reconcile_total{controller="parent",result="requeue_after"} 0',
      'controller_runtime_reconcile_errors_total{controller="parent"} 0',
      'controller_runtime_terminal_reconcile_errors_total{controller="parent"} 0',
      'controller_runtime_reconcile_timeouts_total{controller="parent"} 0',
      'controller_runtime_reconcile_time_seconds_bucket{controller="parent",le="60"} 2',
      'controller_runtime_max_concurrent_reconciles{controller="parent"} 32',
      'controller_runtime_active_workers{controller="parent"} 0',
      'workqueue_depth{controller="parent",name="parent",priority="-100"} 0',
      'workqueue_adds_total{controller="parent",name="parent"} 2',
      'workqueue_retries_total{controller="parent",name="parent"} 0',
      'workqueue_queue_duration_seconds_bucket{controller="parent",name="parent",le="1000"} 2',
      'workqueue_work_duration_seconds_count{controller="parent",name="parent"} 2',
      'workqueue_unfinished_work_seconds{controller="parent",name="parent"} 0',
      'workqueue_longest_running_processor_seconds{controller="parent",name="parent"} 0',
    ]) {
      assert.ok(text.includes(`\n${line}\n`), line)
    }
    assert.match(text, /^rest_client_requests_total\{(?=.*code="200")(?=.*method="GET")(?=.*host="127)/m)
    await second.stop()
    assert.equal(await metric(first, 'controller_runtime_max_concurrent_reconciles'), 16)
  })

  test('stopping aborts ctx.signal, lets the run finish its writes, and starts no other', async (t) => {
    const r = await rig(t, cluster)
    const [held, stop, aborted] = [gate(), new AbortController(), []]
    const reconcile = async ({ metadata: { name } }, ctx) => {
      await held.pass()
      aborted.push(ctx.signal.aborted)
      await ctx.apply(ConfigMap, { metadata: { name } })
      ctx.setStatus({ seen: 'done' })
    }
    for (const name of ['a', 'b']) await r.parent(name)
    const operator = await r.operate(controller(Parent, { reconcile, owns: [ConfigMap], concurrency: 1 }), {
      signal: stop.signal,
      http,
    })
    await Promise.all([held.reached, operator.ready])
    stop.abort()
    assert.equal(await get(operator, '/readyz'), '503 stopping\n')
    held.open()
    await operator.done
    assert.deepEqual(
      [aborted, await r.names(ConfigMap), (await r.client.get(Parent, 'a')).status.seen],
      [[true], ['a'], 'done'],
    )
    assert.deepEqual(operator.watches.list(), [])
    assert.ok(await operator.client.get(Parent, 'b'), 'a client that was given stays open')
  })

  test('stopping limits each call of a client that the run has kept, and not the client', async (t) => {
    const r = await rig(t, cluster)
    const [held, ended] = [gate(), []]
    const reconcile = async (_, { client }) => {
      const view = client.scoped({ signal: new AbortController().signal })
      await held.pass()
      await client.get(ConfigMap, 'stuck').catch(({ message }) => ended.push(message))
      await client.create(ConfigMap, { metadata: { name: 'a' } })
      await view.create(ConfigMap, { metadata: { name: 'b' } })
    }
    r.proxy.hang({ verb: 'get', resource: 'configmaps' })
    await r.parent('a')
    const operator = await r.operate(controller(Parent, { reconcile }))
    await held.reached
    const stopped = operator.stop()
    held.open()
    await stopped
    assert.deepEqual([ended, await r.names(ConfigMap)], [['The controller is stopping'], ['a', 'b']])
  })

  test('that is stopped before it is ready says why it was not', async () => {
    const Thing = unstructured({ apiVersion: 'no.such/v1', kind: 'Thing' })
    const operator = await start({
      name: 'x',
      client: cluster.client,
      http: false,
      logger: false,
      controllers: [controller(Thing, { reconcile() {} })],
    })
    await eventually(() => operator.watches.list()[0].state.phase === 'unavailable')
    await operator.stop()
    await assert.rejects(operator.ready, /stopped before it was ready.*does not serve Thing/)
  })
})
