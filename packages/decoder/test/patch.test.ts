import assert from 'node:assert/strict'
import { test } from 'node:test'
import * as fc from 'fast-check'
import {
  cloneJson,
  editsAsPatch,
  isRecord,
  mergePatchBetween,
  parseJson,
  stringifyJson,
} from 'keelson/decoder'
import { applyPatch } from 'rfc6902'

const field = fc.constantFrom('a', 'b', 'c', 'a/b', '~', '~1', '', '0', '-')
const plain = (value) => JSON.parse(JSON.stringify(value))

function objects(...scalars) {
  return fc
    .letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 4 },
        fc.constantFrom(...scalars),
        fc.array(tie('value'), { maxLength: 5 }),
        tie('object'),
      ),
      object: fc.dictionary(field, tie('value'), { maxKeys: 4 }),
    }))
    .object.map(plain)
}
const object = objects(1, 2, 'x', false, null)

function patched(stored, patch) {
  const result = plain(stored)
  for (const error of applyPatch(result, JSON.parse(stringifyJson(patch)))) assert.equal(error, null)
  return result
}

const containers = (value) =>
  typeof value === 'object' && value ? [value, ...Object.values(value).flatMap(containers)] : []

const edits = fc.array(fc.tuple(fc.nat(), fc.nat(3), field, object), { maxLength: 4 })

function edit(seen, edits) {
  const draft = cloneJson(seen)
  for (const [where, how, field, value] of edits) {
    const holder = containers(draft).at(where % containers(draft).length)
    if (!Array.isArray(holder)) {
      if (how === 0) delete holder[field]
      else holder[field] = how === 1 ? where : plain(value)
    } else if (how === 0) holder.reverse()
    else holder.splice(where % (holder.length + 1), how % 2, ...(how > 1 ? [plain(value)] : []))
  }
  return draft
}

test('the patch of any edit gives the edited object, and no edit gives no patch', async () => {
  const property = fc.property(object, edits, object, (stored, edits, unrelated) => {
    for (const edited of [edit(stored, edits), unrelated]) {
      assert.deepEqual(patched(stored, editsAsPatch(stored, stored, edited)), edited)
    }
    assert.deepEqual(editsAsPatch(stored, stored, cloneJson(stored)), [])
  })
  await fc.assert(property, { seed: 1, numRuns: 1500 })
})

test('a default that was filled in is not stored, however its list is rearranged', async () => {
  const names = fc.shuffledSubarray(['a', 'b', 'c', 'd', 'e'])
  const property = fc.property(names, names, fc.boolean(), (before, after, tune) => {
    const stored = { ports: before.map((name) => ({ name })) }
    const seen = { ports: before.map((name) => ({ name, protocol: 'TCP' })), limits: { cpu: 1, memory: 2 } }
    const draft = cloneJson(seen)
    draft.ports = after.map((name) => draft.ports.find((port) => port.name === name) ?? { name })
    if (tune) draft.limits.cpu = 3
    assert.deepEqual(patched(stored, editsAsPatch(stored, seen, draft)), {
      ports: after.map((name) => ({ name })),
      ...(tune && { limits: { cpu: 3 } }),
    })
  })
  await fc.assert(property, { seed: 2, numRuns: 300 })
})

test('no edit sends a large integer rounded', async () => {
  const digits = '9223372036854775807'
  const property = fc.property(objects(1, 'large'), edits, (shape, edits) => {
    const json = JSON.stringify(shape).replaceAll('"large"', digits)
    const stored = parseJson(json)
    assert.equal(stringifyJson(cloneJson(stored)), json)
    const edited = edit(stored, edits)
    const wire = (patch) => JSON.parse(stringifyJson(patch, stored).replaceAll(digits, '"large"'))
    assert.deepEqual(patched(shape, wire(editsAsPatch(stored, stored, edited))), edit(shape, edits))
    assert.doesNotMatch(stringifyJson(mergePatchBetween(stored, edited), stored), /92233720368547760/)
  })
  await fc.assert(property, { seed: 3, numRuns: 800 })
})

/** RFC 7386. */
function merged(target, patch) {
  if (!isRecord(patch)) return patch
  const result = isRecord(target) ? { ...target } : {}
  for (const [field, value] of Object.entries(patch)) {
    if (value === null) delete result[field]
    else result[field] = merged(result[field], value)
  }
  return result
}

test('the merge patch between two objects leads from one to the other', async () => {
  const withoutNull = objects(1, 2, 'x', false)
  const property = fc.property(withoutNull, withoutNull, (before, after) => {
    assert.deepEqual(merged(before, plain(mergePatchBetween(before, after))), after)
    assert.deepEqual(mergePatchBetween(before, cloneJson(before)), {})
  })
  await fc.assert(property, { seed: 4, numRuns: 1000 })
})

test('fields named like those of Object.prototype are data', () => {
  const stored = parseJson('{"data":{"__proto__":{"a":1},"toJSON":"x"}}')
  const edited = parseJson('{"data":{"__proto__":{"a":2},"toJSON":"x","constructor":"c"}}')
  assert.deepEqual(editsAsPatch(stored, stored, cloneJson(edited)), [
    { op: 'replace', path: '/data/__proto__/a', value: 2 },
    { op: 'add', path: '/data/constructor', value: 'c' },
  ])
  assert.equal(
    stringifyJson(mergePatchBetween(stored, edited)),
    '{"data":{"__proto__":{"a":2},"constructor":"c"}}',
  )
})
