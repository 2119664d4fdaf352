import assert from 'node:assert/strict'
import { test } from 'node:test'
import { leaseSettings } from '../src/settings.ts'

const timings = (options) => {
  const { leaseDuration, renewDeadline, retryPeriod } = leaseSettings('demo', options)
  return [leaseDuration, renewDeadline, retryPeriod]
}

test("the timings default to client-go's, and follow a lease duration that is given", () => {
  assert.deepEqual(timings({}), [15_000, 10_000, 2000])
  assert.deepEqual(timings({ leaseDuration: '3s' }), [3000, 2000, 400])
})

test("any operator's name gives a valid Lease name of its own", () => {
  const operators = ['my-op', 'My-op', 'my_op', 'my..op', `${'a_'.repeat(126)}a`]
  const names = operators.map((name) => leaseSettings(name, {}).leaseName)
  assert.equal(names[0], 'my-op')
  assert.equal(new Set(names).size, operators.length)
  for (const leaseName of names) assert.equal(leaseSettings('demo', { leaseName }).leaseName, leaseName)
})

test('options that cannot work are refused by name', () => {
  for (const [options, message] of [
    [{ renewDeadline: '15s' }, /leaseDuration > renewDeadline.*15000, 15000 and 3000/],
    [{ retryPeriod: 0 }, /retryPeriod > 0/],
    [{ leaseDuration: 15 }, /leaseDuration" must be from 1 s/],
    [{ leaseDuration: Infinity }, /leaseDuration" must be from 1 s/],
    [{ retryPeriod: 'soon' }, /retryPeriod" must be milliseconds/],
    [{ leaseName: 'a,b=c' }, /leaseName" must be/],
    [{ namespace: '*' }, /not a namespace's name/],
    [{ id: 'x' }, /no option "id"/],
    [null, /needs an options object/],
  ])
    assert.throws(() => leaseSettings('demo', options), { name: 'UsageError', message })
})
