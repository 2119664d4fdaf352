import assert from 'node:assert/strict'
import { test } from 'node:test'
import * as fc from 'fast-check'
import { WireObject } from 'keelson/decoder'
import { Arena } from '../src/arena.ts'

const managedFields = [{ manager: 'keelson/a/b', operation: 'Apply', fieldsV1: { 'f:data': {} } }]
const add = (arena, object, earlier, partial = false) =>
  arena.add(
    WireObject.whole(
      Buffer.from(JSON.stringify({ ...object, metadata: { managedFields, ...object.metadata } })),
    ),
    partial,
    earlier,
  )

function largeArena() {
  const arena = new Arena()
  add(arena, { metadata: { name: 'ballast' }, data: 'x'.repeat(2 ** 21) })
  return arena
}

test('whatever is packed against whatever base reads back exactly, also after compaction', async () => {
  const piece = fc.oneof(
    fc.string({ unit: 'binary', maxLength: 300, size: 'max' }),
    fc.nat(700).map((length) => 'ab'.repeat(length)),
    fc.constant('y'.repeat(30_000)),
  )
  const write = fc.tuple(fc.nat(20), fc.array(fc.nat(11), { maxLength: 12 }), fc.boolean())
  let packed = 0
  const property = fc.property(
    fc.array(piece, { minLength: 12, maxLength: 12 }),
    fc.array(write, { minLength: 200, maxLength: 200 }),
    (pieces, writes) => {
      const [arena, entries, written] = [largeArena(), new Map(), []]
      for (const [name, picks, partial] of writes) {
        const object = {
          data: picks.map((at) => pieces[at]),
          metadata: { name: `n${name}`, annotations: { a: pieces[name % 12] } },
        }
        const entry = add(arena, object, entries, partial)
        if (entries.has(entry.key)) arena.release(entries.get(entry.key))
        entries.set(entry.key, entry)
        written.push([entry, partial ? { metadata: object.metadata } : object])
        if (entry.base) packed++
      }
      for (const [entry, object] of written) {
        assert.deepEqual(
          [JSON.parse(entry.text()), entry.metadata(), entry.managedFields()],
          [object, object.metadata, managedFields],
        )
      }
    },
  )
  await fc.assert(property, { seed: 5, numRuns: 20, endOnFailure: true })
  assert.ok(packed > 1000)
})

test('objects that are alike take a fraction of their size, and unlike ones no more than theirs', async () => {
  const noise = await fc.sample(fc.base64String({ minLength: 1000, maxLength: 1000 }), {
    seed: 1,
    numRuns: 500,
    unbiased: true,
  })
  for (const [dataOf, most] of [
    [(at) => noise[Math.floor(at / 50)] + at, 0.2],
    [(at) => noise[at], 1.1],
  ]) {
    const arena = largeArena()
    const [live, json] = [arena.liveBytes, arena.jsonBytes]
    const entries = noise.map((_, at) => add(arena, { metadata: { name: `n${at}` }, data: dataOf(at) }))
    assert.ok(arena.liveBytes - live < most * (arena.jsonBytes - json))
    for (const entry of entries) arena.release(entry)
    assert.deepEqual([arena.liveBytes, arena.jsonBytes], [live, json])
  }
})
