import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { controller, index, WireError } from 'keelson'
import { MAX_DEPTH, MAX_OBJECT_BYTES } from 'keelson/decoder'
import { ConfigMap, ServiceAccount } from 'keelson/kinds'
import { eventually } from 'keelson/testing'
import { map } from 'rxjs'
import { encodingTests } from './encoding.ts'
import { byKey, History } from './history.ts'
import { manyKindsTests } from './many-kinds.ts'
import { bothServers, names, record, resize, scene, sizer, times, Widget } from './scene.ts'
import { transportTests } from './transport.ts'

const servers = await bothServers({ crds: [Widget], apiServerFlags: ['--goaway-chance=0.02'] })
const WATCH = { verb: 'watch' }

/** Makes the watches miss what `during` does, and find that its history is gone. */
async function gap(proxy, during) {
  using _held = proxy.hang({ verb: ['list', 'watch'] })
  proxy.endWatches({}, { status: 410 })
  await during()
}

function watchTests(cluster, streams) {
  test('an outage and then watches that end at once cost few attempts, and leave one watch', async (t) => {
    const { admin, proxy, operate, watching } = await scene(t, cluster)
    await operate([sizer()])
    await watching('widgets')
    proxy.requests.length = 0
    const refused = proxy.refuse()
    await sleep(10_000)
    const ended = proxy.respond(WATCH, { status: 200, body: '' })
    refused.dispose()
    await sleep(10_000)
    ended.dispose()
    t.diagnostic(`${refused.hits} connections, then ${proxy.count()} requests`)
    assert.ok(
      refused.hits > 0 && refused.hits + proxy.count() <= 30,
      `${refused.hits} + ${proxy.count()} attempts`,
    )
    await resize(admin, 'a', 1)
    await watching('widgets')
  })

  test('watches that open and then fail at once are reported, and recover', async (t) => {
    const { admin, proxy, watches, watching, complaints } = await scene(t, cluster)
    const manager = watches()
    const held = [manager.acquire(ConfigMap), manager.acquire(ServiceAccount)]
    await Promise.all([watching('configmaps'), watching('serviceaccounts')])
    proxy.respond(
      { ...WATCH, resource: 'configmaps' },
      { status: 500, message: 'no storage', inStream: true },
    )
    proxy.respond({ ...WATCH, resource: 'serviceaccounts' }, { status: 200, body: '' })
    proxy.endWatches()
    await eventually(() => held.every(({ state }) => state.phase === 'reconnecting'))
    assert.match(complaints().sort().join('\n'), /ConfigMap.*no storage.*ServiceAccount.*ends as soon as/s)
    proxy.clear()
    await admin.create(ConfigMap, { metadata: { name: 'a' } })
    await eventually(() => held.every(({ state }) => state.phase === 'synced'))
    assert.ok(await held[0].get('a'))
  })

  test('after sockets stall, a new object is reconciled within 20 s', async (t) => {
    const { admin, proxy, operate } = await scene(t, cluster)
    await operate([sizer()])
    await resize(admin, 'before', 1)
    assert.ok(proxy.stall().hits >= 2)
    await resize(admin, 'after', 1, '20s')
  })

  test('a healthy server sees no reconnect or relist of a busy or an idle kind', async (t) => {
    const { admin, proxy, operate, watching, complaints } = await scene(t, cluster)
    await operate([sizer(undefined, { reads: [ConfigMap] })])
    await Promise.all([watching('widgets'), watching('configmaps')])
    await resize(admin, 'a', 1)
    const activity = () => [proxy.connectionAttempts, proxy.count({ verb: ['list', 'watch'] })]
    const before = activity()
    // Longer than any deadline for a ping or for a silent list.
    for (let size = 2, end = performance.now() + 17_000; performance.now() < end; await sleep(250))
      await resize(admin, 'a', size++)
    assert.deepEqual(activity(), before)
    assert.deepEqual(complaints(), [])
    assert.equal(proxy.count({ verb: 'list', resource: 'widgets' }), streams ? 0 : 1)
  })

  for (const inStream of [true, false]) {
    test(`a 410 ${inStream ? 'in the stream' : 'as the status'} gives one fresh list, and reaches no handler`, async (t) => {
      const { admin, proxy, watches, watching, lists, complaints } = await scene(t, cluster)
      await admin.create(Widget, { metadata: { name: 'a' } })
      const { told } = record(watches().acquire(Widget))
      await watching('widgets')
      await eventually(() => told().length === 1)
      proxy.requests.length = 0
      proxy.before(WATCH, () => admin.create(Widget, { metadata: { name: 'b' } }), { times: 1 })
      proxy.respond(WATCH, { status: 410, inStream, times: 1 })
      proxy.endWatches()
      await eventually(() => told().length > 1)
      await watching('widgets')
      assert.deepEqual(told(), ['added a', 'added b'])
      assert.equal(lists('widgets'), 1)
      const expired = proxy.requests[0].query.resourceVersion
      assert.equal(proxy.count({ query: { resourceVersion: expired } }), 1)
      assert.deepEqual(complaints(), [])
    })
  }

  test('children deleted during a gap are each told once, with their last state, and wake their owners', async (t) => {
    const { admin, proxy, operate, namespace } = await scene(t, cluster)
    const byHalf = index(ConfigMap, ({ data }) => [data.half])
    const doomed = Array.from({ length: 25 }, (_, at) => `p${at}`).sort()
    const seen = new Map()
    const operator = await operate([
      sizer(async ({ metadata: { name, uid } }, ctx) => {
        if (!seen.has(uid))
          await ctx.apply(ConfigMap, { metadata: { name }, data: { half: String(doomed.includes(name)) } })
        seen.set(uid, !!(await ctx.get(ConfigMap, name)))
      }),
    ])
    const watch = operator.watches.acquire(ConfigMap)
    const { events } = record(watch)
    await times(50, (at) => admin.create(Widget, { metadata: { name: `p${at}` } }))
    await eventually(() => events.length === 50 && seen.size === 50)
    const lastStates = await watch.list({ index: [byHalf, 'true'] })
    assert.deepEqual(names(lastStates), doomed)
    await gap(proxy, () => times(25, (at) => admin.delete(ConfigMap, doomed[at])))
    await eventually(() => [...seen.values()].filter((present) => !present).length === 25)
    assert.deepEqual(
      events.slice(50).map(({ type }) => type),
      Array(25).fill('deleted'),
    )
    assert.deepEqual(byKey(events.slice(50).map(({ object }) => object)), byKey(lastStates))
    const left = await admin.list(ConfigMap, { namespace })
    assert.deepEqual([await watch.list(), await watch.list({ index: [byHalf, 'false'] })], [left, left])
    assert.deepEqual(await watch.list({ index: [byHalf, 'true'] }), [])
  })

  test('a name made again, live or in a gap, is a delete and an add, and reconciles despite "changed"', async (t) => {
    const { admin, proxy, operate, watching } = await scene(t, cluster)
    const reconciled = []
    const operator = await operate([
      controller(Widget, {
        changed: (old, next) => old.metadata.generation !== next.metadata.generation,
        reconcile: ({ metadata }) => reconciled.push(metadata.uid),
      }),
    ])
    const { told } = record(operator.watches.acquire(Widget))
    await watching('widgets')
    const made = []
    const remake = async () => {
      await admin.delete(Widget, 'a')
      made.push((await admin.create(Widget, { metadata: { name: 'a' } })).metadata.uid)
    }
    for (const act of [remake, remake, () => gap(proxy, remake)]) {
      await act()
      await eventually(() => assert.deepEqual(reconciled, made))
    }
    assert.deepEqual(told(), ['added a', 'deleted a', 'added a', 'deleted a', 'added a'])
  })

  test('a list that expires on page two or breaks off starts again, and no part of it is shown', async (t) => {
    const { admin, proxy, watches, watching } = await scene(t, cluster)
    await times(10, async (lane) => {
      for (let at = 0; at < 51; at++) await admin.create(ConfigMap, { metadata: { name: `m${lane}-${at}` } })
    })
    const spoilNextList = () =>
      [
        proxy.cutAfter({ query: { sendInitialEvents: true } }, { bytes: 20_000, times: 1 }),
        proxy.respond({ query: { continue: true } }, { status: 410, times: 1 }),
      ][streams ? 0 : 1]
    const first = spoilNextList()
    const manager = watches()
    const watch = manager.acquire(ConfigMap)
    const sizes = []
    watch.state$.subscribe(({ phase }) => phase === 'synced' && sizes.push(manager.list()[0].objects))
    const { told } = record(watch)
    await eventually(() => sizes.length > 0)
    await watching('configmaps')
    const second = spoilNextList()
    await gap(proxy, () => admin.create(ConfigMap, { metadata: { name: 'z' } }))
    await eventually(() => told().length > 510)
    assert.deepEqual([first.hits, second.hits, sizes[0]], [1, 1, 510])
    assert.deepEqual(told().slice(510), ['added z'])
  })

  test('a subscriber that throws is reported, and the others and the watch go on', async (t) => {
    const { admin, watches, watching, logs, lists } = await scene(t, cluster)
    const watch = watches().acquire(Widget)
    const fail = (what) => () => {
      throw new Error(what)
    }
    watch.events$.subscribe(fail('sync'))
    watch.events$.subscribe(async () => fail('async')())
    watch.events$.pipe(map(fail('piped'))).subscribe()
    const { told } = record(watch)
    await watching('widgets')
    await watch.synced
    const before = lists('widgets')
    for (const name of ['a', 'b']) await admin.create(Widget, { metadata: { name } })
    await eventually(() => assert.deepEqual(told(), ['added a', 'added b']))
    const reported = logs.filter(({ msg }) => msg === 'A subscriber threw').map(({ err }) => err.message)
    assert.deepEqual(reported.sort(), ['async', 'async', 'piped', 'sync', 'sync'])
    assert.equal(lists('widgets'), before)
  })
}

function bulkTests(cluster, streams) {
  test('900 kB of multi-byte text, split at odd sizes and cut mid-line, is cached as written', async (t) => {
    const { admin, proxy, watches, watching } = await scene(t, cluster)
    const text = 'é日😀'.repeat(100_000)
    const listed = await admin.create(ConfigMap, { metadata: { name: 'listed' }, data: { text } })
    proxy.rechunk({ resource: 'configmaps' }, { sizes: [1, 2, 4099, 7, 16_411] })
    const watch = watches().acquire(ConfigMap)
    await watch.synced
    await watching('configmaps')
    const cut = proxy.cutAfter(WATCH, { bytes: (streams ? 900_000 : 0) + 450_001, times: 1 })
    const watched = await admin.create(ConfigMap, { metadata: { name: 'watched' }, data: { text } })
    await eventually(async () => !!(await watch.get('watched')))
    assert.deepEqual(await watch.list(), [listed, watched])
    assert.equal((await watch.get('watched')).data.text, text)
    assert.equal(cut.hits, 1)
  })

  test('an event past the size or depth limit is refused early, and the watch recovers', async (t) => {
    const { admin, proxy, watches, watching } = await scene(t, cluster)
    const watch = watches().acquire(ServiceAccount)
    const { told } = record(watch)
    const errors = []
    watch.state$.subscribe(({ error }) => error instanceof WireError && errors.push(error.message))
    const start = '{"type":"ADDED","object":{"metadata":{"name":"huge"},"data":'
    let sent = 0
    function* endless() {
      yield `${start}"`
      for (const chunk = Buffer.alloc(2 ** 16, 'x'); sent < 4 * MAX_OBJECT_BYTES; sent += chunk.length)
        yield chunk
    }
    const deep = `${start}${'['.repeat(MAX_DEPTH)}${']'.repeat(MAX_DEPTH)}}}\n`
    for (const [name, body] of Object.entries({ large: endless, deep })) {
      await watching('serviceaccounts')
      await watch.synced
      const refusals = errors.length
      proxy.respond(WATCH, { status: 200, body, times: 1 })
      proxy.endWatches()
      await eventually(() => errors.length > refusals)
      await admin.create(ServiceAccount, { metadata: { name } })
      await eventually(() => told().includes(`added ${name}`))
    }
    assert.match(errors.join(), /over 32 MiB.*over 20000 deep/)
    assert.ok(sent < 2 * MAX_OBJECT_BYTES, `${sent} bytes were read`)
    assert.deepEqual(told(), ['added large', 'added deep'])
  })
}

describe('faults between an operator and its API server', { concurrency: true }, () => {
  for (const [at, [mode, cluster]] of servers.entries()) {
    describe(mode, { concurrency: 6 }, () => {
      watchTests(cluster, at === 1)
      transportTests(cluster)
      encodingTests(cluster)
    })
  }
})

// These take thousands of turns of the event loop, so they do not share it with the tests above.
describe('many chunks', () => {
  for (const [at, [mode, cluster]] of servers.entries()) describe(mode, () => bulkTests(cluster, at === 1))
})

describe('faults of the control plane', { concurrency: true }, () => {
  for (const [mode, cluster] of servers) {
    test(`the cache converges after the API server is killed and after etcd is restored, ${mode}`, async (t) => {
      const { admin, operate, namespace } = await scene(t, cluster)
      const watch = (await operate([sizer()])).watches.acquire(Widget)
      const history = new History(watch)
      const converged = async (name) => {
        await eventually(() => resize(admin, name, 1), { timeout: '60s' })
        await eventually(async () => {
          const stored = await admin.list(Widget, { namespace })
          assert.deepEqual([await watch.list(), history.objects], [stored, byKey(stored)])
        })
        assert.deepEqual(history.illegal, [])
      }
      for (const name of ['changed', 'deleted']) await resize(admin, name, 1)
      const snapshot = await cluster.snapshot()
      await cluster.restartApiServer()
      await converged('forgotten')
      await admin.delete(Widget, 'deleted')
      await resize(admin, 'changed', 2)
      history.versionsMayFall = true
      await cluster.restore(snapshot)
      await converged('new')
      assert.deepEqual(
        (await watch.list()).map(({ metadata, spec }) => [metadata.name, spec.size]),
        [
          ['changed', 1],
          ['deleted', 1],
          ['new', 1],
        ],
      )
    })
  }
})

describe('a large cluster', { concurrency: true }, () => {
  for (const [mode, cluster] of servers) manyKindsTests(cluster, mode)
})
