import os from 'node:os'
import { KeelsonError } from 'keelson/decoder'
import { Timer } from 'keelson/workqueue'

/** This replica can no longer be sure that it holds its Lease. It is the reason with which `ctx.signal` aborts. */
export class LeaseLostError extends KeelsonError {}

/** One moment on three clocks, in milliseconds. */
export interface Moment {
  readonly monotonic: number
  readonly wall: number
  readonly sinceBoot: number
}

export function now(): Moment {
  return { monotonic: performance.now(), wall: Date.now(), sinceBoot: os.uptime() * 1000 }
}

/**
 * The monotonic clock stands still while the system is suspended, and the wall clock can be set. The
 * uptime does neither, but is slow to read, so it is asked only when those two disagree.
 */
function hasPassed(milliseconds: number, since: Moment): boolean {
  return (
    performance.now() - since.monotonic >= milliseconds ||
    (Date.now() - since.wall >= milliseconds && os.uptime() * 1000 - since.sinceBoot >= milliseconds)
  )
}

/** How long this replica may act on a Lease: until `renewDeadline` after it sent its last stored renewal. */
export class Tenure {
  readonly #lease: string
  readonly #renewDeadline: number
  readonly #onLoss: (error: LeaseLostError) => void
  #renewed: Moment | undefined
  #timer: Timer | undefined

  constructor(lease: string, renewDeadline: number, onLoss: (error: LeaseLostError) => void) {
    this.#lease = lease
    this.#renewDeadline = renewDeadline
    this.#onLoss = onLoss
  }

  /** Reads the clocks, so it is right after a pause, before any timer has fired. */
  get isValid(): boolean {
    if (!this.#renewed) return false
    if (!hasPassed(this.#renewDeadline, this.#renewed)) return true
    // The caller may be in the middle of a request that the loss would abort.
    queueMicrotask(() => this.#check())
    return false
  }

  /** Begins or extends it. Gives `false`, and does neither, if the renewal came too late. */
  renew(sent: Moment): boolean {
    if (!this.#check() || hasPassed(this.#renewDeadline, sent)) return false
    this.end()
    this.#renewed = sent
    this.#timer = new Timer(sent.monotonic + this.#renewDeadline - performance.now(), () => this.#runOut())
    return true
  }

  /** Does nothing unless there is a tenure to lose. */
  lose(why: string): void {
    if (!this.#renewed) return
    this.end()
    this.#onLoss(new LeaseLostError(`Lost the Lease ${this.#lease}: ${why}`))
  }

  /** Ends it without a loss. */
  end(): void {
    this.#renewed = undefined
    this.#timer?.[Symbol.dispose]()
  }

  /** Gives `false` if the tenure turns out to have run out. */
  #check(): boolean {
    if (!this.#renewed || !hasPassed(this.#renewDeadline, this.#renewed)) return true
    this.#runOut()
    return false
  }

  #runOut(): void {
    this.lose(`it was not renewed within ${Math.round(this.#renewDeadline)} ms`)
  }
}
