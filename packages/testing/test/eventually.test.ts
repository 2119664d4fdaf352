import assert from 'node:assert/strict'
import { test } from 'node:test'
import { eventually } from 'keelson/testing'

test('false, null and a throw are retried, and the first other value is returned', async () => {
  const attempts = [() => false, async () => null, () => assert.fail('not yet'), () => 0]
  assert.equal(await eventually(() => attempts.shift()(), { interval: 0 }), 0)
})

test('a callback of assertions passes by returning nothing', async () => {
  let calls = 0
  await eventually(() => assert.equal(++calls, 3), { interval: 0 })
  assert.equal(calls, 3)
})

test('the timeout shows the last failure', async () => {
  const cause = new Error('still red')
  const check = () => Promise.reject(cause)
  await assert.rejects(eventually(check, { timeout: 20 }), {
    message: 'Gave up after 20 ms: still red',
    cause,
  })
  await assert.rejects(
    eventually(() => cause.message === 'green', { timeout: 20 }),
    /'green' returned false/,
  )
})

test('a check that hangs is ended by the timeout or the signal', async () => {
  const hang = () => new Promise(() => {})
  await assert.rejects(eventually(hang, { timeout: '20ms' }), /never returned/)
  await assert.rejects(eventually(hang, { signal: AbortSignal.timeout(10) }), { name: 'TimeoutError' })
})

test('a misspelt option, or a timeout that is not a duration, is refused', async () => {
  await assert.rejects(
    eventually(() => true, { timeout: 'soon' }),
    /timeout.*soon/,
  )
  await assert.rejects(
    eventually(() => true, { timout: 1 }),
    /no option "timout"/,
  )
})
