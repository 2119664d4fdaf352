import { abortable, sleep, Timer } from 'keelson/workqueue'
import type { LeaseSettings } from './settings.ts'
import type { Trouble } from './trouble.ts'

export interface LeaseDuty {
  /** Does what is due, and gives the time of the next step on the monotonic clock. */
  step(signal: AbortSignal): Promise<number>
  /** Lets the others take over at once. */
  release(signal: AbortSignal): Promise<void>
}

/**
 * A Lease that is not released expires, so a longer one is worth a longer try. The most fits in the 5 s
 * that a Pod's grace period has beyond `shutdownTimeout`.
 */
function releaseTimeout(leaseDuration: number): number {
  return Math.min(Math.max(Math.round(leaseDuration / 10), 1500), 4000)
}

/** Runs a duty's steps and its release one at a time, so that two writes to a Lease never race. */
export class LeaseLoop {
  readonly #duty: LeaseDuty
  readonly #trouble: Trouble
  readonly #retryPeriod: number
  readonly #releaseTimeout: number
  #running: AbortController | undefined
  #ended: Promise<void> = Promise.resolve()
  #woken = Promise.withResolvers<void>()

  constructor(duty: LeaseDuty, trouble: Trouble, { retryPeriod, leaseDuration }: LeaseSettings) {
    this.#duty = duty
    this.#trouble = trouble
    this.#retryPeriod = retryPeriod
    this.#releaseTimeout = releaseTimeout(leaseDuration)
  }

  start(): void {
    if (this.#running) return
    const { signal } = (this.#running = new AbortController())
    this.#ended = this.#ended.then(() => this.#run(signal))
  }

  /** Brings the next step forward, unless the last one failed. */
  wake(): void {
    this.#woken.resolve()
  }

  /** Never rejects. The loop may be started again at once. */
  stop(release: boolean): Promise<void> {
    if (!this.#running) return this.#ended
    this.#running.abort()
    this.#running = undefined
    if (release) {
      this.#ended = this.#ended
        .then(() => this.#duty.release(AbortSignal.timeout(this.#releaseTimeout)))
        .catch(() => {})
    }
    return this.#ended
  }

  async #run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const began = performance.now()
      const woken = (this.#woken = Promise.withResolvers())
      try {
        const next = await this.#duty.step(signal)
        this.#trouble.set('requests', undefined)
        using _timer = new Timer(next - performance.now(), woken.resolve)
        await abortable(woken.promise, signal)
      } catch (error) {
        if (signal.aborted) return
        this.#trouble.set('requests', error as Error)
        await sleep(began + this.#retryPeriod - performance.now(), signal).catch(() => {})
      }
    }
  }
}
