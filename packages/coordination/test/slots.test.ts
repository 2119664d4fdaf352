import assert from 'node:assert/strict'
import { test } from 'node:test'
import * as fc from 'fast-check'
import { decodeClaims, encodeClaims } from '../src/claims.ts'
import { ALL_SLOTS, containing, shareOf, sizeOf, slotOf, SLOTS, slotsOf } from '../src/slots.ts'

const members = fc.uniqueArray(fc.stringMatching(/^[a-f0-9]{12}$/), { minLength: 2, maxLength: 6 })
const sharesOf = (names) =>
  names.map((name) =>
    shareOf(
      name,
      names.filter((other) => other !== name),
    ),
  )
const SEEDED = { seed: 1, numRuns: 20 }

test('every slot has one owner, and shares are nearly equal', async () => {
  const property = fc.property(members, (names) => {
    const shares = sharesOf(names)
    assert.equal(
      shares.reduce((a, b) => a | b),
      ALL_SLOTS,
    )
    assert.equal(
      shares.map(sizeOf).reduce((a, b) => a + b),
      SLOTS,
    )
    for (const share of shares) assert.ok(Math.abs(sizeOf(share) / SLOTS - 1 / names.length) < 0.04)
  })
  await fc.assert(property, SEEDED)
})

test('a member that joins moves no slot between the others', async () => {
  const property = fc.property(members, (names) => {
    const [[joined, ...after], before] = [sharesOf(names), sharesOf(names.slice(1))]
    assert.deepEqual(
      after,
      before.map((share) => share & ~joined),
    )
  })
  await fc.assert(property, SEEDED)
})

test('names that differ in a digit spread evenly', () => {
  const inShare = containing(shareOf('a', ['b', 'c']))
  const count = Array.from({ length: 30_000 }, (_, at) => `default/widget-${at}`).filter(inShare).length
  assert.ok(count > 9000 && count < 11_000, String(count))
})

test('a name is in a set exactly when its slot is', async () => {
  const property = fc.property(fc.string(), (name) => {
    const own = slotsOf([slotOf(name)])
    return containing(own)(name) && !containing(ALL_SLOTS & ~own)(name)
  })
  await fc.assert(property, { seed: 1 })
})

test('hashes and claims stay as replicas of earlier releases have them', () => {
  assert.deepEqual(['default/web', '/node-1'].map(slotOf), [2148, 3534])
  assert.equal(shareOf('a', ['b']) & 0xffffffffn, 0xa7ac690n)
  const claim = { ready: true, slots: slotsOf([0, 9]) }
  const claims = new Map([
    ['x', claim],
    ['y', claim],
    ['z', { ready: false, slots: 0n }],
  ])
  assert.deepEqual(JSON.parse(encodeClaims(claims)), [
    { controllers: ['x', 'y'], ready: true, slots: `${'A'.repeat(680)}AgE=` },
    { controllers: ['z'], ready: false, slots: `${'A'.repeat(683)}=` },
  ])
  assert.deepEqual(decodeClaims(encodeClaims(claims)), claims)
})

test('claims that cannot be read are not taken for none', () => {
  for (const text of [
    undefined,
    '',
    '{}',
    'null',
    '[null]',
    '[{}]',
    '[{"controllers":["x"],"slots":"AA=="}]',
  ])
    assert.equal(decodeClaims(text), undefined)
})
