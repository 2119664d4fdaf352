import {
  ApiError,
  ExpiredError,
  ForbiddenError,
  isTooLargeVersion,
  TooManyRequestsError,
  UnknownKindError,
} from 'keelson/client'
import { isNewer, KeelsonError, UsageError, WireError } from 'keelson/decoder'
import { jitter, sleep, Timer } from 'keelson/workqueue'
import { pagedList, resumeWatch, type Sink, streamList, type StreamingSupport } from './list-watch.ts'
import type { Source } from './source.ts'

export type RestartReason = 'ended' | 'broken' | 'expired' | 'rewound' | 'unavailable' | 'relist'

export interface ReflectorHost extends Sink {
  /** Gives nothing if there is nothing for this reflector to watch. */
  source(signal: AbortSignal): Promise<Source | undefined>
  /** Where the watch has got to. */
  version(): string
  /** The server's versions have gone backwards, so none that is remembered means anything. */
  rewound(): void
  connected(): void
  failed(error: Error, lasting: boolean): void
  restarted(reason: RestartReason): void
}

/** Only a list finds an etcd restore whose revision has already caught up. */
const RELIST_MILLISECONDS = 10 * 3_600_000
/** A watch that lasts this long was healthy, and the next starts at once. */
const HEALTHY_MILLISECONDS = 1000
/** Watches that open and end at once, with no event, for this long are a failure. */
const FRUITLESS_MILLISECONDS = 5000
const SHORTEST_DELAY = 250
/** The longest wait: after a watch that opened, for a missing right or CRD, and for a server that is down. */
const LONGEST_DELAY = { opened: 2000, unavailable: 4000, down: 30_000 }
const LONGEST_RETRY_AFTER = 5 * 60_000

/** Whether asking again will fail too until someone steps in, so that what is cached must not be served. */
function isRefusal(error: Error): boolean {
  if (error instanceof ApiError) return error instanceof ForbiddenError || error.code === 405
  return error instanceof UnknownKindError || error instanceof UsageError
}

/** Keeps a sink equal to the server: list, watch, resume, and list again when resuming is not safe. */
export class Reflector {
  readonly #host: ReflectorHost
  readonly #streaming: StreamingSupport
  readonly #closed: AbortSignal
  /** What the next attempt does. `verify` resumes unless the server's version has gone backwards. */
  #next: 'list' | 'verify' | 'resume' = 'list'
  #relistAt = 0
  #troubleSince: number | undefined
  #openedAt: number | undefined
  /** When the first of the watches opened that have brought no event and have not lasted. */
  #fruitlessSince: number | undefined
  /** Ends the current attempt or wait. */
  #interrupt = new AbortController()

  constructor(host: ReflectorHost, streaming: StreamingSupport, closed: AbortSignal) {
    this.#host = host
    this.#streaming = streaming
    this.#closed = closed
    closed.addEventListener('abort', () => this.#interrupt.abort(closed.reason), { once: true })
  }

  /** Never rejects; resolves once closed, or if there is nothing to watch. */
  async run(): Promise<void> {
    while (!this.#closed.aborted) {
      const { signal } = (this.#interrupt = new AbortController())
      this.#openedAt = undefined
      let longestDelay = LONGEST_DELAY.opened
      let askedDelay = 0
      try {
        const source = await this.#host.source(signal)
        if (!source) return
        await this.#attempt(source, signal)
        if (!signal.aborted) this.#ended()
      } catch (error) {
        if (!signal.aborted) longestDelay = this.#recover(error as Error)
        if (error instanceof ApiError) askedDelay = Math.min(error.retryAfter ?? 0, LONGEST_RETRY_AFTER)
      }
      await sleep(Math.max(this.#delay(longestDelay), askedDelay), signal).catch(() => {})
    }
  }

  /** Starts over now, with a fresh list. */
  relist(): void {
    this.#relistAt = 0
    this.#host.restarted('relist')
    this.#interrupt.abort()
  }

  async #attempt(source: Source, signal: AbortSignal): Promise<void> {
    const host = this.#host
    if (performance.now() > this.#relistAt) this.#next = 'list'
    if (this.#next === 'verify') {
      const rewound = isNewer(host.version(), (await source.probe(signal)).version)
      if (rewound) this.#rewind()
      else this.#next = 'resume'
    }
    if (this.#next === 'list') {
      const sink = this.#listingSink(signal)
      if (await streamList(source, sink, this.#streaming, signal)) return
      await pagedList(source, sink, signal)
      this.#openedAt = undefined
    }
    await this.#resume(source, signal)
  }

  async #resume(source: Source, signal: AbortSignal): Promise<void> {
    const host = this.#host
    let lasting: Timer | undefined
    const works = (): void => {
      if (this.#fruitlessSince === undefined) return
      this.#fruitlessSince = undefined
      host.connected()
    }
    const onOpen = (): void => {
      this.#openedAt = performance.now()
      if (!this.#isFruitless) host.connected()
      this.#fruitlessSince ??= this.#openedAt
      lasting = new Timer(HEALTHY_MILLISECONDS, works)
    }
    const onEvent: Sink['event'] = (type, object) => {
      works()
      host.event(type, object)
    }
    try {
      await resumeWatch(source, host.version(), signal, { onOpen, onEvent })
    } finally {
      lasting?.[Symbol.dispose]()
    }
  }

  get #isFruitless(): boolean {
    return performance.now() - (this.#fruitlessSince ?? Infinity) >= FRUITLESS_MILLISECONDS
  }

  #ended(): void {
    this.#host.restarted('ended')
    if (this.#isFruitless) this.#host.failed(new KeelsonError('Each watch ends as soon as it opens'), false)
  }

  #listingSink(signal: AbortSignal): Sink {
    return {
      event: (type, object) => this.#host.event(type, object),
      beginList: () => {
        const list = this.#host.beginList()
        const commit = (version: string, watching: boolean): void => {
          signal.throwIfAborted()
          this.#next = 'resume'
          this.#fruitlessSince = undefined
          this.#openedAt = performance.now()
          this.#relistAt = this.#openedAt + jitter(RELIST_MILLISECONDS)
          list.commit(version, watching)
        }
        return { ...list, commit }
      },
    }
  }

  #rewind(): void {
    this.#next = 'list'
    this.#host.rewound()
    this.#host.restarted('rewound')
  }

  /** Decides what follows an error, and gives the longest time to wait first. */
  #recover(error: Error): number {
    const opened = this.#openedAt !== undefined
    if (isRefusal(error)) {
      if (error instanceof UnknownKindError) this.#next = 'list'
      this.#host.restarted('unavailable')
      this.#host.failed(error, true)
      return LONGEST_DELAY.unavailable
    }
    if (isTooLargeVersion(error)) this.#rewind()
    else if (error instanceof ExpiredError) {
      this.#next = 'list'
      this.#host.restarted('expired')
    } else {
      // A server that was out of reach may have been restored meanwhile, and have passed our version.
      const wasDown = this.#next === 'verify' && !opened && !(error instanceof TooManyRequestsError)
      // Unlike a broken connection, these may have left an event half taken, and would come again.
      const unreadable = error instanceof WireError || !(error instanceof KeelsonError)
      this.#next = this.#next === 'list' || wasDown || unreadable ? 'list' : 'verify'
      this.#host.restarted('broken')
      if (!opened || unreadable || this.#isFruitless) this.#host.failed(error, false)
      if (!opened) return LONGEST_DELAY.down
    }
    return LONGEST_DELAY.opened
  }

  /** Half as long as the trouble has lasted, so that recovery is noticed soon after a short outage. */
  #delay(longest: number): number {
    const now = performance.now()
    if (now - (this.#openedAt ?? now) >= HEALTHY_MILLISECONDS) this.#troubleSince = undefined
    if (this.#troubleSince === undefined) {
      this.#troubleSince = now
      return Math.random() * 50
    }
    return jitter(Math.min(Math.max((now - this.#troubleSince) / 2, SHORTEST_DELAY), longest * 0.9))
  }
}
