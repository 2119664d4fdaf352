import assert from 'node:assert/strict'
import os from 'node:os'
import { test } from 'node:test'
import { now, Tenure } from '../src/tenure.ts'

/** A tenure of 10 s on clocks that move only when told. No timer fires. */
function held(t) {
  const clocks = { monotonic: 0, wall: 0, sinceBoot: 0 }
  t.mock.method(performance, 'now', () => clocks.monotonic)
  t.mock.method(Date, 'now', () => clocks.wall)
  t.mock.method(os, 'uptime', () => clocks.sinceBoot / 1000)
  const losses = []
  const tenure = new Tenure('a/b', 10_000, (error) => losses.push(error.message))
  t.after(() => tenure.end())
  assert.ok(tenure.renew(now()))
  const pass = (milliseconds, names = Object.keys(clocks)) =>
    names.forEach((name) => (clocks[name] += milliseconds))
  return { tenure, losses, pass }
}

test('a pause past the deadline ends it before any timer fires, and is told once', async (t) => {
  const { tenure, losses, pass } = held(t)
  pass(9999)
  assert.ok(tenure.isValid)
  pass(1)
  assert.deepEqual([tenure.isValid, tenure.isValid], [false, false])
  await Promise.resolve()
  assert.deepEqual(losses, ['Lost the Lease a/b: it was not renewed within 10000 ms'])
})

test('a suspend of the system ends it, though the monotonic clock stood still', (t) => {
  const { tenure, pass } = held(t)
  pass(10_000, ['wall', 'sinceBoot'])
  assert.equal(tenure.isValid, false)
})

test('setting the wall clock neither ends nor extends it', (t) => {
  const { tenure, pass } = held(t)
  pass(3_600_000, ['wall'])
  assert.ok(tenure.isValid)
  pass(-7_200_000, ['wall'])
  pass(10_000)
  assert.equal(tenure.isValid, false)
})

test('a renewal counts from when it was sent', (t) => {
  const { tenure, pass } = held(t)
  pass(2000)
  const sent = now()
  pass(7000)
  assert.ok(tenure.renew(sent))
  pass(3000)
  assert.equal(tenure.isValid, false)
})

test('an answer that comes after the deadline does not hide the loss', (t) => {
  const { tenure, losses, pass } = held(t)
  pass(9000)
  const sent = now()
  pass(2000)
  assert.equal(tenure.renew(sent), false)
  assert.equal(losses.length, 1)
})
