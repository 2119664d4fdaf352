import { SeriesSet } from 'keelson/metrics'
import type { Registry } from 'prom-client'
// The same class as the package's index gives, without its cluster, push and tracing modules.
// @ts-expect-error This file has no declarations of its own.
import RegistryClass from 'prom-client/lib/registry.js'

/** A registry with the process metrics that dashboards expect. prom-client's own set samples on a timer that cannot be stopped. */
export function processRegistry(): Registry {
  const registry = new (RegistryClass as typeof Registry)()
  const series = new SeriesSet(registry)
  const cpuSeconds = (): number => {
    const { user, system } = process.cpuUsage()
    return (user + system) / 1e6
  }
  series.counterFrom({ name: 'process_cpu_seconds_total', help: 'User and system CPU time.' }, cpuSeconds)
  series.gauge({ name: 'process_resident_memory_bytes', help: 'Resident memory.' }, () =>
    process.memoryUsage.rss(),
  )
  series.gauge(
    { name: 'process_start_time_seconds', help: 'When the process started, in Unix time.' },
    () => performance.timeOrigin / 1000,
  )
  series.gauge(
    { name: 'nodejs_heap_size_used_bytes', help: 'JavaScript heap in use.' },
    () => process.memoryUsage().heapUsed,
  )
  return registry
}
