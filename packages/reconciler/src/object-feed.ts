import type { Resource } from 'keelson/client'
import {
  InvalidObjectError,
  isKindSet,
  type Kind,
  type KindSet,
  type Ref,
  unstructured,
} from 'keelson/decoder'
import { type Change, type Informer, inSlices, keyOf, type KindCache } from 'keelson/informer'
import { groupKind } from 'keelson/ownership'
import type { Holder, SharedWatch } from 'keelson/watch-manager'
import type { ObjectController } from './controller.ts'
import { runDeparted } from './departure.ts'
import type { Cause } from './environment.ts'
import type { Feed, FeedHost } from './feed.ts'
import { RELEASED, type Result } from './invoke.ts'
import { ObjectRun } from './object-run.ts'
import { nameOf, type Run } from './run.ts'
import type { SubjectKind } from './subject.ts'

interface Followed extends SubjectKind, Disposable {
  readonly watch: SharedWatch
  /** What follows `namespace/name` in its objects' keys. It names no version, so a key outlasts one. */
  readonly suffix: string
}

export function problemOf({ state, cache }: SharedWatch): string[] {
  if (state.phase === 'synced') return []
  return [
    state.error
      ? `cannot watch ${cache.kind.gvk}: ${state.error.message}`
      : `${cache.kind.gvk} has not synced yet`,
  ]
}

/** Feeds a controller the objects of its kind, or of each kind that its `kindsMatching` finds. */
export class ObjectFeed implements Feed {
  readonly #host: FeedHost
  readonly #controller: ObjectController
  readonly #holder: Holder
  /** Those that this controller adds and removes. */
  readonly #finalizers: readonly string[]
  readonly #followed = new Map<string, Followed>()
  readonly #discovering: Disposable | undefined
  #discoveryProblem: string | undefined

  constructor(host: FeedHost, controller: ObjectController) {
    const { needsBody } = host.assignment
    const { subject, name } = controller
    this.#host = host
    this.#controller = controller
    this.#finalizers = [host.policy.names.finalizer, controller.options.finalizer?.name ?? []].flat()
    this.#holder = {
      name,
      needsBody: needsBody && (({ namespace, name }) => needsBody(keyOf(namespace, name))),
    }
    if (isKindSet(subject)) this.#discovering = this.#discover(subject)
    else this.#follow(subject, '')
  }

  problems(): string[] {
    const watches = this.#followed.values().flatMap(({ watch }) => problemOf(watch))
    return this.#discoveryProblem ? [this.#discoveryProblem, ...watches] : [...watches]
  }

  *keys(): Iterable<string> {
    for (const { cache, suffix } of this.#followed.values()) {
      for (const { store } of cache.informers.all)
        for (const key of Array.from(store.entries.keys())) yield key + suffix
    }
  }

  /** An object that is not cached yet is queued when it is. */
  keysFor(ref: Ref): string[] {
    const { name, namespace = this.#host.environment.client.namespace } =
      typeof ref === 'string' ? { name: ref } : ref
    return [...this.#followed.values()].flatMap(({ cache, suffix }) =>
      [keyOf(namespace, name), keyOf('', name)].filter((key) => cache.peek(key)).map((key) => key + suffix),
    )
  }

  cacheOf(key: string): KindCache | undefined {
    return this.#followedFor(key)?.cache
  }

  matters(key: string, { old, next }: Change): boolean {
    const { changed } = this.#controller.options
    const of = changed && this.#followedFor(key)
    if (!of || !old || !next || (!of.cache.narrowing.onDemand && (old.partial || next.partial))) return true
    const [before, after] = [of.cache.views.tryAs(of.kind, old), of.cache.views.tryAs(of.kind, next)]
    if (before instanceof InvalidObjectError || after instanceof InvalidObjectError) return true
    const { when } = this.#controller.options
    const isDropped = (name: string): boolean =>
      !!before.metadata.finalizers?.includes(name) && !after.metadata.finalizers?.includes(name)
    try {
      // Deletion, `when` and the finalizer are Keelson's to act on, whatever the filter says.
      const concernsUs =
        !!after.metadata.deletionTimestamp ||
        !!when?.(before) !== !!when?.(after) ||
        this.#finalizers.some(isDropped)
      return concernsUs || changed(before, after)
    } catch (err) {
      const { name } = this.#controller
      of.watch.report(err, `A "changed" or "when" filter threw in ${name}, so ${nameOf(key)} is reconciled`)
      return true
    }
  }

  execute(run: Run): Promise<Result> {
    const of = this.#followedFor(run.key)
    if (!of) return Promise.resolve(RELEASED)
    if (of.cache.selective && this.#host.states.get(run.key)?.departed)
      return runDeparted(run, of, this.#controller, this.#finalizers)
    return new ObjectRun(run, of, this.#controller.options).execute(of.suffix ? nameOf(run.key) : run.key)
  }

  [Symbol.dispose](): void {
    this.#discovering?.[Symbol.dispose]()
    for (const followed of this.#followed.values()) followed[Symbol.dispose]()
    this.#followed.clear()
  }

  #followedFor(key: string): Followed | undefined {
    return this.#followed.get(this.#discovering ? key.slice(nameOf(key).length) : '')
  }

  #discover({ matching }: KindSet): Disposable {
    const host = this.#host
    this.#discoveryProblem = 'its kinds have not been discovered yet'
    const onError = (error: unknown): void => {
      // Once known, the kinds stay known, and each watch reports its own trouble.
      if (this.#discoveryProblem)
        this.#discoveryProblem = `cannot discover its kinds: ${(error as Error).message}`
      host.log.debug({ err: error }, 'Discovery failed')
    }
    return host.environment.client.discovery.follow(
      matching,
      (resources) => this.#followAll(resources),
      onError,
    )
  }

  #followAll(resources: readonly Resource[]): void {
    const wanted = new Map(resources.map((resource) => [`/${groupKind(resource)}`, unstructured(resource)]))
    for (const [suffix, followed] of this.#followed) {
      if (wanted.get(suffix)?.gvk === followed.kind.gvk) continue
      this.#followed.delete(suffix)
      followed[Symbol.dispose]()
      // A run that finds no object releases what its key holds.
      for (const key of this.#host.states.keys())
        if (key.endsWith(suffix)) this.#host.queueBehind(key, { type: 'deleted' })
    }
    for (const [suffix, kind] of wanted) if (!this.#followed.has(suffix)) this.#follow(kind, suffix)
    this.#discoveryProblem = undefined
    this.#host.readinessChanged()
  }

  #follow(kind: Kind, suffix: string): void {
    const [host, { options, name }] = [this.#host, this.#controller]
    const watch = host.environment.watches.shared(kind)
    const { cache } = watch
    const queueAll = ({ store }: Informer, cause: Cause): void =>
      void inSlices([...store.entries.keys()], (key) => host.queueBehind(key + suffix, cause), host.stopping)
    watch.hold(this.#holder)
    const listening = watch.listen({
      changed: (change) => {
        if (cache.selective || this.#controller.reach.length > 0)
          this.#notice(change.key + suffix, cache, change)
        if (options.when && this.#disowns(change.key + suffix, { kind, cache }, change))
          host.wake(change.key + suffix, { type: 'changed' })
        host.ownChange(change.key + suffix, kind.gvk, change)
      },
      filled: (informer) => queueAll(informer, { type: 'listed' }),
      stateChanged: (informer, was) => {
        if (was.phase === 'unavailable' && informer.hasListed) queueAll(informer, { type: 'available' })
        host.readinessChanged()
      },
    })
    const dispose = (): void => {
      listening[Symbol.dispose]()
      watch.release(this.#holder)
    }
    this.#followed.set(suffix, { kind, cache, watch, suffix, [Symbol.dispose]: dispose })
    if (!suffix && (options.when ?? options.changed)) {
      try {
        cache.checkSeen(kind, `The "when" or "changed" filter of controller ${name}`)
      } catch (error) {
        dispose()
        throw error
      }
    }
    for (const informer of cache.informers.all) if (informer.hasListed) queueAll(informer, { type: 'listed' })
  }

  /** Looks at a change for what may be gone by the time of the run. */
  #notice(key: string, cache: KindCache, { old, next, last }: Change): void {
    const host = this.#host
    const state = host.states.get(key)
    if (next && state) state.departed = false
    const { finalizers = [], deletionTimestamp, uid } = (next ?? last ?? old)?.metadata() ?? {}
    if (!this.#finalizers.some((name) => finalizers.includes(name))) return
    // The garbage collector removes this finalizer within moments.
    if (next && deletionTimestamp && finalizers.includes('orphan')) host.stateOf(key).orphaning = uid
    if (!next && cache.selective) host.stateOf(key).departed = true
  }

  /** Whether what may be the echo of the key's own write takes its object out of `when`. */
  #disowns(key: string, { kind, cache }: SubjectKind, { old, next }: Change): boolean {
    const { when } = this.#controller.options
    if (!when || !old || !next || this.#host.states.get(key)?.echoes.isEmpty !== false) return false
    try {
      return !when(cache.views.as(kind, next)) && !!when(cache.views.as(kind, old))
    } catch {
      // The next run reports it.
      return false
    }
  }
}
