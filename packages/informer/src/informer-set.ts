import { NotCachedError } from './cache-setting.ts'
import { type Entry, namespaceOf } from './entry.ts'
import { Informer, type InformerHost, type WatchState } from './informer.ts'
import { byNamespace, type Query, type Term } from './query.ts'

const WORST_FIRST = ['closed', 'unavailable', 'syncing', 'reconnecting', 'synced']

/** The informers of one kind: one, or one for each namespace that is watched. */
export class InformerSet {
  readonly all: readonly Informer[]
  readonly #host: InformerHost
  readonly #byNamespace: ReadonlyMap<string, Informer> | undefined

  constructor(host: InformerHost) {
    this.#host = host
    const { namespaces } = host.narrowing
    this.all = (namespaces ?? ['']).map((namespace, at) => new Informer(host, namespace, at === 0))
    this.#byNamespace = namespaces && new Map(this.all.map((informer) => [informer.namespace, informer]))
  }

  /** The state of the one that is worst off. */
  get state(): WatchState {
    const rank = ({ phase }: WatchState): number => WORST_FIRST.indexOf(phase)
    return this.all.map(({ state }) => state).reduce((worst, it) => (rank(it) < rank(worst) ? it : worst))
  }

  sum(measure: (informer: Informer) => number): number {
    return this.all.reduce((total, informer) => total + measure(informer), 0)
  }

  /** The one that would hold this key, if any would. */
  holding(key: string): Informer | undefined {
    return !this.#byNamespace || key.startsWith('/') ? this.all[0] : this.#byNamespace.get(namespaceOf(key))
  }

  /** The one for a namespace. Throws if that is not watched. */
  in(namespace: string): Informer {
    const informer = this.holding(`${namespace}/`)
    if (informer) return informer
    const { kind, narrowing } = this.#host
    throw new NotCachedError(
      `${kind.kind} in namespace ${namespace}`,
      `namespaces: [${narrowing.namespaces?.join(', ')}]`,
    )
  }

  /** The entries that match, in no order, all as of one moment. */
  async select(query: Query, signal: AbortSignal | undefined): Promise<Entry[]> {
    const informers = query.namespace ? [this.in(query.namespace)] : this.all
    const terms: readonly Term[] =
      query.terms.length === 0 && query.namespace && !this.#byNamespace
        ? [[byNamespace, query.namespace]]
        : query.terms
    const plans = []
    for (const informer of informers) {
      if (!informer.readable) await informer.whenReadable(signal)
      const usable = [...terms]
      const indexes = []
      for (const [indexer] of usable) indexes.push(await informer.store.indexes.of(indexer))
      // A common label in a small namespace is found sooner from the namespace.
      const common = indexes.length > 0 && indexes.every((keys, at) => keys.count(usable[at]![1]) > 64)
      if (common && query.namespace && !this.#byNamespace) {
        usable.push([byNamespace, query.namespace])
        indexes.push(await informer.store.indexes.of(byNamespace))
      }
      plans.push({ store: informer.store, choices: indexes.map((keys, at) => ({ keys, term: usable[at]! })) })
    }
    this.#host.closed.throwIfAborted()
    const found: Entry[] = []
    for (const { store, choices } of plans) {
      const [best, ...others] = choices.sort((a, b) => a.keys.count(a.term[1]) - b.keys.count(b.term[1]))
      for (const key of best ? best.keys.get(best.term[1]) : store.entries.keys()) {
        if (!others.every(({ keys, term }) => keys.has(term[1], key))) continue
        const entry = store.entries.get(key)
        if (entry && query.matches(entry, true)) found.push(entry)
      }
    }
    return found
  }
}
