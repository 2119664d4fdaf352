import assert from 'node:assert/strict'
import { test } from 'node:test'
import * as fc from 'fast-check'
import { WireObject } from 'keelson/decoder'
import { Store } from '../src/store.ts'

const NAMES = ['a', 'b']
const COLORS = ['red', 'green']
const byColor = (entry) => [entry.metadata().labels.color]
const newStore = () => new Store(new AbortController().signal, () => {})
const wire = (object) => WireObject.whole(Buffer.from(JSON.stringify(object)))
const parsed = (entry) => entry && JSON.parse(entry.text())
const versionOf = (object) => Number(object.metadata.resourceVersion)

function objectOf(name, uid, version, color = 'red', data = '') {
  return { metadata: { name, uid, resourceVersion: String(version), labels: { color } }, data }
}

function relist(store, objects, version) {
  using list = store.beginRelist()
  for (const object of objects) list.add(wire(object), false)
  return list.commit(String(version))
}

/** A server as a log of writes, and a store that hears of them late, by watch, by list and by response. */
class World {
  store = newStore()
  /** The write at each version. The first two stand for an empty server. */
  log = [{}, {}]
  watchedTo
  listing
  responses = []
  /** By name: the version of the latest write whose response has arrived. */
  answered = new Map()
  /** What the store's changes add up to. */
  told = new Map()

  at(version, name) {
    const write = this.log.slice(0, version + 1).findLast((it) => it.name === name)
    return write?.deleted ? undefined : write?.object
  }

  get now() {
    return this.log.length - 1
  }

  write({ name, color, deleted, ours }) {
    const old = this.at(this.now, name)
    if (deleted && !old) return
    const version = this.log.length
    const object = objectOf(name, old?.metadata.uid ?? `uid-${version}`, version, color, 'é'.repeat(version))
    this.log.push({ name, deleted, object })
    if (ours) this.responses.push(this.log.at(-1))
  }

  respond({ which }) {
    const [write] = this.responses.splice(which % (this.responses.length || 1), 1)
    if (!write) return
    const { name, deleted, object } = write
    if (deleted) this.store.assumeDeleted(`/${name}`, object.metadata.uid)
    else this.store.assume(wire(object), false, true)
    this.answered.set(object.metadata.uid, write.deleted ? 'deleted' : this.answered.get(object.metadata.uid))
    if (!deleted) this.answered.set(name, Math.max(versionOf(object), this.answered.get(name) ?? 0))
  }

  event() {
    if (this.listing || this.watchedTo === undefined) return
    if (this.watchedTo === this.now) return this.store.advance(String(this.now))
    const { deleted, object } = this.log[++this.watchedTo]
    this.tell(deleted ? this.store.remove(wire(object), false) : this.store.put(wire(object), false))
  }

  /** Takes a list one step on: sent, read by the server, received, stored. */
  list() {
    const { listing } = this
    if (!listing) this.listing = { relist: this.store.beginRelist() }
    else if (!listing.version) listing.version = this.now
    else if (!listing.items) {
      listing.items = NAMES.flatMap((name) => this.at(listing.version, name) ?? [])
      for (const item of listing.items) listing.relist.add(wire(item), false)
    } else {
      this.tell(listing.relist.commit(String(listing.version)))
      if (this.watchedTo === undefined)
        for (const entry of this.store.confirmed()) this.told.set(entry.key, parsed(entry))
      this.watchedTo = listing.version
      this.dropList()
    }
  }

  dropList() {
    this.listing?.relist[Symbol.dispose]()
    this.listing = undefined
  }

  async index() {
    this.keys = await this.store.indexes.of(byColor)
  }

  tell(changes) {
    for (const { key, old, next } of changes) {
      assert.deepEqual(parsed(old), this.told.get(key))
      assert.ok(old ?? next)
      if (old && next) assert.ok(old.uid === next.uid && versionOf(parsed(next)) > versionOf(parsed(old)))
      if (next) this.told.set(key, parsed(next))
      else this.told.delete(key)
    }
  }

  check() {
    const { entries } = this.store
    for (const color of this.keys ? COLORS : []) {
      const filed = [...entries.values()].filter((entry) => byColor(entry)[0] === color)
      assert.deepEqual(new Set(this.keys.get(color)), new Set(filed.map(({ key }) => key)))
    }
    if (this.watchedTo === undefined) return
    for (const name of NAMES) {
      assert.deepEqual(this.told.get(`/${name}`), this.at(this.watchedTo, name))
      const known = this.at(Math.max(this.watchedTo, this.answered.get(name) ?? 0), name)
      const hidden = this.answered.get(known?.metadata.uid) === 'deleted'
      assert.deepEqual(parsed(entries.get(`/${name}`)), hidden ? undefined : known)
    }
  }
}

const step = fc.record({
  act: fc.constantFrom(
    'write',
    'write',
    'write',
    'respond',
    'respond',
    'respond',
    'event',
    'event',
    'list',
    'list',
    'list',
    'dropList',
    'index',
  ),
  name: fc.constantFrom(...NAMES),
  color: fc.constantFrom(...COLORS),
  deleted: fc.constantFrom(false, false, true),
  ours: fc.constantFrom(true, true, false),
  which: fc.nat(3),
})

test('in any order of events, lists and responses, reads show our writes and changes form a legal history', async () => {
  const property = fc.asyncProperty(fc.array(step, { maxLength: 70, size: 'max' }), async (steps) => {
    const world = new World()
    for (const step of steps) {
      await world[step.act](step)
      world.check()
    }
    while (world.listing || world.watchedTo === undefined) world.list()
    while (world.watchedTo < world.now) world.event()
    while (world.responses.length > 0) world.respond({ which: 0 })
    world.check()
    relist(world.store, [], world.now + 1)
    assert.equal(world.store.entries.size, 0)
    assert.equal(world.store.arena.liveBytes, 0)
  })
  await fc.assert(property, { seed: 1, numRuns: 1500 })
})

test('a list after a restore undoes our writes and deletions, and tells readers so', () => {
  const store = newStore()
  const restored = [objectOf('a', 'A', 2), objectOf('b', 'B', 3)]
  relist(store, restored, 3)
  store.assume(wire(objectOf('a', 'A', 4, 'green')), false, true)
  store.assumeDeleted('/b', 'B')
  const changes = relist(store, restored, 3).map(
    ({ key, old, next }) => `${key} ${old?.resourceVersion} ${next?.resourceVersion}`,
  )
  assert.deepEqual(changes, ['/a 2 4', '/a 4 2', '/b 3 undefined', '/b undefined 3'])
  assert.deepEqual(new Set(store.entries.values().map(parsed)), new Set(restored))
})

test('a version that a restore has given to other content counts as a change', () => {
  const store = newStore()
  relist(store, [objectOf('a', 'A', 2, 'red')], 2)
  assert.equal(relist(store, [objectOf('a', 'A', 2, 'red')], 2).length, 0)
  assert.deepEqual(
    relist(store, [objectOf('a', 'A', 2, 'green')], 2).flatMap(({ next }) => byColor(next)),
    ['green'],
  )
})

test('however objects churn, each stays readable and the memory reserved stays near that in use', async () => {
  const write = fc.tuple(
    fc.nat(300),
    fc.oneof(fc.nat(400), fc.nat(400), fc.nat(20_000), fc.constant(undefined)),
  )
  const property = fc.property(fc.array(write, { minLength: 1500, maxLength: 1500 }), (writes) => {
    const [store, model, held] = [newStore(), new Map(), []]
    relist(store, [], 1)
    for (const [at, [name, size]] of writes.entries()) {
      const object = objectOf(`${name}`, `${name}`, at + 2, 'red', `${at}`.padEnd(size ?? 0, `${at * 7919}`))
      if (size === undefined) store.remove(wire(object), false)
      else if (at % 10 === 0) held.push([store.put(wire(object), false)[0].next, object])
      else store.put(wire(object), false)
      model.set(`/${name}`, size === undefined ? undefined : object)
      assert.ok(store.arena.reservedBytes <= 2 * store.arena.liveBytes + 2 ** 16)
    }
    for (const [key, object] of model) assert.deepEqual(parsed(store.entries.get(key)), object)
    for (const [entry, object] of held) assert.deepEqual(parsed(entry), object)
    relist(store, [], 1e6)
    assert.equal(store.arena.liveBytes, 0)
    assert.ok(store.arena.reservedBytes <= 2 ** 19)
  })
  await fc.assert(property, { seed: 2, numRuns: 8, endOnFailure: true })
})

test("an entry keeps Keelson's managed fields apart, and no one else's", () => {
  const ours = [
    { manager: 'keelson/a/b', fieldsV1: { 'f:data': {} } },
    { manager: 'keelson/a/c', fieldsV1: {} },
  ]
  const object = objectOf('a', 'A', 2, 'red', 'body')
  const metadata = { ...object.metadata, managedFields: [ours[0], { manager: 'kubectl' }, ours[1]] }
  for (const partial of [false, true]) {
    const [{ next }] = newStore().put(wire({ ...object, metadata }), partial)
    assert.deepEqual(parsed(next), partial ? { metadata: object.metadata } : object)
    assert.deepEqual(next.metadata(), object.metadata)
    assert.deepEqual(next.managedFields(), ours)
  }
})
