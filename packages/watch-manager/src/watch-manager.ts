import type { Client, Write } from 'keelson/client'
import {
  checkKind,
  checkOptions,
  type Duration,
  type Kind,
  type KubeObject,
  toMilliseconds,
  unstructured,
  UsageError,
} from 'keelson/decoder'
import {
  type CacheSetting,
  MultiMap,
  type Narrowing,
  narrowings,
  Recent,
  type StreamingSupport,
  type WatchState,
} from 'keelson/informer'
import type { Registry } from 'prom-client'
import { type Logger, warningsLogger } from './logger.ts'
import { type Holder, SharedWatch } from './shared-watch.ts'
import { Watch } from './watch.ts'

export interface WatchManagerOptions {
  /** How long a watch that nobody holds stays open. Default: 30 s. */
  readonly idleTimeout?: Duration | undefined
  /** Watch only these namespaces, with one stream each. Default: all, with one stream. */
  readonly namespaces?: readonly string[] | undefined
  readonly cache?: readonly CacheSetting[] | undefined
  readonly registry?: Registry | undefined
  readonly logger?: Logger | undefined
}

/** An open watch, as `WatchManager.list` describes it. */
export interface WatchSummary {
  readonly apiVersion: string
  readonly kind: string
  readonly state: WatchState
  readonly objects: number
  readonly bytes: number
  /** How many holds each holder has. None while the watch waits to close. */
  readonly holders: Readonly<Record<string, number>>
}

const HANDLE: Holder = { name: 'acquire()' }

/** Keeps one watch per GVK for as long as anything holds it. */
export class WatchManager implements Disposable {
  readonly client: Client
  readonly #watches = new Map<string, SharedWatch>()
  /** By group and kind, so that a write reaches the watches of every version. */
  readonly #versions = new MultiMap<SharedWatch>()
  readonly #recent = new Recent()
  readonly #streaming: StreamingSupport = { missingUntil: 0 }
  readonly #narrowingOf: (kind: Kind) => Narrowing
  readonly #idleTimeout: number
  readonly #registry: Registry | undefined
  readonly #log: Logger
  readonly #writes: Disposable
  #closed = false

  constructor(client: Client, options: WatchManagerOptions = {}) {
    checkOptions('WatchManager', options, ['idleTimeout', 'namespaces', 'cache', 'registry', 'logger'])
    if (typeof client?.onWrite !== 'function')
      throw new UsageError("A WatchManager's client must come from await connect()")
    this.client = client
    this.#narrowingOf = narrowings(options.cache, options.namespaces)
    this.#idleTimeout = toMilliseconds(options.idleTimeout ?? '30s', 'idleTimeout')
    this.#registry = options.registry
    this.#log = options.logger ?? warningsLogger()
    this.#writes = client.onWrite((write) => this.#wrote(write))
  }

  /** Starts the kind's watch, or joins the one that is open. */
  acquire<T extends KubeObject, Seen extends KubeObject>(kind: Kind<T, Seen>): Watch<T, Seen> {
    checkKind(kind, 'The argument of acquire()')
    return new Watch(this.shared(kind), kind, HANDLE, this.client.namespace)
  }

  /** The watch behind `acquire`, for a reconciler. The caller must `hold` it at once. */
  shared(kind: Kind): SharedWatch {
    return this.#watches.get(kind.gvk) ?? this.#open(kind)
  }

  /** The watches that are open now. */
  get open(): SharedWatch[] {
    return [...this.#watches.values()]
  }

  list(): WatchSummary[] {
    return this.open.map(({ cache, state, holders }) => {
      const { apiVersion, kind } = cache.kind
      return { apiVersion, kind, state, holders, objects: cache.objects, bytes: cache.bytes }
    })
  }

  /** After taking work over from another replica: reads wait until the caches have all that it wrote. */
  catchUp(): void {
    for (const { cache } of this.open) for (const informer of cache.informers.all) informer.catchUp()
  }

  /** After `needsBody` answers have changed: lists again the kinds that have dropped bodies, or with `wholeToo` all. */
  refilterBodies({ wholeToo }: { wholeToo: boolean }): void {
    for (const { cache } of this.open) {
      if (!cache.filtersBodies) continue
      for (const informer of cache.informers.all) {
        const entries = informer.store.entries.values()
        if (wholeToo || !informer.hasListed || entries.some(({ partial }) => partial)) void informer.relist()
      }
    }
  }

  /** Closes every watch, held or not. The client stays open. */
  close(): void {
    this.#closed = true
    this.#writes[Symbol.dispose]()
    for (const watch of this.open) watch[Symbol.dispose]()
  }

  [Symbol.dispose](): void {
    this.close()
  }

  #open(kind: Kind): SharedWatch {
    if (this.#closed) throw new UsageError('The watch manager has been closed')
    const anyVersion = `${kind.group}/${kind.kind}`
    const watch: SharedWatch = new SharedWatch({
      client: this.client,
      kind: unstructured(kind),
      narrowing: this.#narrowingOf(kind),
      recent: this.#recent,
      streaming: this.#streaming,
      registry: this.#registry,
      log: this.#log,
      idleTimeout: this.#idleTimeout,
      onClose: () => {
        this.#watches.delete(kind.gvk)
        this.#versions.delete(anyVersion, watch)
      },
    })
    this.#watches.set(kind.gvk, watch)
    this.#versions.add(anyVersion, watch)
    return watch
  }

  #wrote(write: Write): void {
    for (const { cache } of this.#versions.get(`${write.resource.group}/${write.resource.kind}`))
      cache.wrote(write)
  }
}
