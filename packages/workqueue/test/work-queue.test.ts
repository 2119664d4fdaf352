import assert from 'node:assert/strict'
import { test } from 'node:test'
import * as fc from 'fast-check'
import { Priority, sleep, WorkQueue } from 'keelson/workqueue'

const groupOf = (key) => key.split('/')[0]

function pausedQueue(t, options = {}) {
  t.mock.timers.reset()
  t.mock.timers.enable({ apis: ['setTimeout', 'Date'] })
  return new WorkQueue({ now: () => Date.now(), groupOf, ...options })
}

function drain(queue) {
  const keys = []
  for (let key; (key = queue.take()) !== undefined; queue.done(key)) keys.push(key)
  return keys
}

const key = fc.constantFrom('a/1', 'a/2', 'a/3', 'b/1', 'b/2', 'c/1')
const step = fc.oneof(
  fc.record({ add: key, priority: fc.constantFrom(0, -100, 5), after: fc.constantFrom(0, 0, 10, 25, 70) }),
  fc.record({ take: fc.constant(true) }),
  fc.record({ done: key }),
  fc.record({ wait: fc.integer({ min: 1, max: 40 }) }),
)

test('the queue dedups, delays and ranks keys as a plain model does', async (t) => {
  const property = fc.property(fc.array(step, { maxLength: 120, size: 'max' }), (steps) => {
    using queue = pausedQueue(t)
    const [wanted, active] = [new Map(), new Set()]
    const ready = () => [...wanted].filter(([key, { at }]) => at <= Date.now() && !active.has(key))
    for (const { add, priority, after, take, done, wait } of steps) {
      if (add) {
        queue.add(add, { priority, after })
        const before = wanted.get(add) ?? { at: Infinity, priority }
        wanted.set(add, {
          at: Math.min(before.at, Date.now() + after),
          priority: Math.max(before.priority, priority),
        })
      } else if (take) {
        const highest = Math.max(...ready().map(([, it]) => it.priority))
        const allowed = ready().flatMap(([key, it]) => (it.priority === highest ? [key] : []))
        const taken = queue.take()
        assert.ok(taken === undefined ? allowed.length === 0 : allowed.includes(taken))
        if (wanted.delete(taken)) active.add(taken)
      } else if (done) {
        queue.done(done)
        active.delete(done)
      } else t.mock.timers.tick(wait)
      assert.equal(queue.depth(), ready().length)
      assert.equal(queue.depth(0), ready().filter(([, it]) => it.priority === 0).length)
    }
    t.mock.timers.tick(70)
    for (const key of active) queue.done(key)
    assert.deepEqual(drain(queue).sort(), [...wanted.keys()].sort())
  })
  await fc.assert(property, { seed: 1, numRuns: 400 })
})

test('groups take turns, and each keeps its order', async () => {
  const property = fc.property(
    fc.array(fc.constantFrom('a', 'a', 'a', 'b', 'c', 'd'), { size: 'medium' }),
    (groups) => {
      const queue = new WorkQueue({ groupOf })
      const keys = groups.map((group, at) => `${group}/${at}`)
      for (const key of keys) queue.add(key)
      const lanes = [...Map.groupBy(keys, groupOf).values()]
      assert.deepEqual(
        drain(queue),
        keys.flatMap((_, turn) => lanes.flatMap((lane) => lane[turn] ?? [])),
      )
    },
  )
  await fc.assert(property, { seed: 2 })
})

test('a group that refills itself cannot starve another, and a live key passes a backlog', () => {
  const queue = new WorkQueue({ groupOf })
  for (let at = 0; at < 100; at++) queue.add(`listed/${at}`, { priority: Priority.background })
  for (const key of ['busy/1', 'busy/2', 'busy/3', 'quiet/1']) queue.add(key)
  const first = queue.take()
  queue.add(first)
  queue.done(first)
  queue.add('listed/50')
  assert.deepEqual(drain(queue).slice(0, 6), [
    'quiet/1',
    'busy/2',
    'listed/50',
    'busy/3',
    'busy/1',
    'listed/0',
  ])
})

test('retries double from 5 ms to 1000 s within a tenth, until the key is forgotten', (t) => {
  const queue = pausedQueue(t)
  for (let failures = 0; failures < 1100; failures++) {
    const [delay, nominal] = [queue.retry('a/1'), Math.min(5 * 2 ** failures, 1_000_000)]
    assert.ok(Math.abs(delay - nominal) <= nominal / 10, `${delay} is not near ${nominal}`)
    t.mock.timers.tick(Math.ceil(delay) - 1)
    assert.equal(queue.depth(), 0)
    t.mock.timers.tick(1)
    assert.deepEqual(drain(queue), ['a/1'])
  }
  assert.ok(queue.retry('a/2') <= 5.5)
  queue.forget('a/1')
  assert.ok(queue.retry('a/1') <= 5.5)
})

test('a delay of 90 days is waited out', (t) => {
  const queue = pausedQueue(t)
  const day = 86_400_000
  queue.add('a/1', { after: 90 * day })
  for (let days = 0; days < 89; days++) t.mock.timers.tick(day)
  assert.equal(queue.depth(), 0)
  for (let days = 0; days < 5; days++) t.mock.timers.tick(day)
  assert.equal(queue.depth(), 1)
})

test('waiting ends with a key, an abort or disposal', async () => {
  const queue = new WorkQueue()
  const abort = new AbortController()
  const [aborted, first, second, nap] = [
    queue.get(abort.signal),
    queue.get(),
    queue.get(),
    sleep(1e9, abort.signal),
  ]
  abort.abort(new Error('enough'))
  await Promise.all([assert.rejects(aborted, /enough/), assert.rejects(nap, /enough/)])
  queue.add('a')
  assert.equal(await first, 'a')
  queue.add('b', { after: 1e9 })
  queue[Symbol.dispose]()
  queue.add('c')
  assert.equal(await second, undefined)
  assert.equal(queue.delayOf('b'), undefined)
  assert.equal(queue.depth(), 0)
})
