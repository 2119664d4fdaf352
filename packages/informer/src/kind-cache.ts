import { type Client, type Resource, UnknownKindError, type Write } from 'keelson/client'
import {
  InvalidObjectError,
  type Kind,
  type KubeObject,
  type ObjectMeta,
  parseJson,
  type Ref,
  UsageError,
  type WireObject,
} from 'keelson/decoder'
import { abortable } from 'keelson/workqueue'
import { type Narrowing, NotCachedError } from './cache-setting.ts'
import { type Entry, keyOf, namespaceOf } from './entry.ts'
import { InformerSet } from './informer-set.ts'
import type { Informer, InformerHost, WatchState } from './informer.ts'
import { Intake } from './intake.ts'
import type { StreamingSupport } from './list-watch.ts'
import { LiveReads } from './live-reads.ts'
import { Queries, type Query } from './query.ts'
import type { RestartReason } from './reflector.ts'
import type { Change } from './store.ts'
import { type Recent, Views } from './views.ts'

/** What a cache tells its one owner. None of these may throw. */
export interface CacheObserver {
  changed(change: Change): void
  /** An informer's first list is in its store. No change is told for those objects. */
  filled(informer: Informer): void
  stateChanged(informer: Informer, was: WatchState): void
  restarted(reason: RestartReason): void
  invalid(error: InvalidObjectError): void
  /** Something that the user gave, such as an index or a transform, threw. */
  report(error: unknown, message: string): void
}

export interface KindCacheOptions {
  readonly client: Client
  readonly kind: Kind
  readonly narrowing: Narrowing
  readonly recent: Recent
  readonly streaming: StreamingSupport
  readonly observer: CacheObserver
}

/** Says which objects' bodies are worth keeping. Others are fetched when they are read. */
export type BodyFilter = (metadata: ObjectMeta) => boolean

const BODIES_AT_ONCE = 16

/** A kind that can only be listed, such as PodMetrics, would give a cache that never changes. */
function watchable(resource: Resource): Resource {
  if (resource.verbs.includes('watch')) return resource
  throw new UsageError(
    `The server cannot watch ${resource.kind}, so it cannot be cached or be a child: use ctx.client`,
  )
}

/** Everything that is cached of one GVK, for all its views. It watches from construction to disposal. */
export class KindCache implements Disposable {
  /** Names the GVK. Its schema, if it has one, is never used. */
  readonly kind: Kind
  readonly narrowing: Narrowing
  readonly informers: InformerSet
  readonly views: Views
  readonly queries: Queries
  readonly #client: Client
  readonly #live: LiveReads
  readonly #closed = new AbortController()
  #bodyFilter: BodyFilter | undefined
  #shedBodies = false
  #needsBodies = false
  #restoringBodies: Promise<unknown> | undefined

  constructor({ client, kind, narrowing, recent, streaming, observer }: KindCacheOptions) {
    this.kind = kind
    this.narrowing = narrowing
    this.#client = client
    const host: InformerHost = {
      ...observer,
      client,
      kind,
      narrowing,
      streaming,
      closed: this.#closed.signal,
      intake: new Intake(kind, narrowing, (error) => observer.report(error, 'A cache transform threw')),
      resolve: (signal) => this.resolve(signal),
      resolveToWatch: (failure, signal) => this.#resolveToWatch(failure, signal),
      keepsBody: (object) => this.#keepsBody(object),
      hidden: (entry) => recent.forget(entry),
    }
    const owner = {
      kind,
      bytes: () => this.informers.sum(({ store }) => store.arena.jsonBytes),
      invalid: (error: InvalidObjectError) => observer.invalid(error),
    }
    this.informers = new InformerSet(host)
    this.views = new Views(recent, owner)
    this.#live = new LiveReads(host, this.informers, recent, owner)
    this.queries = new Queries({
      kind,
      views: this.views,
      hasBodies: !narrowing.onDemand,
      checkSeen: (seenAs, user) => this.checkSeen(seenAs, user),
      needsBodies: () => void this.keepAllBodies(),
      report: (error, message) => observer.report(error, message),
    })
    host.closed.addEventListener('abort', () => recent.forgetAllOf(owner), { once: true })
  }

  get objects(): number {
    return this.informers.sum(({ store }) => store.entries.size)
  }

  get bytes(): number {
    return this.informers.sum(({ store }) => store.arena.liveBytes)
  }

  /** Whether an object can be missing from a watched namespace although it exists. */
  get selective(): boolean {
    return this.narrowing.labels.text !== '' || this.narrowing.fields.text !== ''
  }

  get filtersBodies(): boolean {
    return this.#bodyFilter !== undefined && !this.#needsBodies && !this.narrowing.onDemand
  }

  async resolve(signal?: AbortSignal): Promise<Resource> {
    const { discovery } = this.#client
    return watchable(discovery.resolved(this.kind) ?? (await discovery.resolve(this.kind, { signal })))
  }

  /** The kind's resource, failing at once with the reason if the kind is not served. */
  async resource(signal?: AbortSignal): Promise<Resource> {
    const known = this.#client.discovery.resolved(this.kind)
    if (known) return watchable(known)
    await this.informers.all[0]?.whenReadable(signal)
    return this.resolve(signal)
  }

  /** `namespace` is used where the kind is namespaced and the ref names none. */
  keyOf({ namespaced }: Resource, ref: Ref, namespace: string | undefined): string {
    const name = typeof ref === 'string' ? ref : ref?.name
    if (typeof name !== 'string' || name === '' || name.includes('/')) {
      throw new UsageError(
        `${JSON.stringify(name)} is not the name of a ${this.kind.kind}; a ref is a name or { name, namespace }`,
      )
    }
    if (!namespaced) return keyOf('', name)
    const within = (typeof ref === 'string' ? undefined : ref.namespace) || namespace
    if (!within || within === '*' || within.includes('/')) {
      throw new UsageError(
        `${this.kind.kind} is namespaced, so "${name}" needs one namespace: { name, namespace }`,
      )
    }
    return keyOf(within, name)
  }

  /** What the cache holds now, whatever its state. */
  peek(key: string): Entry | undefined {
    return this.informers.holding(key)?.store.entries.get(key)
  }

  /** The object with its body, or nothing if it does not exist. One that the selectors exclude is fetched. */
  async current(key: string, signal?: AbortSignal): Promise<Entry | undefined> {
    const informer = this.informers.in(namespaceOf(key))
    if (!informer.readable) await informer.whenReadable(signal)
    if (this.#live.unseenWrites) await abortable(this.#live.unseenWrites, signal)
    const entry = informer.store.entries.get(key)
    if (entry) return entry.partial ? this.#live.withBody(entry, signal) : entry
    return this.selective ? this.#live.fetch(key, signal) : undefined
  }

  fetch(key: string, signal?: AbortSignal): Promise<Entry | undefined> {
    return this.#live.fetch(key, signal)
  }

  asStored(object: WireObject): Entry {
    return this.#live.asStored(object)
  }

  async get<T extends KubeObject>(
    kind: Kind<T, KubeObject>,
    key: string,
    signal?: AbortSignal,
  ): Promise<T | undefined> {
    const entry = await this.current(key, signal)
    if (entry && this.selective && !this.peek(key))
      throw this.#notCached(`${kind.kind} ${key.replace(/^\//, '')}`)
    return entry && this.views.as(kind, entry)
  }

  /** The cached entries that match, in no order. They may lack their bodies. */
  async select(query: Query, signal?: AbortSignal): Promise<Entry[]> {
    if (this.#restoringBodies) await abortable(this.#restoringBodies, signal)
    if (this.#live.unseenWrites) await abortable(this.#live.unseenWrites, signal)
    return this.informers.select(query, signal)
  }

  /** Throws unless the cache holds everything that the query could match. */
  checkCovers({ labels, fields }: Query): void {
    if (!this.selective || (labels.implies(this.narrowing.labels) && fields.implies(this.narrowing.fields)))
      return
    throw this.#notCached(`Part of this list of ${this.kind.kind}`, 'Give the list the same selector')
  }

  /** Sorted by namespace and name, so that what is built from a list does not change from run to run. */
  async list<T extends KubeObject>(
    kind: Kind<T, KubeObject>,
    query: Query,
    skipInvalid: boolean,
    signal?: AbortSignal,
  ): Promise<T[]> {
    let entries = (await this.select(query, signal)).sort((a, b) => (a.key < b.key ? -1 : 1))
    if (entries.some(({ partial }) => partial)) entries = await this.#withBodies(entries, query, signal)
    const objects: T[] = []
    for (const entry of entries) {
      const view = this.views.tryAs(kind, entry)
      if (!(view instanceof InvalidObjectError)) objects.push(view)
      else if (!skipInvalid) throw view
    }
    return objects
  }

  /** Throws if `user` would be handed metadata where the type of its kind promises a whole object. */
  checkSeen(kind: Kind, user: string): void {
    if (!this.narrowing.onDemand || kind.onDemand) return
    throw new UsageError(
      `${user} of ${kind.kind} gets only metadata, since bodies are on demand: use onDemand(kind)`,
    )
  }

  wrote(write: Write): void {
    this.#live.wrote(write)
  }

  /** Sets which bodies are kept from now on. `relist` applies it to what is cached already. */
  filterBodies(filter: BodyFilter | undefined): void {
    this.#bodyFilter = filter
    if (!filter) this.#restoreBodies()
  }

  /** Overrides any body filter for good. Gives what to wait for until no entry lacks its body. */
  keepAllBodies(): Promise<unknown> | undefined {
    this.#needsBodies = true
    this.#restoreBodies()
    return this.#restoringBodies
  }

  async relist(signal?: AbortSignal): Promise<void> {
    await Promise.all(this.informers.all.map((informer) => informer.relist(signal)))
  }

  [Symbol.dispose](): void {
    this.#closed.abort(new UsageError(`The watch of ${this.kind.gvk} has been closed`))
  }

  async #resolveToWatch(failure: Error | undefined, signal: AbortSignal): Promise<Resource> {
    const { discovery } = this.#client
    const mayBeOutdated = failure instanceof UnknownKindError || failure instanceof UsageError
    if (mayBeOutdated && discovery.resolved(this.kind)) await discovery.refresh({ signal })
    const resource = await this.resolve(signal)
    if (resource.namespaced) for (const informer of this.informers.all) informer.endIdleness()
    return resource
  }

  #keepsBody({ bytes, metadataStart, metadataEnd, cutStart, cutEnd }: WireObject): boolean {
    if (this.narrowing.onDemand) return false
    if (!this.#bodyFilter || this.#needsBodies) return true
    const [before, after] = cutStart < cutEnd ? [cutStart, cutEnd] : [metadataEnd, metadataEnd]
    const text = bytes.toString('utf8', metadataStart, before) + bytes.toString('utf8', after, metadataEnd)
    const keep = this.#bodyFilter(parseJson(text) as ObjectMeta)
    this.#shedBodies ||= !keep
    return keep
  }

  #restoreBodies(): void {
    if (!this.#shedBodies || this.#closed.signal.aborted) return
    this.#shedBodies = false
    this.#restoringBodies = this.relist().finally(() => (this.#restoringBodies = undefined))
  }

  async #withBodies(entries: Entry[], query: Query, signal: AbortSignal | undefined): Promise<Entry[]> {
    const whole: Entry[] = []
    for (let at = 0; at < entries.length; at += BODIES_AT_ONCE) {
      const batch = entries.slice(at, at + BODIES_AT_ONCE).map((entry) => this.#live.withBody(entry, signal))
      for (const entry of await Promise.all(batch)) if (entry && query.matches(entry)) whole.push(entry)
    }
    return whole
  }

  #notCached(what: string, remedy?: string): NotCachedError {
    const { labels, fields } = this.narrowing
    const settings = [labels.text && `labels "${labels.text}"`, fields.text && `fields "${fields.text}"`]
    return new NotCachedError(what, `the "cache" setting ${settings.filter(Boolean).join(' and ')}`, remedy)
  }
}
