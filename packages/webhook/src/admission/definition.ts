import type { Client } from 'keelson/client'
import {
  checkKind,
  checkOptions,
  type Draft,
  type Duration,
  isKindSet,
  KeelsonError,
  type Kind,
  type KindSet,
  type KubeObject,
  type LabelRequirement,
  type LabelSelector,
  type Ref,
  Selector,
  toMilliseconds,
  type Unstructured,
  UsageError,
} from 'keelson/decoder'
import type { ListOptions } from 'keelson/informer'
import type { Logger } from 'keelson/watch-manager'

export type Operation = 'CREATE' | 'UPDATE' | 'DELETE'

/** Refuses a request. The caller is shown the message. */
export class Denied extends KeelsonError {
  readonly code: number

  /** `code` is the HTTP status that the caller gets, from 400. Default: 403. */
  constructor(message: string, options: ErrorOptions & { readonly code?: number } = {}) {
    super(message, options)
    this.code = options.code ?? 403
  }
}

export interface UserInfo {
  readonly username: string
  readonly uid?: string
  readonly groups: readonly string[]
  readonly extra?: Readonly<Record<string, readonly string[]>>
}

export interface AdmissionRequest<T extends KubeObject = Unstructured> {
  readonly operation: Operation
  /** Unset for a create. It is as stored if it fails its schema. */
  readonly oldObject: T | undefined
  readonly user: UserInfo
  /** Nothing will be stored, so the handler must change nothing either. */
  readonly dryRun: boolean
  /** Empty while a mutator sees a create by `generateName`. */
  readonly name: string
  readonly namespace: string | undefined
  readonly subresource: 'status' | undefined
  /** Shows the caller a warning, whether or not the request is admitted. */
  warn(message: string): void
  /** From the cache. The namespace defaults to the request's. */
  get<R extends KubeObject>(kind: Kind<R, KubeObject>, ref: Ref): Promise<R | undefined>
  /** From the cache. The namespace defaults to the request's; `'*'` is all. */
  list<R extends KubeObject>(kind: Kind<R, KubeObject>, options?: Omit<ListOptions, 'signal'>): Promise<R[]>
  /** Live calls, which end when `signal` aborts. */
  readonly client: Client
  readonly log: Logger
  /** Aborts when the handler's time is up. */
  readonly signal: AbortSignal
}

export interface AdmissionOptions {
  /** Tells two webhooks on one kind apart. Default: the kind, version and group. */
  readonly name?: string
  /** Default: `CREATE` and `UPDATE`. For a `DELETE` the handler gets the object that is about to go. */
  readonly operations?: readonly Operation[]
  /** Also called for writes to the status subresource. */
  readonly status?: boolean
  /** Kinds that the handler reads. It warms their watches at start-up and feeds RBAC generation. */
  readonly reads?: readonly Kind[]
  /** From 1 s to 30 s. Default: 10 s. */
  readonly timeout?: Duration
  /** What the API server does when it cannot reach the operator. Default: `Fail`. */
  readonly failurePolicy?: 'Fail' | 'Ignore'
  /** Only for objects in namespaces with these labels. */
  readonly namespaceSelector?: LabelSelector
  /** Only for objects with these labels. */
  readonly objectSelector?: LabelSelector
}

/** A description: it does nothing until an operator serves it. */
export interface AdmissionWebhook {
  readonly type: 'validating' | 'mutating'
  readonly name: string
  /** Where the webhook server answers for it. */
  readonly path: string
  readonly subject: Kind | KindSet
  readonly handler: (object: never, request: AdmissionRequest<never>) => unknown
  readonly operations: readonly Operation[]
  readonly status: boolean
  readonly reads: readonly Kind[]
  readonly timeoutSeconds: number
  readonly failurePolicy: 'Fail' | 'Ignore'
  readonly namespaceSelector: readonly LabelRequirement[]
  readonly objectSelector: readonly LabelRequirement[]
  /** Called for exactly these versions, each as it was written, and only where the CEL `condition` holds. */
  readonly exactly?: { readonly versions: readonly string[]; readonly condition?: string }
}

const OPTIONS = [
  'name',
  'operations',
  'status',
  'reads',
  'timeout',
  'failurePolicy',
  'namespaceSelector',
  'objectSelector',
]
const OPERATIONS: readonly unknown[] = ['CREATE', 'UPDATE', 'DELETE']
const NAME = /^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$/

function defaultName(subject: Kind | KindSet): string {
  const parts = isKindSet(subject)
    ? [subject.matching.category, subject.matching.group]
    : [subject.kind, subject.version, subject.group]
  return parts.filter(Boolean).join('.').toLowerCase() || 'core'
}

function define(
  type: AdmissionWebhook['type'],
  subject: Kind | KindSet,
  handler: AdmissionWebhook['handler'],
  options: AdmissionOptions,
): AdmissionWebhook {
  if (!isKindSet(subject)) checkKind(subject, `The first argument of ${type}()`)
  if (typeof handler !== 'function')
    throw new UsageError(`The second argument of ${type}() must be a function`)
  checkOptions(`${type}()`, options, OPTIONS)
  const { name = defaultName(subject), operations = ['CREATE', 'UPDATE'], reads = [] } = options
  const { failurePolicy = 'Fail' } = options
  if (typeof name !== 'string' || name.length > 180 || !NAME.test(name)) {
    throw new UsageError(
      `A webhook's "name" must be up to 180 lower-case letters, digits, "-" and ".", not ${JSON.stringify(name)}`,
    )
  }
  const of = (option: string): string => `"${option}" of ${name}`
  if (
    !Array.isArray(operations) ||
    operations.length === 0 ||
    !operations.every((it) => OPERATIONS.includes(it))
  )
    throw new UsageError(`${of('operations')} must list some of ${OPERATIONS.join(', ')}`)
  if (type === 'mutating' && operations.includes('DELETE'))
    throw new UsageError(`${of('operations')}: a DELETE has no object to edit, so use validating()`)
  if (!Array.isArray(reads)) throw new UsageError(`${of('reads')} must be a list of kinds`)
  for (const kind of reads) checkKind(kind, `Each of ${of('reads')}`)
  const timeout = toMilliseconds(options.timeout ?? '10s', of('timeout'))
  if (timeout < 1000 || timeout > 30_000) throw new UsageError(`${of('timeout')} must be from 1 s to 30 s`)
  if (!['Fail', 'Ignore'].includes(failurePolicy))
    throw new UsageError(`${of('failurePolicy')} must be "Fail" or "Ignore"`)
  return Object.freeze({
    type,
    name,
    path: `/${type === 'mutating' ? 'mutate' : 'validate'}/${name}`,
    subject,
    handler,
    operations: [...new Set<Operation>(operations)],
    status: options.status ?? false,
    reads,
    timeoutSeconds: Math.ceil(timeout / 1000),
    failurePolicy,
    namespaceSelector: Selector.ofLabels(options.namespaceSelector).requirements,
    objectSelector: Selector.ofLabels(options.objectSelector).requirements,
  })
}

/** Admits a write if `handler` returns, and refuses it if that throws `Denied`, or anything else. */
export function validating<T extends KubeObject = Unstructured>(
  subject: Kind<T, KubeObject> | KindSet,
  handler: (object: NoInfer<T>, request: AdmissionRequest<NoInfer<T>>) => unknown,
  options: AdmissionOptions = {},
): AdmissionWebhook {
  return define('validating', subject, handler, options)
}

/** Lets `handler` edit a draft in place. The write gets exactly those edits. */
export function mutating<T extends KubeObject = Unstructured>(
  subject: Kind<T, KubeObject> | KindSet,
  handler: (draft: Draft<NoInfer<T>>, request: AdmissionRequest<NoInfer<T>>) => unknown,
  options: AdmissionOptions = {},
): AdmissionWebhook {
  return define('mutating', subject, handler, options)
}
