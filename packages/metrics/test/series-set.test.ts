import assert from 'node:assert/strict'
import { test } from 'node:test'
import { SeriesSet } from 'keelson/metrics'
import { Counter, Histogram, Registry } from 'prom-client'

const RUNS = { name: 'runs_total', help: 'Runs.' }
const SECONDS = { name: 'run_seconds', help: 'Time.', buckets: [0.5, 1, 10] }

/** The lines of a scrape, each with its labels in order. */
const scrape = async (registry) =>
  (await registry.metrics())
    .split('\n')
    .map((line) => line.replace(/(?<={).*(?=})/, (labels) => labels.split(',').sort().join(',')))

for (const type of [Registry.PROMETHEUS_CONTENT_TYPE, Registry.OPENMETRICS_CONTENT_TYPE]) {
  test(`series read as prom-client's own do in ${type.split(';')[0]}`, async () => {
    const [ours, theirs] = [new Registry(type), new Registry(type)]
    for (const registry of [ours, theirs]) registry.setDefaultLabels({ cluster: 'west' })
    const labels = { controller: 'a"b\\c\nd' }
    const options = { registers: [theirs], labelNames: ['controller'] }
    const set = new SeriesSet(ours, labels)
    set.counter(RUNS).value += 3
    new Counter({ ...RUNS, ...options }).inc(labels, 3)
    const [histogram, reference] = [set.histogram(SECONDS), new Histogram({ ...SECONDS, ...options })]
    for (const value of [0, 0.5, 0.75, 1, 11]) {
      histogram.observe(value)
      reference.observe(labels, value)
    }
    for (let scrapes = 0; scrapes < 2; scrapes++) assert.deepEqual(await scrape(ours), await scrape(theirs))
  })
}

test('equal series add up, and go with their set', async () => {
  const registry = new Registry()
  const [first, second] = [new SeriesSet(registry, { of: 'x' }), new SeriesSet(registry, { of: 'x' })]
  const samples = async () => (await scrape(registry)).filter((line) => line.startsWith('runs'))
  first.counter(RUNS).value = 1
  second.counterFrom(RUNS, () => 2)
  registry.resetMetrics()
  assert.deepEqual(await samples(), ['runs_total{of="x"} 3'])
  first[Symbol.dispose]()
  assert.deepEqual(await samples(), ['runs_total{of="x"} 2'])
  second[Symbol.dispose]()
  assert.deepEqual(await samples(), [])
})
