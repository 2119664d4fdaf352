// queue DEPTH TOTAL: adds that many keys, lets 16 workers drain them, and repeats until TOTAL have passed.
import { SeriesSet } from 'keelson/metrics'
import { observeQueue } from 'keelson/reconciler'
import { WorkQueue } from 'keelson/workqueue'
import { Registry } from 'prom-client'
import { args, exitOnRequest, report } from '../protocol.ts'

const [depth = 0, total = 0] = args.map(Number)
const keys = Array.from({ length: depth }, (_, index) => `team-${index % 50}/object-${index}`)
// Grouped by namespace, as a controller's queue is.
const queue = new WorkQueue({
  groupOf: (key) => key.slice(0, key.indexOf('/')),
  observer: observeQueue(new SeriesSet(new Registry()), 'bench'),
})
let passed = 0
let drained = Promise.withResolvers<void>()

async function work(): Promise<void> {
  for (let key; (key = await queue.get()) !== undefined;) {
    queue.done(key)
    if (++passed % depth === 0) drained.resolve()
  }
}

for (let worker = 0; worker < 16; worker++) void work()
const began = performance.now()
for (let added = 0; added < total; added += depth) {
  drained = Promise.withResolvers()
  for (const key of keys) queue.add(key)
  await drained.promise
}
report('rate', passed / ((performance.now() - began) / 1000))
exitOnRequest()
