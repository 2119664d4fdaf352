import { type Backoff, backoffDelay, DEFAULT_BACKOFF } from './backoff.ts'
import { type Linked, ReadySet } from './ready-set.ts'
import { abortable, Timer } from './timer.ts'

/** The two priorities that Keelson uses, numbered as in controller-runtime. Any number will do. */
export const Priority = { live: 0, background: -100 } as const

/** Told what the queue does, for metrics. Times are in milliseconds. */
export interface QueueObserver {
  added(): void
  retried(): void
  started(waited: number): void
  finished(worked: number): void
}

export interface WorkQueueOptions {
  /** Groups take turns within a priority, so that one cannot starve another. */
  groupOf?: (key: string) => string
  backoff?: Backoff
  observer?: QueueObserver
  /** Called whenever a key becomes ready, for a consumer that uses `take`. */
  onReady?: () => void
  /** A monotonic clock in milliseconds. */
  now?: () => number
}

export interface AddOptions {
  readonly priority?: number
  /** Milliseconds to wait first. The earliest of a key's pending adds wins. */
  readonly after?: number
}

interface Item extends Linked<Item> {
  readonly key: string
  /** The highest priority among the adds since the key was last taken. */
  priority: number
  /** Due to run. A due item is in the ready set unless it is active, and has no delay. */
  due: boolean
  /** Taken and not yet done. */
  active: boolean
  /** When it was taken if it is active, else when it became ready. */
  since: number
  activePriority: number
  delay: { readonly timer: Timer; readonly until: number } | undefined
}

/**
 * Keys in, keys out. A key is handed out to one consumer at a time, and any number of adds while it
 * waits or runs give exactly one more run. The consumer owes a `done` for each key it takes.
 */
export class WorkQueue implements Disposable {
  readonly #items = new Map<string, Item>()
  readonly #ready = new ReadySet<Item>()
  readonly #failures = new Map<string, number>()
  readonly #options: WorkQueueOptions
  readonly #now: () => number
  #nextReady: PromiseWithResolvers<void> | undefined
  #closed = false

  constructor(options: WorkQueueOptions = {}) {
    this.#options = options
    this.#now = options.now ?? performance.now.bind(performance)
  }

  /** How many keys could be taken now, in all or at one priority. */
  depth(priority?: number): number {
    return this.#ready.depth(priority)
  }

  /** Whether the key will run (again) as soon as a consumer is free. */
  isDue(key: string): boolean {
    return this.#items.get(key)?.due ?? false
  }

  /** Milliseconds until the key's delayed add, if it has one. */
  delayOf(key: string): number | undefined {
    const delay = this.#items.get(key)?.delay
    return delay && Math.max(0, delay.until - this.#now())
  }

  /** The priority at which a key in progress was taken. */
  priorityOf(key: string): number {
    return this.#items.get(key)?.activePriority ?? Priority.live
  }

  failuresOf(key: string): number {
    return this.#failures.get(key) ?? 0
  }

  add(key: string, options?: AddOptions): void {
    if (this.#closed) return
    const priority = options?.priority ?? Priority.live
    const after = options?.after ?? 0
    const item = this.#items.get(key) ?? this.#track(key)
    if (priority > item.priority || !(item.due || item.delay)) {
      item.priority = priority
      if (item.lane) {
        this.#ready.remove(item)
        this.#enqueue(item)
      }
    }
    if (item.due) return
    if (after > 0) this.#delay(item, after)
    else this.#makeDue(item)
  }

  /** Adds the key after its next backoff delay, and returns that delay. */
  retry(key: string, options?: Pick<AddOptions, 'priority'>): number {
    const failures = this.failuresOf(key) + 1
    this.#failures.set(key, failures)
    this.#options.observer?.retried()
    const after = backoffDelay(this.#options.backoff ?? DEFAULT_BACKOFF, failures)
    this.add(key, { ...options, after })
    return after
  }

  /** Resets the key's backoff. */
  forget(key: string): void {
    if (this.#failures.size > 0) this.#failures.delete(key)
  }

  /** The next key, if one is ready. */
  take(): string | undefined {
    const item = this.#closed ? undefined : this.#ready.shift()
    if (!item) return undefined
    item.due = false
    item.active = true
    item.activePriority = item.priority
    const now = this.#now()
    this.#options.observer?.started(now - item.since)
    item.since = now
    return item.key
  }

  /** Waits for the next key. Gives `undefined` once the queue is disposed. */
  async get(signal?: AbortSignal): Promise<string | undefined> {
    for (;;) {
      const key = this.take()
      if (key !== undefined || this.#closed) return key
      this.#nextReady ??= Promise.withResolvers()
      await abortable(this.#nextReady.promise, signal)
    }
  }

  done(key: string): void {
    const item = this.#items.get(key)
    if (!item?.active) return
    item.active = false
    const now = this.#now()
    this.#options.observer?.finished(now - item.since)
    item.since = now
    if (item.due) this.#enqueue(item)
    else if (!item.delay) this.#items.delete(key)
  }

  /** Drops what waits and refuses further adds. Keys in progress can still be `done`. */
  [Symbol.dispose](): void {
    this.#closed = true
    for (const item of this.#items.values()) {
      this.#cancelDelay(item)
      this.#ready.remove(item)
      item.due = false
      if (!item.active) this.#items.delete(item.key)
    }
    this.#failures.clear()
    this.#nextReady?.resolve()
  }

  #track(key: string): Item {
    const item: Item = {
      key,
      priority: 0,
      due: false,
      active: false,
      since: 0,
      activePriority: 0,
      delay: undefined,
      lane: undefined,
      previous: undefined,
      next: undefined,
    }
    this.#items.set(key, item)
    return item
  }

  #delay(item: Item, after: number): void {
    const until = this.#now() + after
    if (item.delay && item.delay.until <= until) return
    this.#cancelDelay(item)
    item.delay = { until, timer: new Timer(after, () => this.#makeDue(item)) }
  }

  #cancelDelay(item: Item): void {
    item.delay?.timer[Symbol.dispose]()
    item.delay = undefined
  }

  #makeDue(item: Item): void {
    this.#cancelDelay(item)
    item.due = true
    this.#options.observer?.added()
    if (item.active) return
    item.since = this.#now()
    this.#enqueue(item)
  }

  #enqueue(item: Item): void {
    this.#ready.push(item, item.priority, this.#options.groupOf?.(item.key) ?? '')
    this.#nextReady?.resolve()
    this.#nextReady = undefined
    this.#options.onReady?.()
  }
}
