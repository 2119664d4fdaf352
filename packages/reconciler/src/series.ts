import { type Cell, type Histogram, SeriesSet } from 'keelson/metrics'
import { Priority, type QueueObserver, type WorkQueue } from 'keelson/workqueue'
import type { Registry } from 'prom-client'

// The names, types and labels of controller-runtime, so that its dashboards and alerts work unchanged.
const QUEUE_BUCKETS = [1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, 10, 100, 1000]
const DEPTH = { name: 'workqueue_depth', help: 'Keys that are waiting for a worker.' }
const ADDS = { name: 'workqueue_adds_total', help: 'Keys that became due.' }
const RETRIES = { name: 'workqueue_retries_total', help: 'Keys that were queued again with backoff.' }
const WAITED = {
  name: 'workqueue_queue_duration_seconds',
  help: 'How long keys waited for a worker.',
  buckets: QUEUE_BUCKETS,
}
const WORKED = {
  name: 'workqueue_work_duration_seconds',
  help: 'How long keys were worked on.',
  buckets: QUEUE_BUCKETS,
}
const UNFINISHED = {
  name: 'workqueue_unfinished_work_seconds',
  help: 'The summed age of the runs in progress.',
}
const LONGEST = {
  name: 'workqueue_longest_running_processor_seconds',
  help: 'The age of the oldest run in progress.',
}
const RUNS = { name: 'controller_runtime_reconcile_total', help: 'Reconciles, by result.' }
const ERRORS = { name: 'controller_runtime_reconcile_errors_total', help: 'Reconciles that failed.' }
const TERMINAL = {
  name: 'controller_runtime_terminal_reconcile_errors_total',
  help: 'Reconciles that failed and are not retried.',
}
const TIMEOUTS = {
  name: 'controller_runtime_reconcile_timeouts_total',
  help: 'Reconciles that passed their timeout.',
}
const TIME = {
  name: 'controller_runtime_reconcile_time_seconds',
  help: 'How long reconciles took.',
  buckets: [
    0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.25,
    1.5, 1.75, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 40, 50, 60,
  ],
}
const MAX_WORKERS = {
  name: 'controller_runtime_max_concurrent_reconciles',
  help: 'How many reconciles may run at once.',
}
const WORKERS = { name: 'controller_runtime_active_workers', help: 'Reconciles in progress.' }
const SKIPPED = {
  name: 'keelson_skipped_writes_total',
  help: 'Applies that were not sent because they would change nothing.',
}
const PRUNED = { name: 'keelson_pruned_children_total', help: 'Children that prune deleted.' }
const SLOWED = {
  name: 'keelson_slowed_keys_total',
  help: 'Times a key was delayed because it is woken without pause.',
}

/** The counters and histograms of a work queue. */
export function observeQueue(series: SeriesSet, name: string): QueueObserver {
  const [adds, retries] = [series.counter(ADDS, { name }), series.counter(RETRIES, { name })]
  const [waited, worked] = [series.histogram(WAITED, { name }), series.histogram(WORKED, { name })]
  return {
    added: () => adds.value++,
    retried: () => retries.value++,
    started: (milliseconds) => waited.observe(milliseconds / 1000),
    finished: (milliseconds) => worked.observe(milliseconds / 1000),
  }
}

/** The metrics of one controller, which go when it is removed. */
export class ControllerSeries implements Disposable {
  readonly queue: QueueObserver
  readonly results: Readonly<Record<'success' | 'error' | 'requeue' | 'requeue_after', Cell>>
  readonly errors: Cell
  readonly terminalErrors: Cell
  readonly timeouts: Cell
  readonly seconds: Histogram
  readonly skippedWrites: Cell
  readonly prunedChildren: Cell
  readonly slowedKeys: Cell
  readonly #name: string
  readonly #series: SeriesSet

  constructor(registry: Registry | undefined, name: string) {
    const series = (this.#series = new SeriesSet(registry, { controller: name }))
    const runs = (result: string): Cell => series.counter(RUNS, { result })
    this.#name = name
    this.queue = observeQueue(series, name)
    this.results = {
      success: runs('success'),
      error: runs('error'),
      requeue: runs('requeue'),
      requeue_after: runs('requeue_after'),
    }
    this.errors = series.counter(ERRORS)
    this.terminalErrors = series.counter(TERMINAL)
    this.timeouts = series.counter(TIMEOUTS)
    this.seconds = series.histogram(TIME)
    this.skippedWrites = series.counter(SKIPPED)
    this.prunedChildren = series.counter(PRUNED)
    this.slowedKeys = series.counter(SLOWED)
  }

  /** `ages` gives the seconds for which each run in progress has been running. */
  gauge(queue: WorkQueue, concurrency: number, ages: () => number[]): void {
    const [series, name] = [this.#series, this.#name]
    for (const priority of Object.values(Priority)) {
      series.gauge(DEPTH, () => queue.depth(priority), { name, priority: String(priority) })
    }
    series.gauge(UNFINISHED, () => ages().reduce((a, b) => a + b, 0), { name })
    series.gauge(LONGEST, () => ages().reduce((a, b) => Math.max(a, b), 0), { name })
    series.gauge(MAX_WORKERS, () => concurrency)
    series.gauge(WORKERS, () => ages().length)
  }

  [Symbol.dispose](): void {
    this.#series[Symbol.dispose]()
  }
}
