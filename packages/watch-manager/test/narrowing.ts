import assert from 'node:assert/strict'
import { test } from 'node:test'
import { cached, index, NotCachedError, onDemand, unstructured } from 'keelson'
import { ConfigMap, Namespace, Secret } from 'keelson/kinds'
import { eventually } from 'keelson/testing'
import { firstValueFrom } from 'rxjs'
import { names, record, scene, times, Widget } from '../../../test/faults/scene.ts'

export const named = (name, fields = {}, labels?) => ({ metadata: { name, labels }, ...fields })
export const byColor = index(Widget, ({ spec }) => [spec.color])
export const holdEvents = (proxy) => proxy.delayResponse({ verb: 'watch' }, { ms: Infinity })

export function narrowingTests(cluster) {
  test('namespaces narrow a cache, and a read outside them names the setting', async (t) => {
    const [here, there, elsewhere] = await times(3, () => scene(t, cluster))
    for (const { admin } of [here, there, elsewhere]) await admin.create(ConfigMap, named('a'))
    const namespaces = [here.namespace, there.namespace]
    const manager = here.watches({ namespaces, cache: [{ kind: Widget, namespaces: [elsewhere.namespace] }] })
    const maps = manager.acquire(ConfigMap)
    const phases = []
    maps.state$.subscribe(({ phase }) => phases.push(phase))
    assert.deepEqual(
      (await maps.list()).map(({ metadata }) => metadata.namespace),
      namespaces.toSorted(),
    )
    assert.deepEqual(phases, ['syncing', 'synced'])
    for (const read of [
      () => maps.get({ name: 'a', namespace: elsewhere.namespace }),
      () => maps.list({ namespace: elsewhere.namespace }),
      () => manager.acquire(Widget).get('a'),
    ]) {
      await assert.rejects(
        read,
        (error) => error instanceof NotCachedError && /namespaces: .*ctx\.client/.test(error.message),
      )
    }
    const all = manager.acquire(Namespace)
    assert.ok(await all.get(elsewhere.namespace))
    assert.equal(names(await all.list()).filter((name) => name === 'default').length, 1)
    await here.watching('namespaces')
  })

  for (const [setting, inside, outside] of [
    [
      { labels: { color: 'red' } },
      { metadata: { labels: { color: 'red' } } },
      { metadata: { labels: { color: 'blue' } } },
    ],
    [{ fields: { 'spec.color': 'red' } }, { spec: { color: 'red' } }, { spec: { color: 'blue' } }],
  ]) {
    const [by] = Object.keys(setting)
    test(`an object outside a cache narrowed by ${by} is neither absent nor deleted`, async (t) => {
      const { admin, client, watches, proxy, watching } = await scene(t, cluster)
      for (const name of ['in', 'leaving', 'out']) {
        await admin.create(Widget, named(name))
        await admin.patch(Widget, name, name === 'out' ? outside : inside)
      }
      const watch = watches({ cache: [{ kind: Widget, ...setting }] }).acquire(Widget)
      const { told } = record(watch)
      assert.deepEqual(names(await watch.list(setting)), ['in', 'leaving'])
      assert.equal(await watch.get('absent'), undefined)
      await assert.rejects(watch.get('out'), new RegExp(`"cache" setting ${by}.*ctx.client`))
      await assert.rejects(watch.list({ labels: { other: 'label' } }), NotCachedError)
      await watching('widgets')
      const held = holdEvents(proxy)
      await client.patch(Widget, 'leaving', outside)
      await client.patch(Widget, 'out', inside)
      assert.deepEqual(names(await watch.list(setting)), ['in', 'out'])
      await assert.rejects(watch.get('leaving'), NotCachedError)
      held.dispose()
      await eventually(() =>
        assert.deepEqual(told(), ['added in', 'added leaving', 'left leaving', 'added out']),
      )
    })
  }

  test('a transform trims what is stored, keeps its identity, and loses nothing by throwing', async (t) => {
    const { admin, client, watches, proxy, watching, complaints } = await scene(t, cluster)
    const data = { big: 'x'.repeat(50_000), small: 'kept' }
    const transform = (map) => {
      if (map.metadata.name === 'odd') throw new Error('no')
      delete map.data.big
      map.metadata = {}
    }
    const manager = watches({ cache: [cached(ConfigMap, { transform })] })
    const watch = manager.acquire(ConfigMap)
    const { told } = record(watch)
    await watching('configmaps')
    const { metadata } = await client.create(ConfigMap, named('a', { data }, { tier: 'front' }))
    const trimmed = await watch.get('a')
    assert.deepEqual(
      [trimmed.data, trimmed.metadata.uid, trimmed.metadata.labels],
      [{ small: 'kept' }, metadata.uid, metadata.labels],
    )
    assert.ok(manager.list()[0].bytes < 1000)
    await eventually(() => told().length === 1)
    proxy.endWatches({}, { status: 410 })
    await admin.create(ConfigMap, named('odd', { data }))
    await eventually(() => told().includes('added odd'))
    assert.deepEqual(told(), ['added a', 'added odd'])
    assert.deepEqual((await watch.get('odd')).data, data)
    assert.deepEqual(complaints(), ['A cache transform threw'])
  })

  test("a Secret's data is fetched when it is read, and no other's is held, nor kubectl's copy", async (t) => {
    const { admin, watches, proxy, namespace } = await scene(t, cluster)
    const data = { password: btoa('not-to-be-cached') }
    const applyByHand = (name) =>
      cluster.kubectl(['apply', '-n', namespace, '-f-'], {
        input: JSON.stringify({ apiVersion: 'v1', kind: 'Secret', ...named(name, { data }) }),
      })
    await applyByHand('listed')
    await admin.create(Secret, named('wanted', { stringData: { key: 'one' } }))
    const manager = watches()
    const untyped = manager.acquire(unstructured(Secret))
    const watch = manager.acquire(Secret)
    const { events, told } = record(watch)
    const reads = await times(5, () => watch.get('wanted'))
    assert.deepEqual(
      [...reads, await untyped.get('wanted')].map((it) => atob(it.data.key)),
      Array(6).fill('one'),
    )
    assert.equal(await watch.get('absent'), undefined)
    assert.equal(proxy.count({ verb: 'get', resource: 'secrets' }), 1)
    await admin.patch(Secret, 'wanted', { stringData: { key: 'two' } })
    await applyByHand('watched')
    await eventually(() => told().includes('added watched'))
    assert.equal(atob((await watch.get('wanted')).data.key), 'two')

    const held = ['listed', 'watched'].map((name) =>
      manager.open[0].cache.peek(`${namespace}/${name}`).text(),
    )
    assert.ok(!JSON.stringify([held, events]).includes(data.password))
    assert.ok(JSON.stringify((await admin.get(Secret, 'listed')).metadata).includes(data.password))
    for (const { verb, resource, headers } of proxy.requests) {
      if (resource === 'secrets' && verb !== 'get') assert.match(headers.accept, /as=PartialObjectMetadata/)
    }
    assert.throws(() => untyped.events$, /use onDemand/)
  })

  test('any kind can have bodies on demand, and Secrets can be cached whole', async (t) => {
    const { admin, watches, proxy } = await scene(t, cluster)
    for (const color of ['red', 'blue'])
      await admin.create(Widget, named(color, { spec: { color } }, { color }))
    await admin.create(Secret, named('a', { data: { key: 'b25l' } }))
    const manager = watches({
      cache: [
        { kind: Widget, bodies: 'on-demand' },
        { kind: Secret, bodies: 'cached' },
      ],
    })
    const watch = manager.acquire(onDemand(Widget))
    assert.deepEqual(
      (await watch.list({ labels: { color: 'red' } })).map(({ spec }) => spec),
      [{ color: 'red', size: 1 }],
    )
    assert.equal((await manager.acquire(Secret).get('a')).data.key, 'b25l')
    assert.equal(proxy.count({ verb: 'get', name: ['a', 'red', 'blue'] }), 1)
    assert.deepEqual(names(await watch.list({ fields: 'spec.color=blue' })), ['blue'])
    assert.equal((await firstValueFrom(watch.events$)).object.spec, undefined)
    await assert.rejects(watch.list({ index: [byColor, 'red'] }), /use onDemand/)
  })
}
