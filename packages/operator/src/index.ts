export {
  AlreadyExistsError,
  ApiError,
  type Client,
  ConfigError,
  ConflictError,
  connect,
  ConnectionError,
  type ConnectOptions,
  ExpiredError,
  ForbiddenError,
  GroupUnavailableError,
  InvalidError,
  NotFoundError,
  TooManyRequestsError,
  UnauthorizedError,
  UnknownKindError,
} from 'keelson/client'
export { LeaseLostError, type LeaseOptions } from 'keelson/coordination'
export {
  type Body,
  type Condition,
  crdOf,
  declareKind,
  defineKind,
  type Draft,
  type Duration,
  fieldAt,
  type FieldSelector,
  type Frozen,
  InvalidObjectError,
  KeelsonError,
  type Kind,
  type KindSet,
  kindsMatching,
  type KubeObject,
  type LabelSelector,
  type ObjectMeta,
  type ObjectOf,
  onDemand,
  type OwnerReference,
  type Ref,
  type Unstructured,
  unstructured,
  UsageError,
  WireError,
} from 'keelson/decoder'
export {
  cached,
  type CacheSetting,
  index,
  type Index,
  NotCachedError,
  type WatchState,
} from 'keelson/informer'
export { NotOwnedError, OutOfReachError } from 'keelson/ownership'
export {
  type Context,
  type Controller,
  controller,
  type ControllerOptions,
  Pending,
  type Permission,
  ReconcileTimeoutError,
  task,
  type TaskContext,
  type TaskOptions,
  TerminalError,
} from 'keelson/reconciler'
export { type Logger, type Watch, type WatchEvent, WatchManager } from 'keelson/watch-manager'
export type { RunningController } from './controllers.ts'
export { type Operator, start } from './operator.ts'
export { defineOperator, type OperatorOptions } from './options.ts'
export { leaseRules } from './replicas.ts'
