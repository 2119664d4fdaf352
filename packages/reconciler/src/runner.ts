import { KeelsonError, type Ref } from 'keelson/decoder'
import { type Change, inSlices, namespaceOf } from 'keelson/informer'
import { type Policy, WriterNames } from 'keelson/ownership'
import type { Holder, Logger, SharedWatch } from 'keelson/watch-manager'
import { jitter, Priority, Timer, WorkQueue } from 'keelson/workqueue'
import { count, logFailure, requeue } from './aftermath.ts'
import type { Assignment } from './assignment.ts'
import { childBodyFilter } from './child-bodies.ts'
import type { Controller } from './controller.ts'
import type { Cause, Environment } from './environment.ts'
import type { Feed, FeedHost } from './feed.ts'
import { type KeyHost, KeyState } from './key-state.ts'
import { ObjectFeed, problemOf } from './object-feed.ts'
import { RateLimit } from './rate-limit.ts'
import { nameOf, type Run } from './run.ts'
import { ControllerSeries } from './series.ts'
import { taskFeed } from './task-feed.ts'
import { Workers, type WorkersHost } from './workers.ts'

const RESYNC_MILLISECONDS = 10 * 3_600_000
const SLOWED_MILLISECONDS = 500
const BEHIND = { priority: Priority.background }

/** Runs one controller: wires its feed to its queue and its workers, from construction until `stop`. */
export class Runner implements FeedHost, WorkersHost, KeyHost {
  readonly controller: Controller
  readonly environment: Environment
  readonly assignment: Assignment
  readonly policy: Policy
  readonly holder: Holder
  readonly log: Logger
  readonly queue: WorkQueue
  readonly workers = new Workers(this)
  readonly states = new Map<string, KeyState>()
  readonly feed: Feed
  readonly #series: ControllerSeries
  readonly #declared: SharedWatch[] = []
  /** One object that keeps waking a key is slowed soon; many that each wake it a few times are not. */
  readonly #perSource = new RateLimit(30, 500)
  readonly #perKey = new RateLimit(1000, 50)
  readonly #slowWarnings = new RateLimit(1, 60_000)
  readonly #stopping = new AbortController()
  readonly #inputs = new DisposableStack()
  readonly #ready = Promise.withResolvers<void>()
  #isReady = false
  #resync: Timer | undefined
  #stopped: Promise<void> | undefined

  constructor(controller: Controller, environment: Environment, assignment: Assignment) {
    const { name, owns, reads, reach, backoff, concurrency } = controller
    this.controller = controller
    this.environment = environment
    this.assignment = assignment
    this.holder = { name, needsBody: childBodyFilter(this) }
    this.log = environment.log.child({ controller: name })
    const series = (this.#series = new ControllerSeries(environment.registry, name))
    const { skippedWrites, prunedChildren } = series
    this.policy = {
      names: new WriterNames(environment.operator, name),
      owns,
      reach,
      skippedWrites,
      prunedChildren,
    }
    this.queue = new WorkQueue({
      backoff,
      groupOf: namespaceOf,
      observer: series.queue,
      onReady: () => this.workers.schedule(),
    })
    series.gauge(this.queue, concurrency, () =>
      this.workers.runs.map(({ startedAt }) => (performance.now() - startedAt) / 1000),
    )
    try {
      this.feed = controller.subject ? new ObjectFeed(this, controller) : taskFeed(this, controller)
    } catch (error) {
      series[Symbol.dispose]()
      throw error
    }
    for (const kind of [...owns, ...reads]) this.#declare(environment.watches.shared(kind))
    this.#subscribe()
    this.#scheduleResync()
    this.#ready.promise.catch(() => {})
    this.readinessChanged()
  }

  get stopping(): AbortSignal {
    return this.#stopping.signal
  }

  /** Resolves when its declared kinds have first synced. Rejects if it is stopped before that. */
  get ready(): Promise<void> {
    return this.#ready.promise
  }

  /** Why it cannot watch its declared kinds. Empty while it can. */
  problems(): string[] {
    return [...new Set([...this.feed.problems(), ...this.#declared.flatMap(problemOf)])]
  }

  readinessChanged(): void {
    if (this.#isReady || this.problems().length > 0) return
    this.#isReady = true
    this.#ready.resolve()
  }

  stateOf(key: string): KeyState {
    let state = this.states.get(key)
    if (!state) this.states.set(key, (state = new KeyState(key, this)))
    return state
  }

  trigger(ref: Ref): void {
    for (const key of this.feed.keysFor(ref)) this.wake(key, { type: 'trigger' })
  }

  queueBehind(key: string, cause: Cause): void {
    if (!this.assignment.owns(nameOf(key))) return
    this.environment.observer?.woke(this.controller.name, key, cause)
    this.queue.add(key, BEHIND)
  }

  wake(key: string, cause: Cause): void {
    if (!this.states.has(key) && !this.assignment.owns(nameOf(key))) return
    const debounce = this.controller.subject ? 0 : this.controller.debounce
    const slowed = debounce < SLOWED_MILLISECONDS && !this.queue.isDue(key) && this.#isHot(key, cause)
    this.environment.observer?.woke(this.controller.name, key, slowed ? { ...cause, slowed } : cause)
    this.queue.add(key, { after: slowed ? SLOWED_MILLISECONDS : debounce })
  }

  ownChange(key: string, gvk: string, change: Change): void {
    const state = this.states.get(key)
    if (!state) return this.deliver(key, gvk, change)
    state.echoes.filter(gvk, change)
    if (state.isEmpty && !this.#isRunning(key)) this.states.delete(key)
  }

  isOwn(key: string, gvk: string, change: Change): boolean {
    return change.key === nameOf(key) && gvk === this.feed.cacheOf(key)?.kind.gvk
  }

  deliver(key: string, gvk: string, change: Change | undefined): void {
    if (!change) return this.wake(key, { type: 'available', gvk })
    const type = change.old ? (change.next ? 'changed' : 'deleted') : 'created'
    if (!this.isOwn(key, gvk, change)) return this.wake(key, { type, gvk, key: change.key })
    if (type === 'deleted') this.queue.forget(key)
    if (this.feed.matters(key, change)) this.wake(key, { type })
  }

  async work(run: Run): Promise<void> {
    const { key } = run
    const { observer } = this.environment
    observer?.started(this.controller.name, key)
    const result = await this.feed.execute(run)
    const { outcome, released = false } = result
    const milliseconds = performance.now() - run.startedAt
    const error = result.error && (run.secrets?.scrubError(result.error) ?? result.error)
    requeue(this.queue, run, result)
    count(this.#series, run, result, milliseconds)
    if (error) logFailure(run, result, error, this.queue.delayOf(key))
    const state = this.states.get(key)
    if (state) {
      if (outcome === 'success') state.lastFailure = undefined
      state.endRun(outcome === 'success', this.feed.cacheOf(key))
      if (released || state.isEmpty || !this.assignment.owns(nameOf(key))) this.release(key)
    }
    observer?.ran(this.controller.name, key, {
      outcome,
      error,
      milliseconds,
      released,
      nextIn: this.queue.delayOf(key),
      writes: run.writes ?? [],
    })
  }

  release(key: string): void {
    this.states.get(key)?.[Symbol.dispose]()
    this.states.delete(key)
    if (!this.assignment.owns(nameOf(key))) this.queue.forget(key)
  }

  timedOut(run: Run): void {
    this.#series.timeouts.value++
    run.log.warn('Reconcile timed out; the key runs again once it has returned')
  }

  /** Takes no more keys, waits for the runs in progress, and then releases everything. */
  stop(): Promise<void> {
    return (this.#stopped ??= this.#stop())
  }

  async #stop(): Promise<void> {
    this.#stopping.abort()
    this.#ready.reject(
      new KeelsonError(
        `Controller ${this.controller.name} stopped before it was ready: ${this.problems().join('; ')}`,
      ),
    )
    this.#resync?.[Symbol.dispose]()
    this.queue[Symbol.dispose]()
    await this.workers.drain()
    for (const key of this.states.keys()) this.release(key)
    this.feed[Symbol.dispose]()
    this.#inputs.dispose()
    this.#series[Symbol.dispose]()
  }

  #isRunning(key: string): boolean {
    return this.workers.runs.some((run) => run.key === key)
  }

  #isHot(key: string, cause: Cause): boolean {
    const now = performance.now()
    const allowed = cause.key
      ? this.#perSource.allows(`${key} ${cause.gvk} ${cause.key}`, now) && this.#perKey.allows(key, now)
      : this.#perSource.allows(key, now)
    if (allowed) return false
    if ((this.queue.delayOf(key) ?? Infinity) > SLOWED_MILLISECONDS) this.#series.slowedKeys.value++
    if (this.#slowWarnings.allows(key, now)) {
      const by = cause.key
        ? `${cause.gvk} ${cause.key}`
        : cause.type === 'trigger'
          ? 'its triggers'
          : 'its own object'
      this.log.warn(
        { key },
        `Slowing down a key that is woken without pause by ${by}; another writer may be undoing its changes`,
      )
    }
    return true
  }

  #declare(watch: SharedWatch): void {
    watch.hold(this.holder)
    this.#declared.push(watch)
    this.#inputs.defer(() => watch.release(this.holder))
    this.#inputs.use(watch.listen({ stateChanged: () => this.readinessChanged() }))
  }

  #subscribe(): void {
    const changed = (gained: (name: string) => boolean): void => {
      for (const key of this.states.keys())
        if (!this.assignment.owns(nameOf(key)) && !this.#isRunning(key)) this.release(key)
      this.#queueAll({ type: 'takeover' }, gained)
    }
    this.#inputs.use(
      this.assignment.subscribe({
        changed,
        lost: (reason) => this.workers.runs.forEach((run) => run.refuse(reason)),
      }),
    )
    const failed = (err: unknown): void => this.log.error({ err }, 'A trigger failed')
    const triggers = this.controller.options.triggers?.subscribe({
      next: (ref: unknown) => void Promise.try(() => this.trigger(ref as Ref)).catch(failed),
      error: failed,
    })
    this.#inputs.defer(() => triggers?.unsubscribe())
  }

  #queueAll(cause: Cause, only: (name: string) => boolean): void {
    void inSlices(this.feed.keys(), (key) => only(nameOf(key)) && this.queueBehind(key, cause), this.stopping)
  }

  #scheduleResync(): void {
    this.#resync = new Timer(jitter(RESYNC_MILLISECONDS), () => {
      this.#queueAll({ type: 'resync' }, () => true)
      this.#scheduleResync()
    })
  }
}
