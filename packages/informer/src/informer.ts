import { type Client, ExpiredError, ForbiddenError, type Resource } from 'keelson/client'
import type { Kind, WireObject } from 'keelson/decoder'
import { abortable, jitter, sleep } from 'keelson/workqueue'
import type { Narrowing } from './cache-setting.ts'
import { catchUp } from './catch-up.ts'
import type { Entry } from './entry.ts'
import type { Intake } from './intake.ts'
import type { StreamingSupport } from './list-watch.ts'
import { Reflector, type ReflectorHost, type RestartReason } from './reflector.ts'
import { Source } from './source.ts'
import { type Change, Store } from './store.ts'

/**
 * `syncing`: reads wait. `synced`: reads are current. `reconnecting`: reads give what was last seen.
 * `unavailable`: reads throw `error`, until a retry succeeds.
 */
export type WatchState =
  | { readonly phase: 'syncing' | 'synced' | 'closed'; readonly error?: undefined }
  | { readonly phase: 'reconnecting' | 'unavailable'; readonly error: Error }

export function sameState(a: WatchState, b: WatchState): boolean {
  return a.phase === b.phase && a.error?.message === b.error?.message
}

/** What an informer needs of, and tells, the cache that it is part of. */
export interface InformerHost {
  readonly client: Client
  readonly kind: Kind
  readonly narrowing: Narrowing
  readonly intake: Intake
  readonly streaming: StreamingSupport
  readonly closed: AbortSignal
  resolve(signal: AbortSignal): Promise<Resource>
  /** As `resolve`, for a new attempt to watch. `failure` ended the last one. */
  resolveToWatch(failure: Error | undefined, signal: AbortSignal): Promise<Resource>
  keepsBody(object: WireObject): boolean
  changed(change: Change): void
  /** The first list is in the store. No change is told for its objects. */
  filled(informer: Informer): void
  stateChanged(informer: Informer, was: WatchState): void
  hidden(entry: Entry): void
  restarted(reason: RestartReason): void
}

/** Lists and watches one kind, in one namespace or all, into a store. */
export class Informer {
  readonly namespace: string
  readonly store: Store
  state: WatchState = { phase: 'syncing' }
  /** How often its watch has ended, as it does whenever the kind's CRD changes. */
  restarts = 0
  readonly #host: InformerHost
  readonly #reflector: Reflector
  #lists = 0
  #catchingUp: AbortController | undefined
  /** Has nothing to watch, and stays empty. */
  #idle = false
  /** Resolved by the next list, failure, recovery or end of catching up. */
  #outcome: PromiseWithResolvers<void> | undefined
  /** While the store takes news from the server: the entries that it has hidden. */
  #hidden: Entry[] | undefined

  /** Of several informers for a kind that turns out to be cluster-scoped, only the `first` watches. */
  constructor(host: InformerHost, namespace: string, first: boolean) {
    this.#host = host
    this.namespace = namespace
    this.store = new Store(host.closed, (entry) =>
      this.#hidden ? this.#hidden.push(entry) : host.hidden(entry),
    )
    this.#reflector = new Reflector(this.#reflectorHost(first), host.streaming, host.closed)
    host.closed.addEventListener('abort', () => this.#enter({ phase: 'closed' }), { once: true })
    // The host is still being put together.
    queueMicrotask(() => void this.#reflector.run())
  }

  get hasListed(): boolean {
    return this.#lists > 0
  }

  get readable(): boolean {
    return this.#serving && !this.#catchingUp
  }

  /** Waits for the first list, and for catching up. Throws why the store cannot be read, if it cannot. */
  async whenReadable(signal?: AbortSignal): Promise<void> {
    while (this.state.phase === 'syncing' || (this.#serving && this.#catchingUp))
      await this.#nextOutcome(signal)
    this.#host.closed.throwIfAborted()
    if (this.state.phase === 'unavailable') throw this.state.error
  }

  /** As `whenReadable`, but an informer that has failed tries again first. */
  async whenSynced(): Promise<void> {
    if (this.state.phase === 'unavailable') {
      this.#reflector.relist()
      await this.#nextOutcome(undefined)
    }
    return this.whenReadable()
  }

  /** Lists again now. Resolves once a list has been stored, however many tries that takes, or on closing. */
  async relist(signal?: AbortSignal): Promise<void> {
    const lists = this.#lists
    if (!this.#idle) this.#reflector.relist()
    while (this.#lists === lists && !this.#idle && this.state.phase !== 'closed')
      await this.#nextOutcome(signal)
  }

  /** Starts to watch if it has had nothing to, since its kind was cluster-scoped. */
  endIdleness(): void {
    if (!this.#idle) return
    this.#idle = false
    this.#enter({ phase: 'syncing' })
    void this.#reflector.run()
  }

  /** Holds reads back until the store has every change made before this call. */
  catchUp(): void {
    this.#catchingUp?.abort()
    const attempt = (this.#catchingUp = new AbortController())
    void this.#catchUp(AbortSignal.any([attempt.signal, this.#host.closed])).then(() => {
      if (this.#catchingUp === attempt) this.#catchingUp = undefined
      this.#settle()
    })
  }

  /** Shows a full object from a response, ahead of the watch. */
  assume(object: WireObject): void {
    const selected = this.#host.intake.selects(object)
    this.#take(object, (stored, partial) => this.store.assume(stored, partial, selected))
  }

  get #serving(): boolean {
    return this.state.phase === 'synced' || this.state.phase === 'reconnecting'
  }

  async #catchUp(signal: AbortSignal): Promise<void> {
    for (let expired = false; !signal.aborted && !this.#idle;) {
      try {
        if (expired) return await this.relist(signal)
        if (this.#serving)
          return await catchUp(this.#source(await this.#host.resolve(signal)), this.store, signal)
        await this.#nextOutcome(signal)
      } catch (error) {
        expired = error instanceof ExpiredError
        if (!expired) await sleep(jitter(1000), signal).catch(() => {})
      }
    }
  }

  #take<T>(object: WireObject, into: (stored: WireObject, partial: boolean) => T): T {
    const host = this.#host
    return host.keepsBody(object)
      ? into(host.intake.body(object), false)
      : into(host.intake.metadata(object), true)
  }

  /** Old entries keep their views until their changes are told, since listeners compare old and new. */
  #keepingViews(storeAndTell: () => void): void {
    const hidden: Entry[] = (this.#hidden = [])
    try {
      storeAndTell()
    } finally {
      this.#hidden = undefined
      for (const entry of hidden) this.#host.hidden(entry)
    }
  }

  #source(resource: Resource): Source {
    return new Source(this.#host.client, resource, this.namespace, this.#host.narrowing)
  }

  #nextOutcome(signal: AbortSignal | undefined): Promise<void> {
    return abortable((this.#outcome ??= Promise.withResolvers()).promise, signal)
  }

  #settle(): void {
    this.#outcome?.resolve()
    this.#outcome = undefined
  }

  #enter(state: WatchState): void {
    const was = this.state
    if (was.phase === 'closed') return
    this.state = state
    if (state.phase !== 'synced' || was.phase !== 'synced') this.#settle()
    if (!sameState(was, state)) this.#host.stateChanged(this, was)
  }

  #listed(changes: readonly Change[], watching: boolean): void {
    const first = this.#lists++ === 0
    // The right to list is not the right to watch, so after a refusal the watch that follows decides.
    const decided = watching || !(this.state.error instanceof ForbiddenError)
    if (decided) this.#enter({ phase: 'synced' })
    if (first) this.#host.filled(this)
    for (const change of changes) this.#host.changed(change)
    if (decided) this.#settle()
  }

  #reflectorHost(first: boolean): ReflectorHost {
    const { store } = this
    const host = this.#host
    const put = store.put.bind(store)
    const remove = store.remove.bind(store)
    return {
      source: async (signal) => {
        const resource = await host.resolveToWatch(this.state.error, signal)
        if (resource.namespaced || first) return this.#source(resource)
        this.#idle = true
        this.#listed([], true)
        return undefined
      },
      beginList: () => {
        const relist = store.beginRelist()
        const add = relist.add.bind(relist)
        return {
          add: (object) => this.#take(object, add),
          commit: (version, watching) =>
            this.#keepingViews(() => this.#listed(relist.commit(version), watching)),
          [Symbol.dispose]: () => relist[Symbol.dispose](),
        }
      },
      event: (type, object) => {
        if (type === 'BOOKMARK') return store.advance(object.resourceVersion)
        this.#keepingViews(() => {
          for (const change of this.#take(object, type === 'DELETED' ? remove : put)) host.changed(change)
        })
      },
      version: () => store.version,
      rewound: () => (store.version = ''),
      connected: () => this.#enter({ phase: 'synced' }),
      failed: (error, lasting) =>
        this.#enter({ phase: lasting || !this.#serving ? 'unavailable' : 'reconnecting', error }),
      restarted: (reason) => {
        this.restarts++
        host.restarted(reason)
      },
    }
  }
}
