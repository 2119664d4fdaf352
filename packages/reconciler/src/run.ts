import type { Client, Write } from 'keelson/client'
import { WireObject } from 'keelson/decoder'
import type { Access, Normalised, Policy } from 'keelson/ownership'
import type { Dependencies, Echoes, Logger } from 'keelson/watch-manager'
import type { Assignment } from './assignment.ts'
import type { Controller } from './controller.ts'
import type { Cause, Environment, WriteRecord } from './environment.ts'
import type { KeyState } from './key-state.ts'
import { SecretValues } from './secrets.ts'

export interface RunHost {
  readonly environment: Environment
  readonly controller: Controller
  readonly assignment: Assignment
  readonly policy: Policy
  readonly log: Logger
  /** Makes the key's state if it has none. */
  stateOf(key: string): KeyState
  /** Queues a key as a live change. */
  wake(key: string, cause: Cause): void
}

/** The `namespace/name` with which a key starts. */
export function nameOf(key: string): string {
  const second = key.indexOf('/', key.indexOf('/') + 1)
  return second === -1 ? key : key.slice(0, second)
}

/** One run of one key: its signals, its client and what it has in flight. Each is made only if it is used. */
export class Run implements Access {
  readonly host: RunHost
  readonly key: string
  readonly startedAt: number
  /** When the run has asked to run again, on the monotonic clock. */
  requeueAt: number | undefined
  writes: WriteRecord[] | undefined
  secrets: SecretValues | undefined
  /** Why `ctx.signal` has aborted. */
  stopped: Error | undefined
  /** Why no call may start. */
  refused: Error | undefined
  #user: AbortController | undefined
  #calls: AbortController | undefined
  #olderCalls: AbortController | undefined
  #client: Client | undefined
  #log: Logger | undefined
  #inFlight: Set<Promise<unknown>> | undefined

  constructor(host: RunHost, key: string, startedAt: number) {
    this.host = host
    this.key = key
    this.startedAt = startedAt
  }

  get state(): KeyState {
    return this.host.stateOf(this.key)
  }

  get dependencies(): Dependencies {
    return this.state.dependencies
  }

  get echoes(): Echoes {
    return this.state.echoes
  }

  get normalised(): Normalised {
    return this.state.normalised
  }

  /** `ctx.signal`. */
  get userSignal(): AbortSignal {
    this.#user ??= new AbortController()
    if (this.stopped) this.#user.abort(this.stopped)
    return this.#user.signal
  }

  /** For Keelson's own calls. Unlike `ctx.signal`, it lets a run finish its writes during a shutdown. */
  get signal(): AbortSignal {
    this.#calls ??= new AbortController()
    if (this.refused) this.#calls.abort(this.refused)
    return this.#calls.signal
  }

  get client(): Client {
    const { environment, assignment, policy } = this.host
    return (this.#client ??= environment.client.scoped({
      signal: () => this.signal,
      fieldManager: policy.names.fieldManager,
      beforeWrite: () => assignment.assertHeld(nameOf(this.key)),
      onSecret: (secret) => this.noteSecret(secret),
      onWrite: environment.observer && ((write) => (this.writes ??= []).push(recordOf(write))),
    }))
  }

  get log(): Logger {
    const [namespace, name, kind] = this.key.split('/')
    return (this.#log ??= this.host.controller.subject
      ? this.host.log.child({ kind, namespace: namespace || undefined, name })
      : this.host.log)
  }

  /** What to wait for before the key may run again: calls that the user's code started and did not await. */
  get unfinished(): Promise<PromiseSettledResult<unknown>[]> | undefined {
    return this.#inFlight?.size ? Promise.allSettled(this.#inFlight) : undefined
  }

  track<T>(call: Promise<T>): Promise<T> {
    const inFlight = (this.#inFlight ??= new Set())
    const forget = (): void => void inFlight.delete(call)
    inFlight.add(call)
    call.then(forget, forget)
    return call
  }

  noteSecret(secret: unknown): void {
    ;(this.secrets ??= new SecretValues()).note(secret)
  }

  scrub(text: string): string {
    return this.secrets?.scrub(text) ?? text
  }

  requeueAfter(milliseconds: number): void {
    this.requeueAt = Math.min(this.requeueAt ?? Infinity, performance.now() + milliseconds)
  }

  /** Asks the run to end. It may still write. */
  stop(reason: Error): void {
    this.stopped ??= reason
    this.#user?.abort(this.stopped)
  }

  /** Ends the run's calls, and refuses new ones. */
  refuse(reason: Error): void {
    this.stop(reason)
    this.refused = reason
    this.#calls?.abort(reason)
    this.#olderCalls?.abort(reason)
  }

  /** Lets calls start again, to report a timeout. The user's `ctx` is closed by then. */
  reopen(): void {
    this.refused = this.#calls = undefined
  }

  /** Ends the calls that began before the previous call of this, so that a dead socket cannot hold up a shutdown. */
  endOldCalls(reason: Error): void {
    this.#olderCalls?.abort(reason)
    this.#olderCalls = this.#calls
    this.#calls = undefined
  }
}

function recordOf({
  verb,
  resource: { apiVersion, kind },
  namespace,
  name,
  subresource,
  response,
}: Write): WriteRecord {
  name ||= WireObject.whole(response).name
  return {
    verb: verb as WriteRecord['verb'],
    apiVersion,
    kind,
    namespace: namespace || undefined,
    name,
    subresource,
  }
}
