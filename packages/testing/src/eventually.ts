import { setTimeout as sleep } from 'node:timers/promises'
import { inspect } from 'node:util'

export interface EventuallyOptions {
  /** Milliseconds until giving up. Default: 30,000. */
  timeout?: number
  /** Milliseconds between attempts. Default: 25. */
  interval?: number
  signal?: AbortSignal
}

/**
 * Calls `check` until it passes, and returns its value. It fails by throwing or by returning `false` or
 * `null`. `undefined` passes, because a callback of assertions returns it: to wait for a value that may
 * be undefined, return `value ?? null`. The timeout also ends the wait for a check that never settles.
 */
export async function eventually<T>(
  check: () => T | PromiseLike<T>,
  { timeout = 30_000, interval = 25, signal }: EventuallyOptions = {},
): Promise<Exclude<T, false | null>> {
  for (const [name, value] of Object.entries({ timeout, interval })) {
    if (!(typeof value === 'number' && value >= 0 && value < 2 ** 31)) {
      throw new RangeError(`${name} must be from 0 to ${2 ** 31 - 1} milliseconds, not ${inspect(value)}`)
    }
  }
  signal?.throwIfAborted()
  // Made here, so that its stack shows the caller.
  const expired = new Error()
  let last = 'the check never returned'
  const { promise: ended, reject } = Promise.withResolvers<never>()
  const abort = (): void => reject(signal?.reason)
  signal?.addEventListener('abort', abort)
  const timer = setTimeout(() => {
    expired.message = `Gave up after ${timeout} ms: ${last}`
    reject(expired)
  }, timeout)
  try {
    for (;;) {
      const [outcome] = await Promise.race([Promise.allSettled([Promise.try(check)]), ended])
      if (outcome.status === 'rejected') {
        expired.cause = outcome.reason
        last = outcome.reason instanceof Error ? outcome.reason.message : inspect(outcome.reason)
      } else if (outcome.value === false || outcome.value === null) {
        delete expired.cause
        last = `${check.toString()} returned ${inspect(outcome.value)}`
      } else {
        return outcome.value as Exclude<T, false | null>
      }
      await Promise.race([sleep(interval, undefined, { ref: false }), ended])
    }
  } finally {
    clearTimeout(timer)
    signal?.removeEventListener('abort', abort)
  }
}
