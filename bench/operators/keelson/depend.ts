// depend name|selector [timed]: each Site reads its ConfigMap. `timed` reports the delay from event to reconcile.
import { createHistogram } from 'node:perf_hooks'
import { controller } from 'keelson'
import { ConfigMap } from 'keelson/kinds'
import { args, progress, report } from '../protocol.ts'
import { Site } from './kinds.ts'
import { operate } from './operate.ts'

const [by, timed] = args
const reconciled = progress()
const delays = createHistogram()
const arrivals = new Map<string, bigint>()

const sites = controller(Site, {
  reads: [ConfigMap],
  async reconcile({ metadata: { name } }, ctx) {
    const arrival = arrivals.get(name)
    if (arrival) delays.record(process.hrtime.bigint() - arrival)
    arrivals.delete(name)
    const [config] =
      by === 'name' ? [await ctx.get(ConfigMap, name)] : await ctx.list(ConfigMap, { labels: { site: name } })
    if (!config) throw new Error('The ConfigMap is missing')
    reconciled()
  },
})

const operator = await operate({ controllers: [sites] }, () => {
  if (delays.count > 0) report('p99', delays.percentile(99) / 1e6)
})
if (timed) {
  operator.watches.acquire(ConfigMap).events$.subscribe((event) => {
    if (event.type === 'modified') arrivals.set(event.object.metadata.name, process.hrtime.bigint())
  })
}
