import assert from 'node:assert/strict'
import { once } from 'node:events'
import { after, describe, test } from 'node:test'
import { controller, Pending, ReconcileTimeoutError, task, TerminalError, UsageError } from 'keelson'
import { ConfigMap, Deployment, EventsV1Event, ServiceAccount } from 'keelson/kinds'
import { eventually, startCluster } from 'keelson/testing'
import { Subject } from 'rxjs'
import { conditionOf, deployment, gate, isWrite, metric, Parent, rig } from './rig.ts'

const cluster = await startCluster({ crds: [Parent], controllerManager: false })
after(() => cluster.stop())

describe('when a key runs', { concurrency: 6 }, () => {
  test('changes during a run give exactly one more, and never a second at once', async (t) => {
    const r = await rig(t, cluster)
    const [held, seen] = [gate(), []]
    const operator = await r.operate(
      controller(Parent, { reconcile: ({ spec }) => (seen.push(spec.value), held.pass()) }),
    )
    await r.parent('a', { value: '0' })
    await held.reached
    for (const value of '123') await r.client.patch(Parent, 'a', { spec: { value } })
    await eventually(
      async () => (await metric(operator, 'keelson_watch_events_total', { type: 'modified' })) === 3,
    )
    assert.deepEqual(seen, ['0'])
    held.open()
    await operator.quiet()
    assert.deepEqual(seen, ['0', '3'])
  })

  test('a failure is retried with growing delays, logged, counted and recorded, though it writes its status', async (t) => {
    const r = await rig(t, cluster)
    const times = []
    const reconcile = (_, ctx) => {
      ctx.setStatus({ seen: `attempt ${times.push(performance.now())}` })
      if (times.length < 5) throw new Error('no luck')
    }
    const operator = await r.operate(
      controller(Parent, { reconcile, condition: 'Synced', backoff: { initial: '100ms' } }),
    )
    await r.parent('a')
    await r.until(Parent, 'a', (it) => conditionOf(it)?.status === 'True')
    await operator.quiet()
    assert.equal(times.length, 5)
    for (const failures of [1, 2, 3, 4])
      assert.ok(times[failures] - times[failures - 1] >= 85 * 2 ** (failures - 1))
    assert.equal(await metric(operator, 'controller_runtime_reconcile_errors_total'), 4)
    assert.equal(await metric(operator, 'workqueue_retries_total'), 4)
    const [line, ...repeats] = r.logs.filter(({ msg }) => msg === 'Reconcile failed: no luck')
    assert.deepEqual([line.name, line.controller, repeats], ['a', 'parent', []])
    assert.match(line.err.stack, /scheduling\.test\.ts/)
    const events = await r.client.list(EventsV1Event, { namespace: r.namespace })
    assert.deepEqual(
      events.map((it) => [it.type, it.reason, it.note, it.regarding.name, it.series.count]),
      [['Warning', 'ReconcileError', 'no luck', 'a', 2]],
    )
  })

  test('Pending waits for what was read, with no warning and no retry', async (t) => {
    const r = await rig(t, cluster)
    let runs = 0
    const reconcile = async (_, ctx) => {
      runs++
      if (!(await ctx.get(ConfigMap, 'needed'))) throw new Pending('waiting for it')
    }
    const operator = await r.operate(controller(Parent, { reconcile, condition: 'Synced' }))
    await r.parent('a')
    const waiting = conditionOf(await r.until(Parent, 'a', conditionOf))
    assert.deepEqual(
      [waiting.status, waiting.reason, waiting.message],
      ['False', 'Pending', 'waiting for it'],
    )
    await r.client.create(ConfigMap, { metadata: { name: 'another' } })
    await operator.quiet()
    assert.equal(runs, 1)
    await r.client.create(ConfigMap, { metadata: { name: 'needed' } })
    await r.until(Parent, 'a', (it) => conditionOf(it).status === 'True')
    assert.deepEqual(
      [runs, await r.names(EventsV1Event), await metric(operator, 'workqueue_retries_total')],
      [2, [], 0],
    )
  })

  test('TerminalError waits for the next change', async (t) => {
    const r = await rig(t, cluster)
    const reconcile = ({ spec }) => {
      if (spec.value === 'bad') throw new TerminalError('hopeless', { reason: 'BadValue' })
    }
    const operator = await r.operate(controller(Parent, { reconcile, condition: 'Synced' }))
    await r.parent('a', { value: 'bad' })
    await r.until(Parent, 'a', (it) => conditionOf(it)?.reason === 'BadValue')
    await operator.quiet()
    assert.equal(await metric(operator, 'controller_runtime_terminal_reconcile_errors_total'), 1)
    assert.equal(await metric(operator, 'workqueue_retries_total'), 0)
    await r.client.patch(Parent, 'a', { spec: { value: 'good' } })
    await r.until(Parent, 'a', (it) => conditionOf(it).status === 'True')
  })

  test('the earliest requeue wins, and one of a year does not fire at once', async (t) => {
    const r = await rig(t, cluster)
    let runs = 0
    const reconcile = (_, ctx) => {
      ctx.requeueAfter('8760h')
      if (++runs === 1) ctx.requeueAfter(new Date(Date.now() + 20))
      if (runs === 2) throw new Pending('soon', { retryAfter: '20ms' })
    }
    const operator = await r.operate(controller(Parent, { reconcile }))
    await r.parent('a')
    await eventually(() => runs === 3)
    await operator.quiet()
    assert.equal(runs, 3)
  })

  test("the echoes of a key's own writes do not wake it, whether they come before or after the response", async (t) => {
    for (const late of [{ verb: 'watch' }, isWrite]) {
      const r = await rig(t, cluster)
      let runs = 0
      const reconcile = async (_, ctx) => {
        await ctx.list(ConfigMap)
        await ctx.get(Parent, 'a')
        await ctx.apply(ConfigMap, { metadata: { name: 'child' }, data: { run: String(++runs) } })
        await ctx.create(ConfigMap, { metadata: { generateName: 'made-' } })
        ctx.setStatus({ seen: String(runs) })
      }
      r.proxy.delayResponse(late, { ms: 150 })
      const operator = await r.operate(
        controller(Parent, { reconcile, finalizer: { name: 'example.com/f', cleanup() {} } }),
      )
      await r.parent('a')
      await r.until(Parent, 'a', (it) => it.status)
      await operator.quiet()
      assert.equal(runs, 1)
      await r.touch('a')
      await r.until(Parent, 'a', (it) => it.status.seen === '2')
      await operator.quiet()
      assert.equal(runs, 2)
    }
  })

  test("another writer's change wakes the key even when a no-op apply answers with its version", async (t) => {
    const r = await rig(t, cluster)
    let runs = 0
    // The server stores the CPU as 1, so after a restart the apply is sent once and changes nothing.
    const reconcile = (_, ctx) => (runs++, ctx.apply(Deployment, deployment('1000m')))
    await r.parent('a')
    const first = await r.operate(controller(Parent, { reconcile }))
    await r.exists(Deployment, 'child')
    await first.quiet()
    await first.stop()
    runs = 0
    const meddling = r.proxy.before(
      { verb: 'patch', resource: 'deployments' },
      () => r.client.patch(Deployment, 'child', { metadata: { labels: { by: 'another' } } }),
      { times: 1 },
    )
    const second = await r.operate(controller(Parent, { reconcile }))
    await eventually(() => meddling.hits === 1 && runs === 2)
    await second.quiet()
    assert.equal(runs, 2)
  })

  test('changed filters updates, and never a deletion or a namesake', async (t) => {
    const r = await rig(t, cluster)
    const seen = []
    const operator = await r.operate(
      controller(Parent, {
        changed: (old, next) => old.spec.value !== next.spec.value,
        reconcile: ({ metadata, spec }) => seen.push(`${metadata.uid} ${spec.value}`),
        finalizer: { name: 'example.com/f', cleanup: () => seen.push('cleanup') },
      }),
    )
    const first = await r.parent('a')
    await operator.quiet()
    await r.touch('a')
    await operator.quiet()
    await r.client.patch(Parent, 'a', { spec: { value: 'x' } })
    await operator.quiet()
    await r.client.delete(Parent, 'a')
    await r.gone(Parent, 'a')
    const second = await r.parent('a', { value: 'x' })
    await operator.quiet()
    assert.deepEqual(seen, [
      `${first.metadata.uid} `,
      `${first.metadata.uid} x`,
      'cleanup',
      `${second.metadata.uid} x`,
    ])
  })

  test('a live change overtakes the initial list, in which namespaces take turns', async (t) => {
    const [r, other] = [await rig(t, cluster), await rig(t, cluster)]
    await Promise.all(Array.from({ length: 20 }, (_, at) => r.parent(`big-${at + 10}`)))
    await other.parent('small')
    const [held, order] = [gate(), []]
    const reconcile = ({ metadata }) => (order.push(metadata.name), held.pass())
    const operator = await r.operate(controller(Parent, { reconcile, concurrency: 1 }), {
      namespaces: [r.namespace, other.namespace],
    })
    await Promise.all([held.reached, operator.ready])
    await r.touch('big-29')
    await eventually(async () => (await metric(operator, 'workqueue_depth', { priority: '0' })) === 1)
    held.open()
    await operator.quiet()
    assert.deepEqual([order.length, order[1]], [21, 'big-29'])
    assert.ok(order.indexOf('small') <= 3)
  })

  test('a timeout aborts the signal, refuses writes and frees the worker, but not the key', async (t) => {
    const r = await rig(t, cluster)
    const [held, seen] = [gate(), []]
    const reconcile = async ({ metadata }, ctx) => {
      seen.push(metadata.name)
      if (seen.length > 1) return
      await once(ctx.signal, 'abort')
      await held.pass()
      seen.push(await ctx.apply(ConfigMap, { metadata: { name: 'late' } }).catch((error) => error))
    }
    const operator = await r.operate(controller(Parent, { reconcile, concurrency: 1, timeout: '1s' }))
    await r.parent('stuck')
    await held.reached
    await r.touch('stuck')
    await r.parent('other')
    await eventually(() => seen.includes('other'))
    held.open()
    await operator.quiet()
    assert.deepEqual(
      seen.map((it) => it.constructor === ReconcileTimeoutError || it),
      ['stuck', 'other', true, 'stuck'],
    )
    assert.deepEqual(
      [await r.names(ConfigMap), await metric(operator, 'controller_runtime_reconcile_timeouts_total')],
      [[], 1],
    )
    assert.match(
      (await r.client.list(EventsV1Event, { namespace: r.namespace }))[0].note,
      /timeout of 1000 ms/,
    )
  })

  test('a run is not over while a call of its is in flight, and its ctx is of no use afterwards', async (t) => {
    const r = await rig(t, cluster)
    let kept
    const hang = r.proxy.hang({ verb: 'patch', resource: 'configmaps' })
    const reconcile = (_, ctx) => void (kept = ctx).apply(ConfigMap, { metadata: { name: 'child' } })
    const operator = await r.operate(controller(Parent, { reconcile, owns: [ConfigMap] }))
    await r.parent('a')
    await eventually(() => hang.hits === 1)
    assert.equal(await metric(operator, 'controller_runtime_active_workers'), 1)
    hang[Symbol.dispose]()
    await operator.quiet()
    await assert.rejects(kept.get(ConfigMap, 'child'), /an await is missing/)
    await assert.rejects(kept.client.delete(ConfigMap, 'child'), UsageError)
  })

  test('a parent whose 100 children each change is not slowed', async (t) => {
    const r = await rig(t, cluster)
    const children = Array.from({ length: 100 }, (_, at) => `c${at}`)
    const reconcile = ({ spec }, ctx) =>
      Promise.all(spec.children.map((name) => ctx.apply(ConfigMap, { metadata: { name } })))
    const operator = await r.operate(controller(Parent, { reconcile }))
    await r.parent('a', { children })
    await eventually(async () => (await r.names(ConfigMap)).length === 100)
    for (const name of children) await r.touch(name, ConfigMap)
    await operator.quiet()
    assert.equal(await metric(operator, 'keelson_slowed_keys_total'), 0)
  })

  test('two controllers of one kind, and a third with the same names, each see their own final state', async (t) => {
    const r = await rig(t, cluster)
    let third
    const writes = (field) =>
      controller(Parent, {
        name: field,
        condition: field.toUpperCase(),
        reconcile: ({ spec }, ctx) => ctx.setStatus({ [field]: spec.value }),
      })
    const operator = await r.operate([
      writes('seen'),
      writes('other'),
      controller(ConfigMap, { reconcile: ({ data }) => (third = data.value) }),
    ])
    await r.parent('a')
    for (let edit = 1; edit <= 100; edit++) {
      await r.client.patch(Parent, 'a', { spec: { value: `p${edit}` } })
      await r.client.apply(ConfigMap, { metadata: { name: 'a' }, data: { value: `c${edit}` } })
    }
    const { status } = await r.until(
      Parent,
      'a',
      ({ status }) => status?.seen === 'p100' && status.other === 'p100' && third === 'c100',
    )
    assert.deepEqual(
      status.conditions.map((it) => `${it.type} ${it.status} ${it.observedGeneration}`).sort(),
      ['OTHER True 101', 'SEEN True 101'],
    )
    await operator.quiet()
  })

  test('triggers wake the object they name, and a bad one stops nothing', async (t) => {
    const r = await rig(t, cluster)
    const [triggers, seen] = [new Subject(), []]
    await Promise.all([r.parent('a'), r.parent('b')])
    const operator = await r.operate(
      controller(Parent, { triggers, reconcile: ({ metadata }) => seen.push(metadata.name) }),
    )
    await operator.quiet()
    seen.length = 0
    for (const ref of ['absent', null, { name: 'b', namespace: r.namespace }]) triggers.next(ref)
    await operator.quiet()
    assert.deepEqual(seen, ['b'])
    await operator.stop()
    assert.equal(triggers.observed, false)
  })

  test('a task runs at the start, once for a burst of changes, and prunes what it applied', async (t) => {
    const r = await rig(t, cluster)
    const [seen, triggers] = [[], new Subject()]
    const run = async (ctx) => {
      const names = (await ctx.list(ServiceAccount)).map(({ metadata }) => metadata.name)
      await ctx.apply(ConfigMap, { metadata: { name: `count-${names.length}` } })
      await ctx.prune()
      seen.push(names.join())
    }
    await r.operate(task('census', { run, debounce: '300ms', triggers }))
    await eventually(() => seen.length === 1)
    for (let burst = 0; burst < 5; burst++) triggers.next(burst)
    await eventually(() => seen.length === 2)
    await r.client.create(ServiceAccount, { metadata: { name: 'x' } })
    await eventually(() => seen.at(-1) === 'x')
    // The deletion that the prune made wakes it once more.
    assert.deepEqual([seen.slice(0, 3), await r.names(ConfigMap)], [['', '', 'x'], ['count-1']])
    assert.match(seen.slice(3).join(), /^x?$/)
  })

  test('a task with `every` keeps running, also after a terminal error', async (t) => {
    const r = await rig(t, cluster)
    let runs = 0
    const run = () => {
      if (++runs === 1) throw new TerminalError('once')
    }
    const operator = await r.operate(task('tick', { run, every: '20ms' }))
    await eventually(() => runs >= 3)
    assert.equal(
      await metric(operator, 'controller_runtime_terminal_reconcile_errors_total', { controller: 'tick' }),
      1,
    )
  })
})

// A fight needs several rounds a second, so it shares its event loop with no other test.
test('a fight over a child is slowed, visibly, and the last change arrives', async (t) => {
  const r = await rig(t, cluster)
  const reconcile = async (_, ctx) => {
    const { data } = await ctx.apply(ConfigMap, { metadata: { name: 'child' }, data: { ours: 'right' } })
    ctx.setStatus({ seen: data.theirs })
  }
  const operator = await r.operate(controller(Parent, { reconcile }))
  await r.parent('a')
  await r.exists(ConfigMap, 'child')
  const undo = () => r.client.patch(ConfigMap, 'child', { data: { ours: 'wrong' } })
  await eventually(async () => (await undo(), (await metric(operator, 'keelson_slowed_keys_total')) > 0), {
    interval: 0,
  })
  const [before, began] = [r.proxy.count(isWrite), performance.now()]
  await eventually(async () => (await undo(), performance.now() - began > 4000), { interval: 0 })
  assert.ok(r.proxy.count(isWrite) - before <= 3 + ((performance.now() - began) / 1000) * 4)
  await r.client.patch(ConfigMap, 'child', { data: { ours: 'wrong', theirs: 'last' } })
  await r.until(Parent, 'a', (it) => it.status?.seen === 'last')
  assert.equal((await r.client.get(ConfigMap, 'child')).data.ours, 'right')
  assert.equal(r.logs.filter(({ msg }) => /woken without pause by v1\/ConfigMap/.test(msg)).length, 1)
})
