import type { Client } from 'keelson/client'
import {
  checkKind,
  checkOptions,
  type Duration,
  isSecret,
  type Kind,
  type KubeObject,
  type Ref,
  toMilliseconds,
  UsageError,
} from 'keelson/decoder'
import type { ListOptions } from 'keelson/informer'
import {
  type ApplyOptions,
  Children,
  type CreateOptions,
  type DeleteOptions,
  type EnsureOptions,
  type Parent,
  type Pruned,
  type PruneOptions,
  Pruner,
} from 'keelson/ownership'
import type { Logger } from 'keelson/watch-manager'
import type { ConditionUpdate, Context, EventRecord } from './context.ts'
import { type Controller, isController } from './controller.ts'
import { sendWithoutEcho, wakeIfUnobserved } from './own-writes.ts'
import type { Run } from './run.ts'
import { checkReason, StatusChanges } from './status.ts'
import { Subject } from './subject.ts'

/** A time that has passed may be asked for by every run, which must not become a busy loop. */
const OVERDUE_MILLISECONDS = 500

/**
 * The `ctx` of one run. Every read and child write records its dependency before it reads.
 * Its methods are bound, so that they can be destructured.
 */
export class RunContext implements Context {
  readonly #run: Run
  readonly #parent: Parent
  #children: Children | undefined
  #status: StatusChanges | undefined
  #closed = false

  constructor(run: Run, parent: Parent) {
    this.#run = run
    this.#parent = parent
  }

  /** Refuses further use, and gives the status that the run has set. Static, to keep it off users' `ctx`. */
  static close(ctx: RunContext, succeeded: boolean): StatusChanges | undefined {
    ctx.#closed = true
    if (succeeded) ctx.#children?.forgetUnapplied()
    return ctx.#status
  }

  get log(): Logger {
    return this.#run.log
  }

  get signal(): AbortSignal {
    return this.#run.userSignal
  }

  get client(): Client {
    const [run, parent] = [this.#run, this.#parent]
    return run.client.scoped({
      beforeWrite: () => this.#checkOpen(),
      aroundWrite:
        parent instanceof Subject
          ? (call, send) => (this.#closed ? send() : sendWithoutEcho(run, parent, call, send))
          : undefined,
    })
  }

  readonly get = <T extends KubeObject>(kind: Kind<T, KubeObject>, ref: Ref): Promise<T | undefined> => {
    return this.#call(kind, async (run) => {
      const cache = run.dependencies.onKind(kind)
      const key = cache.keyOf(await cache.resource(run.signal), ref, this.#namespace)
      run.dependencies.onKey(kind, key)
      return cache.get(kind, key, run.signal)
    })
  }

  readonly list = <T extends KubeObject>(
    kind: Kind<T, KubeObject>,
    options: ListOptions = {},
  ): Promise<T[]> => {
    return this.#call(kind, async (run) => {
      const cache = run.dependencies.onKind(kind)
      const { namespaced } = await cache.resource(run.signal)
      const query = cache.queries.of({
        ...options,
        namespace: namespaced ? (options.namespace ?? this.#parent.namespace) : '',
      })
      cache.checkCovers(query)
      run.dependencies.onQuery(kind, query)
      return cache.list(kind, query, options.skipInvalid ?? false, run.signal)
    })
  }

  readonly apply = <T extends KubeObject>(
    kind: Kind<T, KubeObject>,
    body: object,
    options?: ApplyOptions,
  ): Promise<T> => {
    return this.#call(kind, (run) => {
      const parent = this.#parent
      const applied = this.#writer.apply(kind, this.#noted(kind, body), options) as Promise<T>
      if (options?.owned !== false || !(parent instanceof Subject)) return applied
      return applied.then((object) => {
        wakeIfUnobserved(run, parent, object)
        return object
      })
    })
  }

  readonly ensure = <T extends KubeObject>(
    kind: Kind<T, KubeObject>,
    ref: Ref,
    body: () => object | Promise<object>,
    options?: EnsureOptions,
  ): Promise<T> => {
    return this.#call(
      kind,
      () =>
        this.#writer.ensure(kind, ref, async () => this.#noted(kind, await body()), options) as Promise<T>,
    )
  }

  readonly create = <T extends KubeObject>(
    kind: Kind<T, KubeObject>,
    body: object,
    options?: CreateOptions,
  ): Promise<T> => {
    return this.#call(kind, () => this.#writer.create(kind, this.#noted(kind, body), options) as Promise<T>)
  }

  readonly delete = (kind: Kind, ref: Ref, options?: DeleteOptions): Promise<boolean> => {
    return this.#call(kind, () => this.#writer.delete(kind, ref, options))
  }

  readonly prune = (options?: PruneOptions): Promise<Pruned[]> => {
    const run = this.#run
    const earlier = run.unfinished
    return run.track(
      Promise.try(async () => {
        this.#checkOpen()
        await earlier
        this.#writer.pruned = true
        return new Pruner(this.#parent, run.host.policy, run).prune(this.#writer.wanted, options)
      }),
    )
  }

  readonly start = (controller: Controller): void => {
    this.#checkOpen()
    if (!isController(controller)) throw new UsageError('ctx.start() takes a controller() or a task()')
    if (this.#run.host.controller.runOn === 'shards' && controller.runOn === 'leader') {
      throw new UsageError(
        `Only this key's replica starts "${controller.name}", and that may not be the leader: give it runOn: 'shards'`,
      )
    }
    this.#run.state.keepRunning(controller, this.#parent.uid)
  }

  readonly requeueAfter = (when: Duration | Date): void => {
    const milliseconds = when instanceof Date ? when.getTime() - Date.now() : when
    const isPast = typeof milliseconds === 'number' && milliseconds < 0
    this.#run.requeueAfter(
      isPast ? OVERDUE_MILLISECONDS : toMilliseconds(milliseconds, 'The argument of ctx.requeueAfter()'),
    )
  }

  readonly setStatus = (status: object): void => {
    this.#statusChanges.set(status)
  }

  readonly setCondition = (condition: ConditionUpdate): void => {
    this.#statusChanges.setCondition({ ...condition, message: this.#run.scrub(condition?.message ?? '') })
  }

  readonly flushStatus = (): Promise<void> => {
    return this.#run.track(Promise.try(() => this.#subject.writeStatus(this.#statusChanges)))
  }

  readonly event = (event: EventRecord): void => {
    checkOptions('ctx.event()', event, ['type', 'reason', 'message'])
    checkReason(event.reason)
    if (![undefined, 'Normal', 'Warning'].includes(event.type))
      throw new UsageError('The type of an event is "Normal" or "Warning"')
    const [run, { object }] = [this.#run, this.#subject]
    const { environment, controller } = run.host
    void run.track(
      environment.events.record(run.client, controller.name, object, {
        ...event,
        message: run.scrub(event.message ?? ''),
      }),
    )
  }

  get #namespace(): string {
    return this.#parent.reference ? this.#parent.namespace : this.#run.host.environment.client.namespace
  }

  get #writer(): Children {
    return (this.#children ??= new Children(this.#parent, this.#run.host.policy, this.#run))
  }

  get #subject(): Subject {
    this.#checkOpen()
    if (this.#parent instanceof Subject) return this.#parent
    throw new UsageError('A task has no object, so no status and no events')
  }

  get #statusChanges(): StatusChanges {
    const { kind, object } = this.#subject
    return (this.#status ??= new StatusChanges(kind, object.metadata.generation))
  }

  #checkOpen(): void {
    if (this.#closed) throw new UsageError('This ctx was used after its run had ended: an await is missing')
    if (this.#run.refused) throw this.#run.refused
  }

  #noted<T>(kind: Kind, value: T): T {
    if (isSecret(kind)) for (const secret of [value].flat()) this.#run.noteSecret(secret)
    return value
  }

  #call<T>(kind: Kind, call: (run: Run) => Promise<T>): Promise<T> {
    try {
      this.#checkOpen()
      checkKind(kind, 'The first argument')
      const result = call(this.#run)
      return this.#run.track(isSecret(kind) ? result.then((value) => this.#noted(kind, value)) : result)
    } catch (error) {
      return Promise.reject(error as Error)
    }
  }
}
