import assert from 'node:assert/strict'
import { test } from 'node:test'
import * as fc from 'fast-check'
import { ListReader, MAX_DEPTH, MAX_OBJECT_BYTES, WatchReader, WireError, WireObject } from 'keelson/decoder'

const awkward = fc.constantFrom(
  '"',
  '\\',
  '\\"',
  '{',
  '}',
  '[',
  ']',
  ',',
  ':',
  '\n',
  'é',
  '日',
  '😀',
  'a',
  '"metadata":',
)
const text = fc.string({ unit: awkward, maxLength: 6 })
const field = fc.oneof(
  text,
  fc.constantFrom('metadata', 'name', 'uid', 'items', 'managedFields', 'object', 'type'),
)
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, fc.constantFrom(null, true, false, 0, -1.5e-7)),
    fc.array(tie('value'), { maxLength: 3 }),
    fc.dictionary(field, tie('value'), { maxKeys: 3 }),
  ),
}))

/** Any of these fields, and the required ones, in any order. */
const anyOrder = (fields, requiredKeys = []) =>
  fc
    .record(fields, { requiredKeys })
    .map(Object.entries)
    .chain((entries) => fc.shuffledSubarray(entries, { minLength: entries.length }))
    .map(Object.fromEntries)

const managedFields = fc.array(fc.record({ manager: fc.constantFrom('ours', 'theirs'), fieldsV1: value }), {
  maxLength: 3,
})
const metadata = anyOrder({
  name: text,
  namespace: text,
  uid: text,
  resourceVersion: text,
  names: value,
  managedFields,
})
const object = anyOrder({ kind: text, data: value, metadata, spec: value }, ['metadata'])
const sizes = fc.array(fc.integer({ min: 1, max: 90 }), { minLength: 1 })
const indent = fc.constantFrom(0, 0, 2)

function feed(reader, json, sizes) {
  const bytes = Buffer.from(json)
  for (let at = 0, turn = 0; at < bytes.length;) {
    reader.push(Buffer.from(bytes.subarray(at, (at += sizes[turn++ % sizes.length]))))
  }
}

function read(wire) {
  const { name, namespace, uid, resourceVersion } = wire
  const ours = wire.managedEntries(Buffer.from('"ours"')).map((entry) => JSON.parse(entry))
  return { name, namespace, uid, resourceVersion, ours, object: JSON.parse(wire.text()) }
}

function expected(original) {
  const object = JSON.parse(JSON.stringify(original))
  const { name = '', namespace = '', uid = '', resourceVersion = '', managedFields = [] } = object.metadata
  delete object.metadata.managedFields
  const ours = managedFields.filter(({ manager }) => manager === 'ours')
  return { name, namespace, uid, resourceVersion, ours, object }
}

test('an object reads as JSON.parse reads it, less its managed fields', async () => {
  const property = fc.property(object, indent, (object, indent) => {
    const bytes = Buffer.from(`${JSON.stringify(object, null, indent)}\n`)
    assert.deepEqual(read(WireObject.whole(bytes)), expected(object))
  })
  await fc.assert(property, { seed: 1, numRuns: 500 })
})

test('a list reads the same wherever it is split, and a cut one is refused', async () => {
  const items = fc.option(fc.array(object, { maxLength: 4 }))
  const list = anyOrder({ kind: value, items, metadata: fc.record({ continue: text }) }, [
    'items',
    'metadata',
  ])
  const property = fc.property(list, indent, sizes, fc.nat(), (list, indent, sizes, cut) => {
    const json = JSON.stringify(list, null, indent)
    for (const split of [sizes, [1]]) {
      const found = []
      const reader = new ListReader((item) => found.push(read(item)), 1)
      feed(reader, json, split)
      assert.deepEqual(reader.finish(), { ...list.metadata })
      assert.deepEqual(found, (list.items ?? []).map(expected))
    }
    const reader = new ListReader(() => {})
    feed(reader, json.slice(0, cut % json.length), sizes)
    assert.throws(() => reader.finish(), WireError)
  })
  await fc.assert(property, { seed: 2, numRuns: 250 })
})

test('a watch reads the same wherever it is split', async () => {
  const type = fc.constantFrom('ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK', 'ERROR')
  const events = fc.array(anyOrder({ type, object }, ['type', 'object']), { maxLength: 4 })
  const property = fc.property(
    events,
    fc.constantFrom('\n', '\n', '\r\n', '\n\n'),
    sizes,
    (events, end, sizes) => {
      for (const split of [sizes, [1], [1e6]]) {
        const found = []
        const reader = new WatchReader((type, object) => found.push([type, read(object)]))
        feed(reader, events.map((event) => JSON.stringify(event) + end).join(''), split)
        assert.deepEqual(
          found,
          events.map(({ type, object }) => [type, expected(object)]),
        )
      }
    },
  )
  await fc.assert(property, { seed: 3, numRuns: 250 })
})

test('any bytes are read or refused with a WireError', async () => {
  const piece = fc.oneof(
    awkward,
    fc.constantFrom('{"metadata":{', '"name":"', '\\u', '"}', '}}', '"managedFields":['),
  )
  const property = fc.property(fc.string({ unit: piece, size: 'small' }), (junk) => {
    for (const [reader, start] of [
      [new WatchReader(() => {}), '{"type":"ADDED","object":'],
      [new ListReader(() => {}, 1), '{"items":['],
    ]) {
      try {
        feed(reader, `${start}{"metadata":{"name":"${junk}"}}}\n`, [7])
        feed(reader, `${start}${junk}}}\n`, [7])
      } catch (error) {
        assert.ok(error instanceof WireError, error)
      }
    }
  })
  await fc.assert(property, { seed: 4, numRuns: 2000 })
})

test('an object past the size or depth limit is refused before much more arrives', () => {
  const chunk = Buffer.alloc(2 ** 20, 'x')
  for (const [make, start] of [
    [() => new WatchReader(() => {}), '{"type":"ADDED","object":{"metadata":{},"data":'],
    [() => new ListReader(() => {}, 1), '{"items":[{"metadata":{},"data":'],
  ]) {
    const nested = (depth) =>
      Buffer.from(`${start}${'['.repeat(depth)}${']'.repeat(depth)}}}\n`.replace(/^(\{"items.*)\}\n/, '$1]}'))
    make().push(nested(10_000))
    assert.throws(() => make().push(nested(MAX_DEPTH + 1)), /nested over 20000 deep/)
    const reader = make()
    reader.push(Buffer.from(`${start}"`))
    assert.throws(() => {
      for (let sent = 0; sent <= MAX_OBJECT_BYTES; sent += chunk.length) reader.push(chunk)
    }, /over 32 MiB/)
  }
})
