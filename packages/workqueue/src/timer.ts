/** `setTimeout` fires at once when given more than this, about 25 days. */
const LONGEST_TIMEOUT = 2 ** 31 - 1

/** A one-shot timer of any length. Disposing it cancels it. */
export class Timer implements Disposable {
  #timeout: NodeJS.Timeout | undefined

  constructor(milliseconds: number, fire: () => void) {
    this.#wait(milliseconds, fire)
  }

  #wait(remaining: number, fire: () => void): void {
    this.#timeout =
      remaining > LONGEST_TIMEOUT
        ? setTimeout(() => this.#wait(remaining - LONGEST_TIMEOUT, fire), LONGEST_TIMEOUT)
        : setTimeout(fire, Math.ceil(Math.max(0, remaining)))
  }

  [Symbol.dispose](): void {
    clearTimeout(this.#timeout)
  }
}

/** Settles as `promise` does, or rejects with the signal's reason as soon as it aborts. */
export function abortable<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return promise
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason)
    if (signal.aborted) abort()
    else signal.addEventListener('abort', abort, { once: true })
    promise.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort))
  })
}

/** Waits for any length of time. Rejects with the signal's reason when it aborts. */
export async function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>()
  const timer = new Timer(milliseconds, resolve)
  try {
    await abortable(promise, signal)
  } finally {
    timer[Symbol.dispose]()
  }
}
