import type { Observer, Operator, Subscriber, Subscription, TeardownLogic } from 'rxjs'
// The one class, without the 200 other modules that the package's index loads.
import { Observable } from 'rxjs/internal/Observable'

/** RxJS rethrows a subscriber's error from a timer, which ends the process. This reports it instead. */
export class GuardedObservable<T> extends Observable<T> {
  readonly #report: (error: unknown) => void

  constructor(report: (error: unknown) => void, subscribe?: (subscriber: Subscriber<T>) => TeardownLogic) {
    super(subscribe)
    this.#report = report
  }

  /** Keeps the guard through `pipe`. */
  override lift<R>(operator?: Operator<T, R>): Observable<R> {
    return Object.assign(new GuardedObservable<R>(this.#report), { source: this, operator })
  }

  override subscribe(
    first?: Partial<Observer<T>> | ((value: T) => void) | null,
    error?: ((error: unknown) => void) | null,
    complete?: (() => void) | null,
  ): Subscription {
    // An operator's own subscriber passes errors on down the pipe.
    if (first && 'unsubscribe' in first) return super.subscribe(first)
    const observer = typeof first === 'function' || !first ? { next: first, error, complete } : first
    const guard = (call: () => unknown): void => {
      try {
        const result = call()
        if (result instanceof Promise) result.catch(this.#report)
      } catch (thrown) {
        this.#report(thrown)
      }
    }
    return super.subscribe({
      next: (value) => guard(() => observer.next?.(value)),
      error: (failure) => (observer.error ? guard(() => observer.error?.(failure)) : this.#report(failure)),
      complete: () => guard(() => observer.complete?.()),
    })
  }
}
