import type { Client } from 'keelson/client'
import type { Logger, WatchManager } from 'keelson/watch-manager'
import type { Registry } from 'prom-client'
import type { Controller } from './controller.ts'
import type { EventRecorder } from './events.ts'
import type { Outcome } from './outcomes.ts'

/** Why a key was queued. */
export interface Cause {
  readonly type:
    | 'listed'
    | 'created'
    | 'changed'
    | 'deleted'
    | 'available'
    | 'trigger'
    | 'resync'
    | 'takeover'
  /** Where it is not the key's own object: the GVK and `namespace/name` of what it depends on. */
  readonly gvk?: string
  readonly key?: string
  /** The key was being woken without pause, so this wake was delayed. */
  readonly slowed?: boolean
}

export interface WriteRecord {
  readonly verb: 'create' | 'update' | 'patch' | 'delete'
  readonly apiVersion: string
  readonly kind: string
  readonly namespace: string | undefined
  readonly name: string
  readonly subresource: string | undefined
}

export interface RunRecord {
  readonly outcome: Outcome
  /** What the run threw, with the values of the Secrets it had touched taken out. */
  readonly error: Error | undefined
  readonly milliseconds: number
  /** How long until the key runs again by itself, if it will. */
  readonly nextIn: number | undefined
  /** The writes that the server stored, events included, in order. */
  readonly writes: readonly WriteRecord[]
  /** The object is gone or is not this replica's or this controller's, so nothing is kept for the key. */
  readonly released: boolean
}

/** For the inspector and `runOnce`. A key is `namespace/name`, then `/Kind.group` under `kindsMatching`. */
export interface RunObserver {
  woke(controller: string, key: string, cause: Cause): void
  started(controller: string, key: string): void
  ran(controller: string, key: string, record: RunRecord): void
}

/** What the controllers of one operator share. */
export interface Environment {
  readonly operator: string
  readonly client: Client
  readonly watches: WatchManager
  readonly events: EventRecorder
  readonly log: Logger
  readonly registry: Registry | undefined
  readonly observer: RunObserver | undefined
  /** Runs another controller until the result is disposed. */
  add(controller: Controller): Disposable
}
