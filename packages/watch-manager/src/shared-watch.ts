import type { Client } from 'keelson/client'
import { isSecret, type Kind } from 'keelson/decoder'
import {
  type BodyFilter,
  type Change,
  type Informer,
  KindCache,
  type Narrowing,
  type Recent,
  type StreamingSupport,
  type WatchState,
} from 'keelson/informer'
import { Timer } from 'keelson/workqueue'
import type { Registry } from 'prom-client'
import { Dependents } from './dependents.ts'
import type { Logger } from './logger.ts'
import { WatchSeries } from './watch-series.ts'

/** Who holds a watch. One holder may hold it many times. */
export interface Holder {
  readonly name: string
  /** Which bodies it needs in memory. Without this, all. */
  readonly needsBody?: BodyFilter | undefined
}

export interface WatchListener {
  changed?(change: Change): void
  /** An informer's first list is in its store. No change is told for those objects. */
  filled?(informer: Informer): void
  stateChanged?(informer: Informer, was: WatchState): void
}

export interface SharedWatchOptions {
  readonly client: Client
  readonly kind: Kind
  readonly narrowing: Narrowing
  readonly recent: Recent
  readonly streaming: StreamingSupport
  readonly registry: Registry | undefined
  readonly log: Logger
  readonly idleTimeout: number
  readonly onClose: () => void
}

const REPEAT_TROUBLE_MILLISECONDS = 10 * 60_000

/** Made apart from the watch, so that a stream that is kept does not keep the cache. */
function reporter(log: Logger, confidential: boolean): SharedWatch['report'] {
  if (!confidential) return (err, message) => log.error({ err }, message)
  return (_, message) => log.error(`${message}; the error is withheld, since it may quote a Secret's data`)
}

/** The one watch of a GVK. The last release starts a timer that closes it, and a new hold cancels that. */
export class SharedWatch implements Disposable {
  readonly cache: KindCache
  readonly dependents = new Dependents()
  readonly log: Logger
  /** Logs what the user's own code threw when it was handed one of this kind's objects. */
  readonly report: (error: unknown, message: string) => void
  readonly #options: SharedWatchOptions
  readonly #series: WatchSeries
  readonly #holds = new Map<Holder, number>()
  readonly #listeners = new Set<WatchListener>()
  #idleTimer: Timer | undefined
  #closed = false
  #trouble: { message: string; loggedAt: number } | undefined

  constructor(options: SharedWatchOptions) {
    this.#options = options
    const { gvk } = options.kind
    const log = (this.log = options.log.child({ watch: gvk }))
    this.report = reporter(log, isSecret(options.kind))
    this.cache = new KindCache({
      ...options,
      observer: {
        changed: (change) => {
          this.#series.changed(change)
          for (const listener of this.#listeners) listener.changed?.(change)
          this.dependents.route(gvk, change)
        },
        filled: (informer) => {
          for (const listener of this.#listeners) listener.filled?.(informer)
        },
        stateChanged: (informer, was) => this.#stateChanged(informer, was),
        restarted: (reason) => {
          this.#series.restarted(reason)
          if (reason === 'unavailable') this.#logTrouble(this.state)
        },
        invalid: (error) => {
          this.#series.decodeFailures.value++
          log.warn({ object: error.object }, error.message)
        },
        report: this.report,
      },
    })
    this.#series = new WatchSeries(options.registry, this.cache, () =>
      this.#holds.values().reduce((a, b) => a + b, 0),
    )
  }

  get state(): WatchState {
    return this.cache.informers.state
  }

  /** How many holds each holder has, by name. */
  get holders(): Record<string, number> {
    const counts = new Map<string, number>()
    for (const [{ name }, holds] of this.#holds) counts.set(name, (counts.get(name) ?? 0) + holds)
    return Object.fromEntries(counts)
  }

  /** The caller owes one `release` for each. */
  hold(holder: Holder): void {
    this.#idleTimer?.[Symbol.dispose]()
    this.#idleTimer = undefined
    const holds = this.#holds.get(holder) ?? 0
    this.#holds.set(holder, holds + 1)
    if (holds === 0) this.#filterBodies()
  }

  release(holder: Holder): void {
    const holds = (this.#holds.get(holder) ?? 0) - 1
    if (holds > 0) return void this.#holds.set(holder, holds)
    if (!this.#holds.delete(holder) || this.#closed) return
    if (this.#holds.size > 0) this.#filterBodies()
    // A watch that is failing has no cache worth keeping, and would go on asking.
    else if (this.state.phase === 'unavailable') this[Symbol.dispose]()
    else this.#idleTimer = new Timer(this.#options.idleTimeout, () => this[Symbol.dispose]())
  }

  /** A listener must not throw. */
  listen(listener: WatchListener): Disposable {
    this.#listeners.add(listener)
    return { [Symbol.dispose]: () => void this.#listeners.delete(listener) }
  }

  [Symbol.dispose](): void {
    if (this.#closed) return
    this.#closed = true
    this.#idleTimer?.[Symbol.dispose]()
    this.cache[Symbol.dispose]()
    this.#series[Symbol.dispose]()
    this.#options.onClose()
    this.log.debug('Watch closed')
  }

  #filterBodies(): void {
    const filters = this.#holds
      .keys()
      .map(({ needsBody }) => needsBody)
      .toArray()
    const all = filters.includes(undefined)
    this.cache.filterBodies(all ? undefined : (metadata) => filters.some((needs) => needs?.(metadata)))
  }

  #stateChanged(informer: Informer, was: WatchState): void {
    const { state } = informer
    if (state.phase === 'unavailable' && this.#holds.size === 0) return this[Symbol.dispose]()
    this.#logTrouble(state)
    if (this.#trouble && this.state.phase === 'synced') {
      this.#trouble = undefined
      this.log.info('Watch recovered')
    }
    for (const listener of this.#listeners) listener.stateChanged?.(informer, was)
    if (was.phase === 'unavailable' && state.phase === 'synced')
      this.dependents.wakeWaiting(this.cache.kind.gvk)
  }

  #logTrouble({ error }: WatchState): void {
    if (!error) return
    const [last, now] = [this.#trouble, performance.now()]
    if (last && now - last.loggedAt < (last.message === error.message ? REPEAT_TROUBLE_MILLISECONDS : 10_000))
      return
    this.#trouble = { message: error.message, loggedAt: now }
    this.log.error(`Cannot watch ${this.cache.kind.gvk}, and will keep trying: ${error.message}`)
  }
}
