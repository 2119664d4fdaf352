import type { Client } from 'keelson/client'
import type { BodyOf, Duration, Fragment, Kind, KubeObject, Ref } from 'keelson/decoder'
import type { ListOptions } from 'keelson/informer'
import type {
  ApplyOptions,
  CreateOptions,
  DeleteOptions,
  EnsureOptions,
  Pruned,
  PruneOptions,
} from 'keelson/ownership'
import type { Logger } from 'keelson/watch-manager'
import type { Controller } from './controller.ts'

/** What a task or a reconcile can do. Whatever it reads or writes here is watched, and wakes it on a change. */
export interface TaskContext {
  /** From the cache. The namespace defaults to the object's. `undefined` only if it does not exist. */
  get<T extends KubeObject>(this: void, kind: Kind<T, KubeObject>, ref: Ref): Promise<T | undefined>
  /** From the cache, sorted by namespace and name. The namespace defaults to the object's; `'*'` is all. */
  list<T extends KubeObject>(
    this: void,
    kind: Kind<T, KubeObject>,
    options?: Omit<ListOptions, 'signal'>,
  ): Promise<T[]>

  /** Makes a child be as `body` says, and sends nothing if it already is. */
  apply<T extends KubeObject>(
    this: void,
    kind: Kind<T, KubeObject>,
    body: BodyOf<NoInfer<T>>,
    options?: ApplyOptions,
  ): Promise<T>
  /** Makes a child once and never updates it. `body` is called only if the child is absent. */
  ensure<T extends KubeObject>(
    this: void,
    kind: Kind<T, KubeObject>,
    ref: Ref,
    body: () => BodyOf<NoInfer<T>> | Promise<BodyOf<NoInfer<T>>>,
    options?: EnsureOptions,
  ): Promise<T>
  /** Makes a new child, perhaps by `generateName`. It is never pruned. */
  create<T extends KubeObject>(
    this: void,
    kind: Kind<T, KubeObject>,
    body: BodyOf<NoInfer<T>>,
    options?: CreateOptions,
  ): Promise<T>
  /** Deletes a child, and tells whether it was there. */
  delete(this: void, kind: Kind, ref: Ref, options?: DeleteOptions): Promise<boolean>
  /** Deletes the children that were applied or ensured before, and not in this run. It comes after them all. */
  prune(this: void, options?: PruneOptions): Promise<Pruned[]>

  /**
   * Keeps a controller running for as long as this key's runs ask for it. One that this key has started,
   * of the same name and subject, is left as it is.
   */
  start(this: void, controller: Controller): void
  /** Runs again after this long or at this time, unless something else comes first. The earliest wins. */
  requeueAfter(this: void, when: Duration | Date): void

  readonly log: Logger
  /** Aborts on a timeout, on shutdown and when this replica loses the key. */
  readonly signal: AbortSignal
  /** Live and untracked, with no check of ownership or reach. */
  readonly client: Client
}

export interface ConditionUpdate {
  readonly type: string
  readonly status: boolean | 'True' | 'False' | 'Unknown'
  /** One word in CamelCase. Default: the type if true, `Not` and the type if false, else `Unknown`. */
  readonly reason?: string
  readonly message?: string
}

export interface EventRecord {
  /** Default: `Normal`. */
  readonly type?: 'Normal' | 'Warning'
  /** One word in CamelCase. */
  readonly reason: string
  readonly message?: string
}

type StatusOf<T> = string extends keyof T
  ? Readonly<Record<string, unknown>>
  : 'status' extends keyof T
    ? {
        readonly [Field in keyof NonNullable<T['status']>]?:
          | Whole<NonNullable<T['status']>[Field]>
          | undefined
      }
    : never

type Whole<Value> = Value extends number ? Fragment<Value> : Value

/** The context of one reconcile. Give it a kind or an object type: `Context<typeof Website>`. */
export interface Context<K = KubeObject> extends TaskContext {
  /** Sets top-level fields of the status; `undefined` removes one. It is written when the run ends. */
  setStatus(this: void, status: StatusOf<K extends Kind<infer T, KubeObject> ? T : K>): void
  /** The transition time changes only when the condition's status does. */
  setCondition(this: void, condition: ConditionUpdate): void
  /** Writes the status now. */
  flushStatus(this: void): Promise<void>
  /** Records a Kubernetes event about the object. Repeats are folded, and a failure is only logged. */
  event(this: void, event: EventRecord): void
}
