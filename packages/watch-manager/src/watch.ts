import { checkOptions, type Kind, type KubeObject, type Ref, UsageError } from 'keelson/decoder'
import { type ListOptions, sameState, type WatchState } from 'keelson/informer'
import type { Observable, Subscriber } from 'rxjs'
import { GuardedObservable } from './guarded-observable.ts'
import type { Holder, SharedWatch, WatchListener } from './shared-watch.ts'
import { type WatchEvent, WatchEvents } from './watch-events.ts'

/** One user's hold on the watch of a kind, with that user's view of it. Dispose it when done. */
export class Watch<T extends KubeObject, Seen extends KubeObject = T> implements Disposable {
  readonly kind: Kind<T, Seen>
  readonly #holder: Holder
  readonly #namespace: string
  readonly #subscribers = new Set<{ complete(): void }>()
  /** Let go on disposal, so that a handle that is kept does not keep the cache. */
  #shared: SharedWatch | undefined

  constructor(shared: SharedWatch, kind: Kind<T, Seen>, holder: Holder, defaultNamespace: string) {
    this.kind = kind
    this.#shared = shared
    this.#holder = holder
    this.#namespace = defaultNamespace
    shared.hold(holder)
  }

  get state(): WatchState {
    return this.#shared?.state ?? { phase: 'closed' }
  }

  /**
   * Resolves once the cache is filled. Rejects with the reason if the kind is forbidden, not installed or
   * out of reach; the watch keeps trying, and asking again tries at once.
   */
  get synced(): Promise<void> {
    const wait = async (): Promise<void> => {
      await Promise.all(this.#held.cache.informers.all.map((informer) => informer.whenSynced()))
    }
    return wait()
  }

  /** An `added` for each cached object, then every change. Completes on disposal. */
  get events$(): Observable<WatchEvent<Seen>> {
    const { cache } = this.#held
    cache.checkSeen(this.kind, 'The events$')
    return this.#observable((subscriber, listen) => {
      const events = new WatchEvents(cache, this.kind as Kind as Kind<Seen>, (event) =>
        subscriber.next(event),
      )
      const begin = (): void => {
        listen({ changed: (change) => events.changed(change), filled: (informer) => events.filled(informer) })
        for (const informer of cache.informers.all) if (informer.hasListed) events.filled(informer)
      }
      // Never at once: a change that is being told now is in the store already, and would be told twice.
      Promise.resolve(cache.keepAllBodies())
        .then(begin)
        .catch((error: unknown) => subscriber.error(error))
    })
  }

  /** The current state, then each change of it. Completes on disposal. */
  get state$(): Observable<WatchState> {
    return this.#observable((subscriber, listen) => {
      let last = this.state
      listen({ stateChanged: () => !sameState(this.state, last) && subscriber.next((last = this.state)) })
      subscriber.next(last)
    })
  }

  /** Gives `undefined` only for an object that does not exist. The namespace defaults to the client's. */
  async get(ref: Ref, options: { readonly signal?: AbortSignal } = {}): Promise<T | undefined> {
    checkOptions('get()', options, ['signal'])
    const { signal } = options
    const { cache } = this.#held
    return cache.get(this.kind, cache.keyOf(await cache.resource(signal), ref, this.#namespace), signal)
  }

  /** Without a selector or index, all that the cache holds. The namespace defaults to all. */
  async list(options?: ListOptions): Promise<T[]> {
    const { cache } = this.#held
    const { namespaced } = await cache.resource(options?.signal)
    const query = cache.queries.of({ ...options, namespace: namespaced ? options?.namespace : undefined })
    if (options?.labels ?? options?.fields ?? options?.index) cache.checkCovers(query)
    return cache.list(this.kind, query, options?.skipInvalid ?? false, options?.signal)
  }

  [Symbol.dispose](): void {
    for (const subscriber of this.#subscribers) subscriber.complete()
    this.#shared?.release(this.#holder)
    this.#shared = undefined
  }

  get #held(): SharedWatch {
    if (!this.#shared) throw new UsageError(`This watch of ${this.kind.gvk} has been disposed`)
    return this.#shared
  }

  #observable<Value>(
    start: (subscriber: Subscriber<Value>, listen: (listener: WatchListener) => void) => void,
  ): Observable<Value> {
    const { report } = this.#held
    const onError = (error: unknown): void => report(error, 'A subscriber threw')
    return new GuardedObservable<Value>(onError, (subscriber) => {
      const shared = this.#shared
      if (!shared || shared.state.phase === 'closed') return subscriber.complete()
      const listen = (listener: WatchListener): void => {
        const listening = shared.listen(listener)
        subscriber.add(() => listening[Symbol.dispose]())
      }
      this.#subscribers.add(subscriber)
      subscriber.add(() => void this.#subscribers.delete(subscriber))
      start(subscriber, listen)
      listen({ stateChanged: () => shared.state.phase === 'closed' && subscriber.complete() })
    })
  }
}
