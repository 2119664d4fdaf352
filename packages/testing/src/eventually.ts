import { setTimeout as sleep } from 'node:timers/promises'
import { inspect } from 'node:util'
import { checkOptions, type Duration, toMilliseconds } from 'keelson/decoder'

export interface EventuallyOptions {
  /** Default: 30 s. */
  timeout?: Duration
  /** The pause between attempts. Default: 25 ms. */
  interval?: Duration
  signal?: AbortSignal
}

/** Refuses a check that returns a value only sometimes, since its `undefined` would pass. */
type Decisive<T> = [T] extends [void]
  ? unknown
  : unknown extends T
    ? unknown
    : undefined extends T
      ? { 'undefined passes, so return value ?? null': never }
      : unknown

const longestTimer = 2 ** 31 - 1

/**
 * Calls `check` until it passes, and returns its value. It fails by throwing or by returning `false` or
 * `null`. `undefined` passes, because a callback of assertions returns it: to wait for a value that may
 * be undefined, return `value ?? null`. The timeout also ends the wait for a check that never settles.
 */
export async function eventually<T>(
  check: (() => T | PromiseLike<T>) & NoInfer<Decisive<T>>,
  options: EventuallyOptions = {},
): Promise<Exclude<T, false | null>> {
  checkOptions('eventually()', options, ['timeout', 'interval', 'signal'])
  const { signal } = options
  const timeout = Math.min(toMilliseconds(options.timeout ?? '30s', 'timeout'), longestTimer)
  const interval = Math.min(toMilliseconds(options.interval ?? 25, 'interval'), longestTimer)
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
      const [outcome] = await Promise.race([Promise.allSettled([Promise.try<T, []>(check)]), ended])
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
