import type { Entry } from './entry.ts'
import { MultiMap } from './multi-map.ts'
import { inSlices } from './slices.ts'

/** The values under which an entry is filed. It must give the same answer each time. */
export type Indexer = (entry: Entry) => readonly string[]

interface Built {
  readonly keys: MultiMap<string>
  readonly ready: Promise<MultiMap<string>>
}

/** The indexes of one store. Each is built when it is first asked for, and kept current from then on. */
export class Indexes {
  readonly #built = new Map<Indexer, Built>()
  readonly #entries: () => ReadonlyMap<string, Entry>
  readonly #closed: AbortSignal

  constructor(entries: () => ReadonlyMap<string, Entry>, closed: AbortSignal) {
    this.#entries = entries
    this.#closed = closed
  }

  get size(): number {
    return this.#built.size
  }

  /** The keys of the entries, by the indexer's values. */
  of(indexer: Indexer): Promise<MultiMap<string>> {
    let built = this.#built.get(indexer)
    if (!built) {
      const keys = new MultiMap<string>()
      built = { keys, ready: this.#fill(indexer, keys) }
      this.#built.set(indexer, built)
    }
    return built.ready
  }

  update(old: Entry | undefined, next: Entry | undefined): void {
    if (this.#built.size === 0) return
    for (const [indexer, { keys }] of this.#built) {
      if (old) for (const value of indexer(old)) keys.delete(value, old.key)
      if (next) for (const value of indexer(next)) keys.add(value, next.key)
    }
  }

  /** Changes go on meanwhile, and `update` files them; filing an entry twice does no harm. */
  async #fill(indexer: Indexer, keys: MultiMap<string>): Promise<MultiMap<string>> {
    const file = (key: string): void => {
      const entry = this.#entries().get(key)
      if (entry) for (const value of indexer(entry)) keys.add(value, entry.key)
    }
    await inSlices([...this.#entries().keys()], file, this.#closed)
    return keys
  }
}
