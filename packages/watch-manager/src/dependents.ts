import { type Change, type Entry, type Indexer, MultiMap, type Query } from 'keelson/informer'

/** Something to wake when what it has read changes. */
export interface Dependent {
  /** `change` is absent when the kind itself has become readable again. */
  wake(gvk: string, change: Change | undefined): void
}

interface Subscription {
  readonly dependent: Dependent
  readonly query: Query
}

/** For queries with no equality to be filed under. */
const everything: Indexer = () => ['']

/** Who depends on which objects of one kind. A change finds its dependents without visiting the others. */
export class Dependents {
  readonly #byKey = new MultiMap<Dependent>()
  /** Each query is filed once, under `namespace/value` of one of its terms. */
  readonly #byTerm = new Map<Indexer, MultiMap<Subscription>>()
  /** Those who tried to read while the kind was unavailable. */
  readonly #waiting = new Set<Dependent>()

  /** Each of these returns its undoing. A dependent must not hold the same key twice. */
  onKey(key: string, dependent: Dependent): () => void {
    this.#byKey.add(key, dependent)
    return () => this.#byKey.delete(key, dependent)
  }

  onQuery(query: Query, dependent: Dependent): () => void {
    // The least crowded term is the most selective, as far as can be told without looking at objects.
    const places = (query.terms.length > 0 ? query.terms : [[everything, ''] as const]).map(
      ([indexer, value]) => {
        const place = `${query.namespace}/${value}`
        return { indexer, place, crowd: this.#byTerm.get(indexer)?.count(place) ?? 0 }
      },
    )
    const { indexer, place } = places.reduce((best, it) => (it.crowd < best.crowd ? it : best))
    const filed = this.#byTerm.get(indexer) ?? new MultiMap<Subscription>()
    const subscription = { dependent, query }
    this.#byTerm.set(indexer, filed)
    filed.add(place, subscription)
    return () => {
      filed.delete(place, subscription)
      if (filed.size === 0) this.#byTerm.delete(indexer)
    }
  }

  onAvailable(dependent: Dependent): () => void {
    this.#waiting.add(dependent)
    return () => void this.#waiting.delete(dependent)
  }

  wakeWaiting(gvk: string): void {
    for (const dependent of this.#waiting) dependent.wake(gvk, undefined)
  }

  /** Wakes each dependent once, if the object matched what it read before the change or does now. */
  route(gvk: string, change: Change): void {
    if (this.#byTerm.size === 0) {
      if (this.#byKey.size > 0)
        for (const dependent of this.#byKey.get(change.key)) dependent.wake(gvk, change)
      return
    }
    const woken = new Set(this.#byKey.get(change.key))
    if (change.old) this.#collect(change.old, woken)
    if (change.next) this.#collect(change.next, woken)
    for (const dependent of woken) dependent.wake(gvk, change)
  }

  #collect(entry: Entry, woken: Set<Dependent>): void {
    const scopes = entry.namespace ? ['', entry.namespace] : ['']
    for (const [indexer, filed] of this.#byTerm) {
      for (const value of indexer(entry)) {
        for (const scope of scopes) {
          for (const { dependent, query } of filed.get(`${scope}/${value}`)) {
            if (woken.has(dependent)) continue
            if (query.matches(entry, query.terms.length === 1)) woken.add(dependent)
          }
        }
      }
    }
  }
}
