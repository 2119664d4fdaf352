import {
  checkKind,
  checkOptions,
  type Duration,
  isKindSet,
  type Kind,
  type KindSet,
  type KubeObject,
  type Ref,
  toMilliseconds,
  type Unstructured,
  UsageError,
} from 'keelson/decoder'
import { type Backoff, DEFAULT_BACKOFF } from 'keelson/workqueue'
import type { Context, TaskContext } from './context.ts'

/** An RBAC rule that cannot be derived from `owns`, `reads` and `reach`. Name the resource by kind or by hand. */
export type Permission = { readonly verbs: readonly string[]; readonly resourceNames?: readonly string[] } & (
  | { readonly kind: Kind; readonly subresource?: string }
  | { readonly apiGroups: readonly string[]; readonly resources: readonly string[] }
)

/** An RxJS Observable, or anything else that can be subscribed to like one. */
export interface Triggers<Value> {
  subscribe(observer: { next(value: Value): void; error(error: unknown): void }): { unsubscribe(): void }
}

interface CommonOptions {
  /** Kinds of children. Optional: it warms their watches at start-up and feeds RBAC generation. */
  readonly owns?: readonly Kind[]
  /** Kinds that are only read. Optional in the same way. */
  readonly reads?: readonly Kind[]
  readonly permissions?: readonly Permission[]
  /** Aborts `ctx.signal` and fails the run after this long. Default: none. */
  readonly timeout?: Duration
  /** Default: 5 ms, doubling to 1000 s. */
  readonly backoff?: { readonly initial?: Duration; readonly max?: Duration }
  /** The operator is ready even while this cannot watch its kinds. */
  readonly optional?: boolean
  /** Which replicas work: the leader (the default), each on its share of the keys, or all on every key. */
  readonly runOn?: 'leader' | 'shards' | 'all'
}

export interface ControllerOptions<T extends KubeObject, Seen extends KubeObject = T> extends CommonOptions {
  /** Return when done, or throw to be retried. It never sees an object that is being deleted. */
  readonly reconcile: (object: T, ctx: Context<T>) => unknown
  /** Default: the kind, in lower case. Field managers are named after it, so keep it once deployed. */
  readonly name?: string
  /** Kinds that a namespaced parent may write outside its namespace. */
  readonly reach?: readonly Kind[] | '*'
  /** `cleanup` runs before the object goes. If the object fails its schema, it gets it as it is stored. */
  readonly finalizer?: { readonly name: string; readonly cleanup: (object: T, ctx: Context<T>) => unknown }
  /** The type of a condition that holds each run's outcome, such as `'Synced'`. */
  readonly condition?: string
  /** Which objects are this controller's. One that stops matching is cleaned up and released. */
  readonly when?: (object: Seen) => boolean | undefined
  /** Which updates of the object itself are worth a run. */
  readonly changed?: (old: Seen, next: Seen) => boolean
  /** Objects to reconcile for reasons outside the cluster. */
  readonly triggers?: Triggers<Ref>
  /** How many keys run at once. Default: 16. */
  readonly concurrency?: number
}

export interface TaskOptions extends CommonOptions {
  readonly run: (ctx: TaskContext) => unknown
  /** Runs again this long after each run. */
  readonly every?: Duration
  /** Waits this long after a change, so that a burst of them gives one run. */
  readonly debounce?: Duration
  readonly triggers?: Triggers<unknown>
}

/** What controllers and tasks have in common, checked and with the defaults filled in. */
interface Settings {
  readonly name: string
  readonly owns: readonly Kind[]
  readonly reads: readonly Kind[]
  readonly reach: readonly Kind[] | '*'
  readonly permissions: readonly Permission[]
  readonly concurrency: number
  readonly timeout: number | undefined
  readonly backoff: Backoff
  readonly optional: boolean
  readonly runOn: 'leader' | 'shards' | 'all'
}

export interface ObjectController extends Settings {
  readonly subject: Kind | KindSet
  readonly options: ControllerOptions<KubeObject>
}

export interface Task extends Settings {
  readonly subject: undefined
  readonly options: TaskOptions
  readonly every: number | undefined
  readonly debounce: number
}

/** A description: it does nothing until an operator runs it, and any number of operators may. */
export type Controller = ObjectController | Task

const COMMON_OPTIONS = ['owns', 'reads', 'permissions', 'timeout', 'backoff', 'optional', 'runOn', 'triggers']
const CONTROLLER_OPTIONS = [
  'reconcile',
  'name',
  'reach',
  'finalizer',
  'condition',
  'when',
  'changed',
  'concurrency',
]
const FINALIZER = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?\/[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/

/** Operators and controllers are named in field managers, finalizers and metrics. */
export function checkName(name: unknown, what: string): asserts name is string {
  if (typeof name !== 'string' || name.length > 253 || !/^[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$/.test(name)) {
    throw new UsageError(
      `${what} must be letters, digits, "-", "_" and ".", like "my-operator", not ${JSON.stringify(name)}`,
    )
  }
}

export function isController(value: unknown): value is Controller {
  return typeof value === 'object' && value !== null && 'subject' in value && 'runOn' in value
}

function checkFunction(value: unknown, what: string): void {
  if (typeof value !== 'function') throw new UsageError(`${what} must be a function`)
}

function checkKinds(kinds: readonly Kind[] = [], what: string): readonly Kind[] {
  if (!Array.isArray(kinds)) throw new UsageError(`${what} must be a list of kinds`)
  for (const kind of kinds) checkKind(kind, `Each of ${what}`)
  return kinds
}

function positive(duration: Duration | undefined, what: string): number | undefined {
  const milliseconds = duration === undefined ? undefined : toMilliseconds(duration, what)
  if (milliseconds === 0) throw new UsageError(`${what} must be more than 0`)
  return milliseconds
}

function settingsOf(
  name: string,
  options: CommonOptions &
    Partial<Pick<ControllerOptions<KubeObject>, 'reach' | 'concurrency'>> &
    Pick<TaskOptions, 'triggers'>,
): Settings {
  checkName(name, "A controller's name")
  const { reach, concurrency = 16, backoff = {}, runOn = 'leader', permissions = [], triggers } = options
  const of = (option: string): string => `"${option}" of ${name}`
  if (!Number.isInteger(concurrency) || concurrency < 1)
    throw new UsageError(`${of('concurrency')} must be a whole number from 1`)
  if (!['leader', 'shards', 'all'].includes(runOn))
    throw new UsageError(`${of('runOn')} must be "leader", "shards" or "all"`)
  if (triggers !== undefined && typeof triggers.subscribe !== 'function')
    throw new UsageError(`${of('triggers')} must be an Observable`)
  checkOptions(of('backoff'), backoff, ['initial', 'max'])
  return {
    name,
    concurrency,
    runOn,
    permissions,
    owns: checkKinds(options.owns, of('owns')),
    reads: checkKinds(options.reads, of('reads')),
    reach: reach === '*' ? reach : checkKinds(reach, of('reach')),
    optional: options.optional ?? false,
    timeout: positive(options.timeout, of('timeout')),
    backoff: {
      initial: positive(backoff.initial, of('backoff.initial')) ?? DEFAULT_BACKOFF.initial,
      max: positive(backoff.max, of('backoff.max')) ?? DEFAULT_BACKOFF.max,
    },
  }
}

/** Reconciles each object of a kind, or of every kind in a `kindsMatching` set. */
export function controller<T extends KubeObject = Unstructured, Seen extends KubeObject = T>(
  subject: Kind<T, Seen> | KindSet,
  options: ControllerOptions<NoInfer<T>, NoInfer<Seen>>,
): ObjectController {
  if (!isKindSet(subject)) checkKind(subject, 'The first argument of controller()')
  checkOptions('controller()', options, [...CONTROLLER_OPTIONS, ...COMMON_OPTIONS])
  const { reconcile, finalizer, condition, when, changed } = options
  const name =
    options.name ??
    (isKindSet(subject)
      ? subject.matching.category || subject.matching.group || 'core'
      : subject.kind.toLowerCase())
  checkFunction(reconcile, `"reconcile" of ${name}`)
  if (when !== undefined) checkFunction(when, `"when" of ${name}`)
  if (changed !== undefined) checkFunction(changed, `"changed" of ${name}`)
  if (finalizer !== undefined) {
    checkOptions(`"finalizer" of ${name}`, finalizer, ['name', 'cleanup'])
    checkFunction(finalizer.cleanup, `"finalizer.cleanup" of ${name}`)
    if (!FINALIZER.test(finalizer.name)) {
      throw new UsageError(
        `A finalizer's name must be like "example.com/cleanup", not ${JSON.stringify(finalizer.name)}`,
      )
    }
  }
  if (condition !== undefined && !isKindSet(subject) && subject.definition && !subject.definition.status) {
    throw new UsageError(
      `"condition" of ${name} needs ${subject.kind} to have a status: add status: z.object({})`,
    )
  }
  return Object.freeze({
    ...settingsOf(name, options),
    subject,
    options: options as unknown as ControllerOptions<KubeObject>,
  })
}

/** A controller with one key and no object. It runs at the start, and whenever what it read changes. */
export function task(name: string, options: TaskOptions): Task {
  checkOptions('task()', options, ['run', 'every', 'debounce', ...COMMON_OPTIONS])
  checkFunction(options.run, `"run" of ${name}`)
  return Object.freeze({
    ...settingsOf(name, { ...options, concurrency: 1 }),
    subject: undefined,
    options,
    every: positive(options.every, `"every" of ${name}`),
    debounce: toMilliseconds(options.debounce ?? 0, `"debounce" of ${name}`),
  })
}
