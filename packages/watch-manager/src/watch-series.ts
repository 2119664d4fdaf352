import type { Change, KindCache, RestartReason } from 'keelson/informer'
import { type Cell, SeriesSet } from 'keelson/metrics'
import type { Registry } from 'prom-client'

const STATE = { name: 'keelson_watch_state', help: '1 for the state that the watch is in, 0 for the others.' }
const HOLDERS = {
  name: 'keelson_watch_holders',
  help: 'How many controllers, reconciled keys and handles hold the watch.',
}
const RESTARTS = { name: 'keelson_watch_restarts_total', help: 'Times the watch started again, by reason.' }
const EVENTS = { name: 'keelson_watch_events_total', help: 'Changes seen after the first list, by type.' }
const OBJECTS = { name: 'keelson_cache_objects', help: 'Objects in the cache.' }
const BYTES = { name: 'keelson_cache_bytes', help: 'Bytes that the cached objects take.' }
const DECODE_FAILURES = {
  name: 'keelson_decode_failures_total',
  help: 'Object versions that failed a schema.',
}

/** The metrics of one watch, which go when it closes. */
export class WatchSeries implements Disposable {
  readonly decodeFailures: Cell
  readonly #series: SeriesSet
  readonly #restarts = new Map<RestartReason, Cell>()
  readonly #added: Cell
  readonly #modified: Cell
  readonly #deleted: Cell

  constructor(registry: Registry | undefined, cache: KindCache, holders: () => number) {
    const { group, version, kind } = cache.kind
    const series = (this.#series = new SeriesSet(registry, { group, version, kind }))
    for (const state of ['syncing', 'synced', 'reconnecting', 'unavailable']) {
      series.gauge(STATE, () => Number(cache.informers.state.phase === state), { state })
    }
    series.gauge(HOLDERS, holders)
    series.gauge(OBJECTS, () => cache.objects)
    series.gauge(BYTES, () => cache.bytes)
    this.decodeFailures = series.counter(DECODE_FAILURES)
    this.#added = series.counter(EVENTS, { type: 'added' })
    this.#modified = series.counter(EVENTS, { type: 'modified' })
    this.#deleted = series.counter(EVENTS, { type: 'deleted' })
    this.#restarts.set('ended', series.counter(RESTARTS, { reason: 'ended' }))
  }

  changed({ old, next }: Change): void {
    const counter = old ? (next ? this.#modified : this.#deleted) : this.#added
    counter.value++
  }

  restarted(reason: RestartReason): void {
    const counter = this.#restarts.get(reason) ?? this.#series.counter(RESTARTS, { reason })
    this.#restarts.set(reason, counter)
    counter.value++
  }

  [Symbol.dispose](): void {
    this.#series[Symbol.dispose]()
  }
}
