import { KeelsonError } from 'keelson/decoder'
import type { WorkQueue } from 'keelson/workqueue'
import type { Result } from './invoke.ts'
import type { Run } from './run.ts'
import type { ControllerSeries } from './series.ts'

/** The same failure of the same key is logged as an error this often, and between times at debug level. */
const REPEAT_FAILURE_MILLISECONDS = 60_000

/** Queues the key's next run, if its outcome calls for one. */
export function requeue(queue: WorkQueue, run: Run, { outcome, released }: Result): void {
  const { key, requeueAt } = run
  // A key that was interrupted is queued again by whichever replica has it next.
  if (outcome === 'error') queue.retry(key, { priority: queue.priorityOf(key) })
  else queue.forget(key)
  if (requeueAt !== undefined && !released) {
    queue.add(key, { priority: queue.priorityOf(key), after: requeueAt - performance.now() })
  }
}

export function count(series: ControllerSeries, run: Run, { outcome }: Result, milliseconds: number): void {
  if (outcome === 'skipped' || outcome === 'interrupted') return
  series.seconds.observe(milliseconds / 1000)
  if (outcome === 'error' || outcome === 'terminal') {
    series.results.error.value++
    series.errors.value++
    if (outcome === 'terminal') series.terminalErrors.value++
  } else if (run.requeueAt !== undefined) series.results.requeue_after.value++
  else series.results[outcome === 'pending' ? 'requeue' : 'success'].value++
}

/** `error` has been scrubbed of Secrets' values. */
export function logFailure(
  run: Run,
  { outcome, error: thrown }: Result,
  error: Error,
  retryIn: number | undefined,
): void {
  if (outcome === 'pending') return run.log.debug(`Waiting: ${error.message}`)
  if (outcome === 'interrupted') return run.log.info(`Reconcile interrupted: ${error.message}`)
  const [{ state }, { message }, now] = [run, error, performance.now()]
  const isRepeat =
    state.lastFailure?.message === message && now - state.lastFailure.loggedAt < REPEAT_FAILURE_MILLISECONDS
  if (!isRepeat) state.lastFailure = { message, loggedAt: now }
  // Keelson's own errors say what to do; for any other, the stack is the clue.
  const fields = {
    retryIn: retryIn && Math.round(retryIn),
    err: thrown instanceof KeelsonError && !thrown.cause ? undefined : error,
  }
  run.log[isRepeat ? 'debug' : 'error'](fields, `Reconcile failed: ${message}`)
}
