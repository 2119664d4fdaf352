import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { History } from '../packages/operator/src/inspector/history.ts'

setFlagsFromString('--expose-gc')
const gc = runInNewContext('gc')

function run(history, key, { cause, ...record } = {}) {
  if (cause) history.woke('c', key, cause)
  history.started('c', key)
  history.ran('c', key, { outcome: 'success', milliseconds: 1, writes: [], released: false, ...record })
}

test('memory stays bounded however many keys run and however long their errors are', () => {
  const history = new History()
  gc()
  const before = process.memoryUsage().heapUsed
  for (let at = 0; at < 60_000; at++) {
    const writes = [
      { verb: 'patch', apiVersion: 'v1', kind: 'ConfigMap', namespace: 'ns', name: `child-${at}` },
    ]
    run(history, `ns/object-${at}`, {
      cause: { type: 'changed', gvk: 'v1/Pod', key: `ns/pod-${at}` },
      writes,
    })
    if (at % 20 !== 0) continue
    const error = { message: Buffer.alloc(50_000, `${at} `).toString() }
    run(history, `ns/failing-${at}`, { outcome: 'error', error })
  }
  gc()
  assert.ok(process.memoryUsage().heapUsed - before < 20 * 2 ** 20)
  assert.equal(history.of('c', 'ns/object-0'), undefined)
  assert.equal(history.of('c', 'ns/object-59999').runs.length, 1)
})

test('healthy keys do not push a stuck one out', () => {
  const history = new History()
  run(history, 'ns/stuck', { outcome: 'pending', error: new Error('not yet') })
  for (let at = 0; at < 50_000; at++) run(history, `ns/object-${at}`)
  assert.equal(history.of('c', 'ns/object-0'), undefined)
  assert.equal(history.of('c', 'ns/stuck').runs[0].message, 'not yet')
})

test('a key keeps its last ten runs, and counts the causes that it does not keep', () => {
  const history = new History()
  for (let at = 0; at < 30; at++) run(history, 'ns/a', { cause: { type: 'changed' }, milliseconds: at })
  for (let at = 0; at < 100; at++)
    history.woke('c', 'ns/a', { type: 'created', gvk: 'v1/Pod', key: `ns/${at}` })
  const { runs, waiting } = history.of('c', 'ns/a')
  assert.deepEqual(
    runs.map((it) => it.milliseconds),
    [29, 28, 27, 26, 25, 24, 23, 22, 21, 20],
  )
  assert.deepEqual([waiting.first.length, waiting.more], [5, 95])
})

test('a change during a run is the cause of the next one', () => {
  const history = new History()
  history.woke('c', 'ns/a', { type: 'created' })
  history.started('c', 'ns/a')
  history.woke('c', 'ns/a', { type: 'changed' })
  history.ran('c', 'ns/a', { outcome: 'success', milliseconds: 1, writes: [] })
  run(history, 'ns/a')
  const causes = history.of('c', 'ns/a').runs.map((it) => it.causes.first)
  assert.deepEqual(causes, [[{ type: 'changed' }], [{ type: 'created' }]])
})

test("nothing is kept for an object that was never the controller's", () => {
  const history = new History()
  run(history, 'ns/other', { cause: { type: 'listed' }, outcome: 'skipped', released: true })
  assert.equal(history.of('c', 'ns/other'), undefined)
})
