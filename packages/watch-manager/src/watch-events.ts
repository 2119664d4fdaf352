import { InvalidObjectError, type Kind, type KubeObject, type Unstructured } from 'keelson/decoder'
import type { Change, Entry, Informer, KindCache } from 'keelson/informer'
import type { WatchListener } from './shared-watch.ts'

/**
 * For each name, events form a legal history: added, modified any number of times, deleted. While an
 * object fails its schema, its versions come as `invalid`, and it is not taken for deleted.
 */
export type WatchEvent<T> =
  | { readonly type: 'added'; readonly object: T }
  | { readonly type: 'modified'; readonly object: T; readonly old: T }
  /** `left`: it is gone from a cache narrowed by labels or fields, and may still exist. */
  | { readonly type: 'deleted' | 'left'; readonly object: T }
  | {
      readonly type: 'invalid'
      readonly object: Unstructured
      readonly error: InvalidObjectError
      readonly deleted: boolean
    }

/** Turns a cache's changes into one subscriber's events, starting with an `added` for what is there. */
export class WatchEvents<T extends KubeObject> implements WatchListener {
  readonly #cache: KindCache
  readonly #kind: Kind<T, KubeObject>
  readonly #emit: (event: WatchEvent<T>) => void
  /** For each object that is invalid now: its last valid version, if the subscriber has seen one. */
  readonly #broken = new Map<string, T | undefined>()

  constructor(cache: KindCache, kind: Kind<T, KubeObject>, emit: (event: WatchEvent<T>) => void) {
    this.#cache = cache
    this.#kind = kind
    this.#emit = emit
  }

  filled({ store }: Informer): void {
    for (const entry of Array.from(store.confirmed()))
      this.changed({ key: entry.key, old: undefined, next: entry })
  }

  changed({ key, old, next, last }: Change): void {
    const seen = this.#broken.has(key) ? this.#broken.get(key) : old && this.#valid(old)
    const entry = (next ?? last ?? old)!
    const view = this.#cache.views.tryAs(this.#kind, entry)
    const gone = this.#cache.selective ? 'left' : 'deleted'
    this.#broken.delete(key)
    if (!(view instanceof InvalidObjectError)) {
      if (next)
        this.#emit(seen ? { type: 'modified', object: view, old: seen } : { type: 'added', object: view })
      else if (seen) this.#emit({ type: gone, object: view })
    } else if (!next && seen) this.#emit({ type: gone, object: seen })
    else {
      if (next) this.#broken.set(key, seen)
      this.#emit({ type: 'invalid', object: this.#cache.views.raw(entry), error: view, deleted: !next })
    }
  }

  #valid(entry: Entry): T | undefined {
    const view = this.#cache.views.tryAs(this.#kind, entry)
    return view instanceof InvalidObjectError ? undefined : view
  }
}
