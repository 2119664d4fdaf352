export { type Assignment, type AssignmentListener, EVERY_KEY } from './assignment.ts'
export type { ConditionUpdate, Context, EventRecord, TaskContext } from './context.ts'
export {
  checkName,
  type Controller,
  controller,
  type ControllerOptions,
  isController,
  type ObjectController,
  type Permission,
  type Task,
  task,
  type TaskOptions,
  type Triggers,
} from './controller.ts'
export type { Cause, Environment, RunObserver, RunRecord, WriteRecord } from './environment.ts'
export { EventRecorder } from './events.ts'
export {
  type Outcome,
  Pending,
  type PendingOptions,
  ReconcileTimeoutError,
  TerminalError,
} from './outcomes.ts'
export { Runner } from './runner.ts'
export { SecretValues } from './secrets.ts'
export { observeQueue } from './series.ts'
