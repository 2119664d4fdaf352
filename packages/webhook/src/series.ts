import { type Cell, type Histogram, SeriesSet } from 'keelson/metrics'
import type { Registry } from 'prom-client'

// The names, types and labels of controller-runtime, so that its dashboards and alerts work unchanged.
const REQUESTS = {
  name: 'controller_runtime_webhook_requests_total',
  help: 'Webhook requests, by HTTP status.',
}
const IN_FLIGHT = {
  name: 'controller_runtime_webhook_requests_in_flight',
  help: 'Webhook requests being served.',
}
const LATENCY = {
  name: 'controller_runtime_webhook_latency_seconds',
  help: 'How long webhook requests took.',
  buckets: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10],
}

/** The metrics of one path. A denial counts as 200, since that is the status of its answer. */
export class WebhookSeries implements Disposable {
  readonly #set: SeriesSet
  readonly #latency: Histogram
  readonly #byCode = new Map<number, Cell>()
  #inFlight = 0

  constructor(registry: Registry | undefined, path: string) {
    this.#set = new SeriesSet(registry, { webhook: path })
    this.#latency = this.#set.histogram(LATENCY)
    this.#set.gauge(IN_FLIGHT, () => this.#inFlight)
    for (const code of [200, 500]) this.#counter(code)
  }

  /** Gives the time to pass to `ended`. */
  began(): number {
    this.#inFlight++
    return performance.now()
  }

  ended(began: number, code: number): void {
    this.#inFlight--
    this.#counter(code).value++
    this.#latency.observe((performance.now() - began) / 1000)
  }

  [Symbol.dispose](): void {
    this.#set[Symbol.dispose]()
  }

  #counter(code: number): Cell {
    let cell = this.#byCode.get(code)
    if (!cell) this.#byCode.set(code, (cell = this.#set.counter(REQUESTS, { code: String(code) })))
    return cell
  }
}
