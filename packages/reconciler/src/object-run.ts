import { InvalidError } from 'keelson/client'
import { InvalidObjectError, isSecret, type KubeObject, UsageError } from 'keelson/decoder'
import type { Entry } from 'keelson/informer'
import { Pruner } from 'keelson/ownership'
import type { ControllerOptions } from './controller.ts'
import { invoke, reasonOf, RELEASED, type Result, resultOf, SKIPPED } from './invoke.ts'
import { ReconcileTimeoutError } from './outcomes.ts'
import { RunContext } from './run-context.ts'
import type { Run } from './run.ts'
import { StatusChanges } from './status.ts'
import { Subject, type SubjectKind } from './subject.ts'

/** Takes one object through a run: whose it is, its finalizer, the user's code, then status and events. */
export class ObjectRun {
  readonly #run: Run
  readonly #of: SubjectKind
  readonly #options: ControllerOptions<KubeObject>
  #subject: Subject | undefined
  #status: StatusChanges | undefined

  constructor(run: Run, of: SubjectKind, options: ControllerOptions<KubeObject>) {
    this.#run = run
    this.#of = of
    this.#options = options
  }

  /** Never rejects. `fetched` stands in for an object that the cache does not hold. */
  async execute(key: string, fetched?: Entry): Promise<Result> {
    const { cache } = this.#of
    let result: Result
    try {
      const informer = cache.informers.holding(key)
      if (!informer || !(fetched || informer.store.entries.has(key))) return RELEASED
      // Every key is queued again when the kind comes back.
      if (informer.state.phase === 'unavailable') return SKIPPED
      if (!informer.readable) await informer.whenReadable(this.#run.signal)
      let entry = fetched ?? informer.store.entries.get(key)
      if (entry?.partial)
        entry = this.#needsBody(entry) ? await cache.current(key, this.#run.signal) : undefined
      result = entry ? await this.#decide(entry) : RELEASED
    } catch (error) {
      result = resultOf(error, this.#run)
    }
    const hasNews = this.#status ?? this.#options.condition ?? result.error
    const ended = result.released || result.outcome === 'skipped' || result.outcome === 'interrupted'
    return this.#subject && hasNews && !ended ? this.#report(this.#subject, result) : result
  }

  /** Spares a controller of Secrets from fetching those that are not its own. */
  #needsBody(entry: Entry): boolean {
    const { kind, cache } = this.#of
    if (!cache.narrowing.onDemand) return true
    const object = cache.views.as(kind, entry)
    const { when, finalizer } = this.#options
    const { finalizers = [], deletionTimestamp } = object.metadata
    const ours = [finalizer?.name, this.#run.host.policy.names.finalizer]
    return finalizers.some((name) => ours.includes(name)) || (!deletionTimestamp && (!when || !!when(object)))
  }

  #decide(entry: Entry): Result | Promise<Result> {
    const [run, { kind, cache }, { when, finalizer, reconcile }] = [this.#run, this.#of, this.#options]
    const view = cache.views.tryAs(kind, entry)
    const invalid = view instanceof InvalidObjectError
    const object = invalid ? cache.views.raw(entry) : view
    const subject = (this.#subject = new Subject(this.#of, entry, object, run.host.policy.names, run))
    if (isSecret(kind)) run.noteSecret(object)
    if (object.metadata.deletionTimestamp) return this.#finalize(subject)
    // `when` cannot be trusted with an invalid object, so that is never cleaned up on its word.
    if (invalid) return this.#mayBeOurs(subject) ? { outcome: 'terminal', error: view } : RELEASED
    if (when && !when(object)) return this.#finalize(subject)
    if (finalizer && !subject.hasFinalizer(finalizer.name)) {
      return subject.addFinalizer(finalizer.name).then(() => this.#decide(subject.entry))
    }
    return this.#invoke(subject, reconcile)
  }

  #mayBeOurs(subject: Subject): boolean {
    const { when, finalizer } = this.#options
    try {
      return !when || subject.hasFinalizer(finalizer?.name) || !!when(subject.object)
    } catch {
      return true
    }
  }

  async #invoke(subject: Subject, code: ControllerOptions<KubeObject>['reconcile']): Promise<Result> {
    const ctx = new RunContext(this.#run, subject)
    const result = await invoke(this.#run, () => code(subject.object, ctx))
    this.#status = RunContext.close(ctx, result.outcome === 'success')
    return result
  }

  async #finalize(subject: Subject): Promise<Result> {
    const [run, { finalizer }] = [this.#run, this.#options]
    const { policy } = run.host
    const hasOwn = subject.hasFinalizer(finalizer?.name)
    if (!hasOwn && !subject.hasFinalizer(policy.names.finalizer)) return RELEASED
    if (subject.hasFinalizer('orphan') && subject.object.metadata.deletionTimestamp)
      run.state.orphaning = subject.uid
    if (finalizer && hasOwn) {
      const result = await this.#invoke(subject, finalizer.cleanup)
      if (result.outcome !== 'success') return result
      if (this.#status) await subject.writeStatus(this.#status)
    }
    // What `cleanup` makes is noted without the finalizer, which an object that is being deleted cannot gain.
    const mayReach = policy.reach.length > 0 && subject.namespace !== '' && subject.notedKinds().length > 0
    if (mayReach || subject.hasFinalizer(policy.names.finalizer)) {
      await new Pruner(subject, policy, run).releaseMarked(run.state.orphaning === subject.uid)
    }
    await subject.removeFinalizers([finalizer?.name, policy.names.finalizer])
    return { outcome: 'success', released: true }
  }

  /** Writes the status, and records a failure as an event. A status that cannot be written is a failure. */
  async #report(subject: Subject, result: Result, again: boolean = false): Promise<Result> {
    const [run, { condition }] = [this.#run, this.#options]
    if (run.refused instanceof ReconcileTimeoutError) run.reopen()
    try {
      if (condition) {
        const { error } = result
        this.#status ??= new StatusChanges(subject.kind, subject.object.metadata.generation)
        const [reason, message] = error ? [reasonOf(error), run.scrub(error.message)] : ['Reconciled', '']
        this.#status.setCondition({ type: condition, status: !error, reason, message })
      }
      // Without a condition to say that the run failed, this would claim that the generation is dealt with.
      if (condition || result.outcome === 'success') this.#status?.observeGeneration()
      if (this.#status) await subject.writeStatus(this.#status)
    } catch (error) {
      const failure = resultOf(error, run)
      if (failure === SKIPPED || result.outcome !== 'error') result = failure
      // A status that is refused must not leave the condition saying that all is well.
      if (condition && !again && (error instanceof InvalidError || error instanceof UsageError)) {
        this.#status = undefined
        return this.#report(subject, result, true)
      }
    }
    if (result.error && (result.outcome === 'error' || result.outcome === 'terminal')) {
      const event = {
        type: 'Warning',
        reason: reasonOf(result.error),
        message: run.scrub(result.error.message),
      } as const
      await run.host.environment.events.record(run.client, run.host.controller.name, subject.object, event)
    }
    return result
  }
}
