export { type Backoff, backoffDelay, DEFAULT_BACKOFF, jitter } from './backoff.ts'
export { abortable, sleep, Timer } from './timer.ts'
export {
  type AddOptions,
  Priority,
  type QueueObserver,
  WorkQueue,
  type WorkQueueOptions,
} from './work-queue.ts'
