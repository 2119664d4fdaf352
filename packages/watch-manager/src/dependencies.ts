import type { Kind } from 'keelson/decoder'
import type { KindCache, Query } from 'keelson/informer'
import type { Dependent } from './dependents.ts'
import type { Holder, SharedWatch } from './shared-watch.ts'
import type { WatchManager } from './watch-manager.ts'

/** One thing that a dependent has read or written. */
export interface Dependency {
  readonly kind: Kind
  /** `namespace/name` of one object. */
  readonly key?: string
  /** A description of a list. */
  readonly query?: string
}

interface Link {
  /** The run that last touched it. */
  run: number
  readonly undo: () => void
}

/** What is touched of one kind. Keys hold a slash and no space; a query's entry starts with a space. */
interface KindLinks extends Link {
  readonly watch: SharedWatch
  readonly links: Map<string, Link>
}

/**
 * What one key of a controller has touched. Each kind in it is watched, and a change to what was
 * touched wakes the dependent. A link must be made before the read, or a change in between is missed.
 */
export class Dependencies implements Disposable {
  readonly #manager: WatchManager
  readonly #holder: Holder
  readonly #dependent: Dependent
  readonly #kinds = new Map<string, KindLinks>()
  #run = 0

  constructor(manager: WatchManager, holder: Holder, dependent: Dependent) {
    this.#manager = manager
    this.#holder = holder
    this.#dependent = dependent
  }

  get isEmpty(): boolean {
    return this.#kinds.size === 0
  }

  /** Holds the kind's watch, and wakes the dependent when that recovers from being unavailable. */
  onKind(kind: Kind): KindCache {
    const links = this.#kinds.get(kind.gvk) ?? this.#hold(kind)
    links.run = this.#run
    return links.watch.cache
  }

  onKey(kind: Kind, key: string): void {
    this.#link(kind, key, ({ dependents }) => dependents.onKey(key, this.#dependent))
  }

  onQuery(kind: Kind, query: Query): void {
    this.#link(kind, ` ${query.id}`, ({ dependents }) => dependents.onQuery(query, this.#dependent))
  }

  /** Ends a run. One that succeeded replaces what was there before; any other adds to it. */
  endRun(succeeded: boolean): void {
    if (succeeded) this.#dropBefore(this.#run)
    this.#run++
  }

  /** The cache of a kind that has been touched. */
  cacheOf(gvk: string): KindCache | undefined {
    return this.#kinds.get(gvk)?.watch.cache
  }

  list(): Dependency[] {
    return [...this.#kinds.values()].flatMap(
      ({
        watch: {
          cache: { kind },
        },
        links,
      }) =>
        links.size === 0
          ? [{ kind }]
          : [...links.keys()].map((id) =>
              id.startsWith(' ') ? { kind, query: id.slice(1) } : { kind, key: id },
            ),
    )
  }

  [Symbol.dispose](): void {
    this.#dropBefore(Infinity)
  }

  #hold(kind: Kind): KindLinks {
    const watch = this.#manager.shared(kind)
    watch.hold(this.#holder)
    const links = {
      watch,
      links: new Map(),
      run: this.#run,
      undo: watch.dependents.onAvailable(this.#dependent),
    }
    this.#kinds.set(watch.cache.kind.gvk, links)
    return links
  }

  #link(kind: Kind, id: string, subscribe: (watch: SharedWatch) => () => void): void {
    this.onKind(kind)
    const { watch, links } = this.#kinds.get(kind.gvk)!
    const link = links.get(id)
    if (link) link.run = this.#run
    else links.set(id, { run: this.#run, undo: subscribe(watch) })
  }

  #dropBefore(run: number): void {
    for (const [gvk, ofKind] of this.#kinds) {
      for (const [id, link] of ofKind.links) {
        if (link.run >= run) continue
        link.undo()
        ofKind.links.delete(id)
      }
      if (ofKind.run >= run) continue
      ofKind.undo()
      ofKind.watch.release(this.#holder)
      this.#kinds.delete(gvk)
    }
  }
}
