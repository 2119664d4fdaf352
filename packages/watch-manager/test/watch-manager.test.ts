import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import * as fc from 'fast-check'
import { crdOf, defineKind, index, unstructured, UsageError, WatchManager } from 'keelson'
import { WireObject } from 'keelson/decoder'
import { ConfigMap, Deployment, Event, Job, Pod, Secret } from 'keelson/kinds'
import { eventually, startCluster } from 'keelson/testing'
import { filter, firstValueFrom, map, switchMap, take, toArray } from 'rxjs'
import { z } from 'zod'
import { names, record, scene, times, Widget } from '../../../test/faults/scene.ts'
import { LABEL_SETS, labelSelector } from '../../decoder/test/selectors.ts'
import { byColor, holdEvents, named, narrowingTests } from './narrowing.ts'

const sized = (kind, apiVersion = 'watch.example.com/v1') =>
  defineKind({ apiVersion, kind, spec: z.object({ size: z.int().default(1) }) })
const [TypedFirst, TypedLast, Counted, Gear] = ['TypedFirst', 'TypedLast', 'Counted', 'Gear'].map((it) =>
  sized(it),
)
const GearV2 = sized('Gear', 'watch.example.com/v2')
const gears = structuredClone(crdOf(Gear))
gears.spec.versions.push({ ...gears.spec.versions[0], name: 'v2', storage: false })

const cluster = await startCluster({
  controllerManager: false,
  crds: [Widget, TypedFirst, TypedLast, Counted, gears],
})
after(() => cluster.stop())
const openWatches = (kind) => cluster.openWatches(crdOf(kind).metadata.name)

describe('the watch manager', { concurrency: 6 }, () => {
  for (const [Stored, order] of [
    [TypedFirst, 'first'],
    [TypedLast, 'last'],
  ]) {
    test(`a typed and an unstructured user share one watch, with the typed one ${order}`, async (t) => {
      const { admin, watches } = await scene(t, cluster)
      await admin.create(Stored, named('a', { spec: {} }))
      const Typed = defineKind({
        apiVersion: Stored.apiVersion,
        kind: Stored.kind,
        spec: z.object({ tier: z.string().default('free') }),
      })
      const manager = watches()
      const held = new Map()
      for (const kind of order === 'first' ? [Typed, unstructured(Typed)] : [unstructured(Typed), Typed]) {
        held.set(kind === Typed, manager.acquire(kind))
        await held.get(kind === Typed).get('a')
      }
      const seen = [true, false].map((typed) => record(held.get(typed)))
      await admin.patch(Stored, 'a', { spec: { size: 2 } })
      await eventually(() => seen.every(({ events }) => events.at(-1)?.object.spec.size === 2))
      assert.deepEqual(
        seen.map(({ events }) => events.at(-1).object.spec),
        [{ size: 2, tier: 'free' }, { size: 2 }],
      )
      assert.deepEqual((await held.get(true).get('a')).spec, { size: 2, tier: 'free' })
      assert.deepEqual((await held.get(false).get('a')).spec, { size: 2 })
      assert.equal(await openWatches(Stored), 1)
    })
  }

  test('a kind that can be listed but not watched is refused, and never read stale', async (t) => {
    const { watches, proxy } = await scene(t, cluster)
    const manager = watches()
    const listOnly = manager.acquire(unstructured({ apiVersion: 'v1', kind: 'ComponentStatus' }))
    const refusal = { name: 'UsageError', message: /cannot watch ComponentStatus.*ctx\.client/ }
    await assert.rejects(listOnly.list(), refusal)
    await assert.rejects(listOnly.get('etcd-0'), refusal)
    assert.equal(proxy.count({ resource: 'componentstatuses' }), 0)

    // An aggregated API may advertise a verb that it lacks.
    const fault = proxy.respond({ verb: 'watch' }, { status: 405 })
    const advertised = manager.acquire(ConfigMap)
    await eventually(() => assert.rejects(advertised.list(), { code: 405 }))
    fault.dispose()
    await eventually(async () => assert.deepEqual(await advertised.list(), []))
  })

  test('a watch lasts while anyone holds it, closes idleTimeout after the last, and reopens', async (t) => {
    const { admin, watches, watching, proxy, registry } = await scene(t, cluster)
    const manager = watches({ idleTimeout: '300ms' })
    const [first, second] = [manager.acquire(Counted), manager.acquire(Counted)]
    await watching('counteds')
    const requests = proxy.count({ resource: 'counteds' })
    first[Symbol.dispose]()
    first[Symbol.dispose]()
    assert.deepEqual(manager.list()[0].holders, { 'acquire()': 1 })
    await assert.rejects(first.get('a'), /has been disposed/)
    second[Symbol.dispose]()
    const third = manager.acquire(Counted)
    // A watch released later than that closes later, so the first timer is known to have passed.
    manager.acquire(ConfigMap)[Symbol.dispose]()
    await eventually(() => manager.list().length === 1)
    await admin.create(Counted, named('a'))
    await eventually(async () => !!(await third.get('a')))
    assert.equal(proxy.count({ resource: 'counteds' }), requests)
    third[Symbol.dispose]()
    await eventually(async () => (await openWatches(Counted)) === 0)
    assert.deepEqual(manager.list(), [])
    assert.doesNotMatch(await registry.metrics(), /Counted/)
    assert.ok(await manager.acquire(Counted).get('a'))
  })

  test('a version is validated once, however many read it and compare it with the next', async (t) => {
    const { admin, watches } = await scene(t, cluster)
    const validated = []
    const spec = z.object({ size: z.int().refine((size) => validated.push(size)) })
    using watch = watches().acquire(defineKind({ apiVersion: Widget.apiVersion, kind: 'Widget', spec }))
    await watch.synced
    const [first, second] = [record(watch), record(watch)]
    for (const size of [1, 2, 3]) await admin.apply(Widget, named('a', { spec: { size } }))
    await eventually(() => first.events.length === 3 && second.events.length === 3)
    assert.equal(await watch.get('a'), (await watch.list())[0])
    assert.deepEqual(validated, [1, 2, 3])
  })

  narrowingTests(cluster)

  test('an index follows changes, and one that throws spoils only that object', async (t) => {
    const { admin, watches, complaints, namespace } = await scene(t, cluster)
    const watch = watches().acquire(Widget)
    const byInitial = index(Widget, ({ spec }) => [spec.color[0]])
    const filed = async (value) => names(await watch.list({ index: [byInitial, value] })).join()
    await admin.create(Widget, named('plain', { spec: {} }))
    for (const name of ['a', 'b', 'c']) await admin.create(Widget, named(name, { spec: { color: 'red' } }))
    await eventually(async () => (await filed('r')) === 'a,b,c')
    await admin.patch(Widget, 'a', { spec: { color: 'green' } })
    await admin.delete(Widget, 'b')
    await eventually(async () => (await filed('r')) === 'c')
    assert.equal(await filed('g'), 'a')
    assert.deepEqual(complaints(), [`An index threw on ${namespace}/plain`])
    await assert.rejects(async () => {
      for (let runs = 0; runs < 100; runs++) await watch.list({ index: [index(Widget, () => []), ''] })
    }, /call index\(\) once/)
  })

  test('the cache and the server select the same objects', async (t) => {
    const { admin, watches, namespace } = await scene(t, cluster)
    const colors = [undefined, '', 'red', 'a,b', 'a=b', 'a\\b', ' a', 'a!', '0', 'false']
    await times(LABEL_SETS.length, (at) =>
      admin.create(Widget, named(`w${at}`, { spec: { color: colors[at % colors.length] } }, LABEL_SETS[at])),
    )
    const watch = watches().acquire(Widget)
    const agree = async (selector) =>
      assert.deepEqual(
        names(await watch.list(selector)),
        names(await admin.list(Widget, { namespace, ...selector })),
      )
    await fc.assert(
      fc.asyncProperty(labelSelector, (labels) => agree({ labels })),
      { seed: 1, numRuns: 80 },
    )
    for (const labels of ['a in ()', 'a notin ( x , notin ),!in', ' a == x ', 'a!=']) await agree({ labels })
    for (const color of colors.slice(1)) await agree({ fields: { 'spec.color': color } })
    for (const fields of ['spec.color!=', 'spec.color!=red,metadata.name!=w0', 'metadata.name==w3'])
      await agree({ fields })
  })

  test("the cache knows the server's field selectors that are no path", async (t) => {
    const { admin, watches, namespace } = await scene(t, cluster)
    const spec = { containers: [{ name: 'c', image: 'i' }], restartPolicy: 'Never', nodeName: 'n1' }
    await admin.create(Event, named('a', { involvedObject: { namespace }, source: { component: 'me' } }))
    await admin.create(Event, named('b', { involvedObject: { namespace }, reportingComponent: 'me' }))
    await admin.create(Pod, named('a', { spec }))
    await admin.create(Job, named('a', { spec: { template: { spec } } }))
    await admin.patch(Job, 'a', { status: { succeeded: 1 } }, { subresource: 'status' })
    const manager = watches()
    for (const [kind, fields] of [
      [Event, 'source=me'],
      [Pod, 'spec.host=n1'],
      [Job, 'status.successful=1'],
    ]) {
      const live = names(await admin.list(kind, { namespace, fields }))
      assert.ok(live.length > 0)
      assert.deepEqual(names(await manager.acquire(kind).list({ fields })), live)
    }
  })

  test("a fetched body's view is cached, and that of a write's answer is not kept", async (t) => {
    const { admin, watches } = await scene(t, cluster)
    const secret = await admin.create(Secret, named('a'))
    const manager = watches()
    const watch = manager.acquire(Secret)
    assert.equal(await watch.get('a'), await watch.get('a'))
    const { cache } = manager.shared(Secret)
    const answer = cache.asStored(WireObject.whole(Buffer.from(JSON.stringify(secret))))
    assert.notEqual(cache.views.raw(answer), cache.views.raw(answer))
  })

  test('gets, lists and indexes show our writes while the watch is silent, and events tell each once', async (t) => {
    const { client, watches, proxy, watching } = await scene(t, cluster)
    const watch = watches().acquire(Widget)
    const { told } = record(watch)
    const shows = async (written, color) => {
      assert.deepEqual(await watch.get('a'), written)
      for (const options of [{}, { index: [byColor, color] }])
        assert.deepEqual(await watch.list(options), written ? [written] : [])
    }
    await watching('widgets')
    const held = holdEvents(proxy)
    await shows(await client.create(Widget, named('a', { spec: { color: 'red' } })), 'red')
    await shows(await client.patch(Widget, 'a', { spec: { color: 'blue' } }), 'blue')
    await shows(await client.patch(Widget, 'a', { status: { size: 1 } }, { subresource: 'status' }), 'blue')
    await client.delete(Widget, 'a')
    await shows(undefined, 'blue')
    await shows(
      await client.create(Widget, {
        metadata: { name: 'a', finalizers: ['example.com/f'] },
        spec: { color: 'red' },
      }),
      'red',
    )
    await client.delete(Widget, 'a')
    assert.ok((await watch.get('a')).metadata.deletionTimestamp)
    await client.patch(Widget, 'a', { metadata: { finalizers: null } })
    await shows(undefined, 'red')
    assert.deepEqual(told(), [])
    held.dispose()
    const history = ['added', 'modified', 'modified', 'deleted', 'added', 'modified', 'deleted']
    await eventually(() =>
      assert.deepEqual(
        told(),
        history.map((type) => `${type} a`),
      ),
    )
  })

  test('a write through scale or another API version is read back too', async (t) => {
    const { admin, client, watches, proxy, watching } = await scene(t, cluster)
    const labels = { app: 'a' }
    const template = { metadata: { labels }, spec: { containers: [{ name: 'a', image: 'a' }] } }
    await admin.create(Deployment, named('a', { spec: { selector: { matchLabels: labels }, template } }))
    const manager = watches()
    const [deployments, watch] = [manager.acquire(Deployment), manager.acquire(Gear)]
    await Promise.all([watching('deployments'), watching('gears')])
    holdEvents(proxy)
    await client.patch(Deployment, 'a', { spec: { replicas: 4 } }, { subresource: 'scale' })
    assert.equal((await deployments.get('a')).spec.replicas, 4)
    await client.create(GearV2, named('a', { spec: { size: 2 } }))
    assert.deepEqual(
      (await watch.list()).map(({ apiVersion, spec }) => [apiVersion, spec.size]),
      [[Gear.apiVersion, 2]],
    )
    await client.delete(GearV2, 'a')
    assert.equal(await watch.get('a'), undefined)

    proxy.hang({ verb: 'get', resource: 'gears' })
    await client.create(GearV2, named('b'))
    for (const read of [(options) => watch.get('b', options), (options) => watch.list(options)]) {
      const outcome = read({ signal: AbortSignal.timeout(50) }).catch(({ name }) => name)
      assert.equal(await eventually(() => outcome, { timeout: '10s' }), 'TimeoutError')
    }
  })

  test('a late response revives nothing, and deleting a namesake hides the object before it', async (t) => {
    const { admin, client, watches, proxy, watching } = await scene(t, cluster)
    await admin.create(Widget, named('b'))
    const watch = watches().acquire(Widget)
    const { told } = record(watch)
    await watching('widgets')
    proxy.after({ verb: 'create' }, async () => {
      await admin.delete(Widget, 'a')
      await eventually(() => told().includes('deleted a'))
    })
    await client.create(Widget, named('a'))
    assert.equal(await watch.get('a'), undefined)

    holdEvents(proxy)
    await admin.delete(Widget, 'b')
    await admin.create(Widget, named('b'))
    await client.delete(Widget, 'b')
    assert.equal(await watch.get('b'), undefined)
  })

  test('subscribing from inside an event or a change of state tells each object once', async (t) => {
    const { admin, watches } = await scene(t, cluster)
    await admin.create(Widget, named('a'))
    const watch = watches().acquire(Widget)
    const once = (trigger) =>
      firstValueFrom(
        trigger.pipe(
          take(1),
          switchMap(() => watch.events$),
          map(({ object }) => object),
          take(3),
          toArray(),
        ),
      )
    const onSync = once(watch.state$.pipe(filter(({ phase }) => phase === 'synced')))
    const onEvent = once(watch.events$.pipe(filter(({ object }) => object.metadata.name === 'b')))
    await watch.synced
    for (const name of ['b', 'c']) await admin.create(Widget, named(name))
    assert.deepEqual(names(await onSync), ['a', 'b', 'c'])
    assert.deepEqual(names(await onEvent), ['a', 'b', 'c'])
  })

  test('state$ tells of an outage, in which reads give what was last seen, and both streams end on closing', async (t) => {
    const { admin, watches, proxy, watching } = await scene(t, cluster)
    await admin.create(Widget, named('a'))
    const manager = watches()
    const watch = manager.acquire(Widget)
    const [states, events] = [watch.state$, watch.events$].map((stream) =>
      firstValueFrom(stream.pipe(toArray())),
    )
    await watching('widgets')
    const outage = proxy.refuse()
    await eventually(() => watch.state.phase === 'reconnecting')
    assert.ok(await watch.get('a'))
    outage.dispose()
    await eventually(() => watch.state.phase === 'synced')
    manager.close()
    const phases = (await states).map(({ phase }) => phase)
    assert.match(phases.join(), /^syncing,synced,(reconnecting,)+synced,closed$/)
    assert.equal((await events).length, 1)
    await assert.rejects(watch.get('a'), /has been closed/)
  })

  test('an unforeseen error while an event is taken is logged, and the watch lists again', async (t) => {
    const { admin, watches, watching, lists, complaints } = await scene(t, cluster)
    const manager = watches()
    const watch = manager.acquire(Widget)
    await watching('widgets')
    const before = lists('widgets')
    manager.shared(Widget).listen({ changed: () => assert.fail('unforeseen') })
    await admin.create(Widget, named('a'))
    await eventually(() => lists('widgets') > before && watch.state.phase === 'synced')
    assert.match(complaints().join(), /unforeseen/)
    assert.ok(await watch.get('a'))
  })

  test('a bad option or argument is refused, naming it', async (t) => {
    const { client, watches } = await scene(t, cluster)
    const refusal = (pattern) => (error) => error instanceof UsageError && pattern.test(error.message)
    for (const [options, pattern] of [
      [{ idleTimout: 1 }, /idleTimout/],
      [{ idleTimeout: '1 day' }, /idleTimeout/],
      [{ namespaces: [] }, /namespaces/],
      [{ namespaces: 'shop' }, /namespaces/],
      [{ namespaces: ['../secrets'] }, /not a namespace's name/],
      [{ cache: { kind: Widget } }, /must be a list/],
      [{ cache: [{ kind: 'Widget' }] }, /must be a kind/],
      [{ cache: [{ kind: Widget, label: {} }] }, /"label"/],
      [{ cache: [{ kind: Widget, labels: 'a b' }] }, /label selector/],
      [{ cache: [{ kind: Widget, bodies: 'lazy' }] }, /bodies/],
      [{ cache: [{ kind: Widget, transform: 'spec' }] }, /transform/],
      [{ cache: [{ kind: Widget }, { kind: unstructured(Widget) }] }, /two settings/],
    ]) {
      assert.throws(() => watches(options), refusal(pattern), String(pattern))
    }
    assert.throws(() => new WatchManager(Promise.resolve(client)), refusal(/await connect/))
    assert.throws(() => watches().acquire('Widget'), refusal(/must be a kind/))
    const watch = watches().acquire(Widget)
    await assert.rejects(watch.get('shop/a'), refusal(/a ref is/))
    await assert.rejects(watch.get({ name: 'a', namespace: '*' }), refusal(/one namespace/))
    await assert.rejects(watch.get('a', { namespace: 'shop' }), refusal(/"namespace"/))
    await assert.rejects(watch.list({ label: {} }), refusal(/"label"/))
    await assert.rejects(watch.list({ index: [index(ConfigMap, () => []), 'a'] }), refusal(/"index"/))
    const unsupported = watches({ cache: [{ kind: Widget, fields: 'spec.size=1' }] }).acquire(Widget)
    await assert.rejects(unsupported.synced, /field label not supported: spec.size/)
  })
})
