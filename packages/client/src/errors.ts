import { KeelsonError, type KindName } from 'keelson/decoder'

export interface StatusCause {
  readonly reason?: string
  readonly message?: string
  readonly field?: string
}

export interface ApiErrorDetails {
  readonly code: number
  readonly reason?: string | undefined
  readonly causes?: readonly StatusCause[] | undefined
  readonly retryAfter?: number | undefined
}

/** The server answered, and refused. */
export class ApiError extends KeelsonError {
  /** The HTTP status. */
  readonly code: number
  /** Such as `Conflict`. Empty where the answer was not a Kubernetes `Status`. */
  readonly reason: string
  readonly causes: readonly StatusCause[]
  /** How many milliseconds the server asked to wait. */
  readonly retryAfter: number | undefined

  constructor(message: string, { code, reason = '', causes = [], retryAfter }: ApiErrorDetails) {
    super(message)
    this.code = code
    this.reason = reason
    this.causes = causes
    this.retryAfter = retryAfter
  }
}

/** 404 for an object, or for its namespace. A missing kind is an `UnknownKindError`. */
export class NotFoundError extends ApiError {}
/** 409: a stale version, a failed precondition, or a field that another manager owns. */
export class ConflictError extends ApiError {}
/** 409 for a name that is taken. Not a `ConflictError`: reading again does not help. */
export class AlreadyExistsError extends ApiError {}
/** 422. */
export class InvalidError extends ApiError {}
/** 410: the server no longer has that resource version or continue token. */
export class ExpiredError extends ApiError {}
/** 401, also with fresh credentials. */
export class UnauthorizedError extends ApiError {}
/** 429, also after waiting as the server asked. */
export class TooManyRequestsError extends ApiError {}

/** An entry for the `rules` of a Role or ClusterRole. */
export interface PolicyRule {
  readonly apiGroups: readonly string[]
  readonly resources: readonly string[]
  readonly verbs: readonly string[]
}

export interface Refusal {
  readonly user: string
  readonly verbs: readonly string[]
  readonly group: string
  /** Such as `pods` or `pods/status`. */
  readonly resource: string
  readonly namespace: string | undefined
}

export const ruleFor = ({ group, resource, verbs }: Refusal): PolicyRule => ({
  apiGroups: [group],
  resources: [resource],
  verbs,
})

/** 403. The fields are set only where RBAC refused, not admission, a quota or a terminating namespace. */
export class ForbiddenError extends ApiError {
  readonly missingRule: PolicyRule | undefined
  readonly user: string | undefined
  readonly verbs: readonly string[] | undefined
  readonly group: string | undefined
  readonly resource: string | undefined
  /** Undefined where the right is needed across the cluster. */
  readonly namespace: string | undefined

  constructor(message: string, details: ApiErrorDetails, refusal?: Refusal) {
    super(message, details)
    this.missingRule = refusal && ruleFor(refusal)
    this.user = refusal?.user
    this.verbs = refusal?.verbs
    this.group = refusal?.group
    this.resource = refusal?.resource
    this.namespace = refusal?.namespace
  }
}

/** The cluster does not serve a kind, or not in that version. */
export class UnknownKindError extends KeelsonError {
  readonly apiVersion: string
  readonly kind: string
  /** The versions in which discovery lists the kind. */
  readonly servedVersions: readonly string[]

  constructor({ apiVersion, kind }: KindName, servedVersions: readonly string[] = [], advice?: string) {
    super(`The cluster does not serve ${kind} in ${apiVersion}: ${advice ?? 'install its CRD'}`)
    this.apiVersion = apiVersion
    this.kind = kind
    this.servedVersions = servedVersions
  }
}

/** An aggregated API is registered but does not answer, so its kinds are unknown. Worth retrying. */
export class GroupUnavailableError extends KeelsonError {
  readonly apiVersion: string

  constructor(apiVersion: string) {
    const service = apiVersion.split('/').reverse().join('.')
    super(`The API ${apiVersion} is registered but unavailable: see "kubectl describe apiservice ${service}"`)
    this.apiVersion = apiVersion
  }
}

/** No answer, or only part of one. A write may have been stored all the same. */
export class ConnectionError extends KeelsonError {
  readonly server: string
  /** Such as `ECONNREFUSED` or `ETIMEDOUT`. */
  readonly code: string | undefined

  constructor(message: string, server: string, code?: string) {
    super(message)
    this.server = server
    this.code = code
  }
}

/** A kubeconfig or a credential that cannot be used. */
export class ConfigError extends KeelsonError {}

/** Whether the server was asked for a resource version that it has not reached, as after an etcd restore. */
export function isTooLargeVersion(error: unknown): boolean {
  return (
    error instanceof ApiError &&
    (error.causes.some(({ reason }) => reason === 'ResourceVersionTooLarge') ||
      (error.code === 504 && error.message.includes('Too large resource version')))
  )
}
