import { type Cell, type Histogram, SeriesSet } from 'keelson/metrics'
import type { Registry } from 'prom-client'

const REQUESTS = {
  name: 'rest_client_requests_total',
  help: 'Number of HTTP requests, partitioned by status code, method, and host.',
}
const DURATION = {
  name: 'rest_client_request_duration_seconds',
  help: 'Request latency in seconds. Broken down by verb, and host.',
  buckets: [0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60],
}

interface Report {
  holders: number
  readonly series: SeriesSet
  readonly methods: Map<string, { duration: Histogram; codes: Map<number, Cell> }>
}

/** client-go's request metrics, on any number of registries. */
export class RequestMetrics {
  readonly #host: string
  readonly #reports = new Map<Registry, Report>()

  constructor(host: string) {
    this.#host = host
  }

  reportTo(registry: Registry): Disposable {
    const report = this.#reports.get(registry) ?? {
      holders: 0,
      series: new SeriesSet(registry, { host: this.#host }),
      methods: new Map(),
    }
    this.#reports.set(registry, report)
    report.holders++
    const hold = new DisposableStack()
    hold.defer(() => {
      if (--report.holders > 0) return
      report.series[Symbol.dispose]()
      this.#reports.delete(registry)
    })
    return hold
  }

  /** `status` is 0 where there was no answer. A watch has no `seconds`. */
  record(method: string, status: number, seconds?: number): void {
    for (const { series, methods } of this.#reports.values()) {
      let tallies = methods.get(method)
      if (!tallies) {
        tallies = { duration: series.histogram(DURATION, { verb: method }), codes: new Map() }
        methods.set(method, tallies)
      }
      let count = tallies.codes.get(status)
      if (!count) {
        count = series.counter(REQUESTS, { code: status ? String(status) : '<error>', method })
        tallies.codes.set(status, count)
      }
      count.value++
      if (seconds !== undefined) tallies.duration.observe(seconds)
    }
  }
}
