export type { ApiCall, PatchType, Resource, StreamConsumer, Verb, Write } from './api-call.ts'
export { normalizeApplyBody } from './apply-body.ts'
export type { Scope } from './channel.ts'
export { Client, type PatchOf } from './client.ts'
export { connect, type ConnectOptions, inPod } from './connect.ts'
export type { Discovery } from './discovery.ts'
export {
  AlreadyExistsError,
  ApiError,
  ConfigError,
  ConflictError,
  ConnectionError,
  ExpiredError,
  ForbiddenError,
  GroupUnavailableError,
  InvalidError,
  isTooLargeVersion,
  NotFoundError,
  type PolicyRule,
  type StatusCause,
  TooManyRequestsError,
  UnauthorizedError,
  UnknownKindError,
} from './errors.ts'
export type {
  ApplyOptions,
  Binding,
  CallOptions,
  DeleteOptions,
  Eviction,
  GetOptions,
  ListOptions,
  PatchOptions,
  Scale,
  TokenRequest,
  WriteOptions,
} from './options.ts'
export { errorFromStatus } from './status.ts'
