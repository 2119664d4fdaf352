import { inspect } from 'node:util'
import { InvalidObjectError } from 'keelson/decoder'
import { GoneError, type Outcome, Pending, ReconcileTimeoutError, TerminalError } from './outcomes.ts'
import type { Run } from './run.ts'

export interface Result {
  readonly outcome: Outcome
  readonly error?: Error
  /** Nothing need be kept for the key. */
  readonly released?: boolean
}

export const SUCCESS: Result = { outcome: 'success' }
export const RELEASED: Result = { outcome: 'skipped', released: true }
export const SKIPPED: Result = { outcome: 'skipped' }

export function resultOf(thrown: unknown, run: Run): Result {
  const error =
    thrown instanceof Error ? thrown : new Error(typeof thrown === 'string' ? thrown : inspect(thrown))
  if (error instanceof GoneError) return SKIPPED
  if (error instanceof Pending) {
    if (error.retryAfter !== undefined) run.requeueAfter(error.retryAfter)
    return { outcome: 'pending', error }
  }
  if (run.stopped instanceof ReconcileTimeoutError) return { outcome: 'error', error: run.stopped }
  if (run.stopped) return { outcome: 'interrupted', error }
  return { outcome: error instanceof TerminalError ? 'terminal' : 'error', error }
}

/** One word for events and conditions. */
export function reasonOf(error: Error): string {
  if (error instanceof Pending || error instanceof TerminalError) return error.reason
  return error instanceof InvalidObjectError ? 'InvalidObject' : 'ReconcileError'
}

/** Runs the user's code, and then waits for any call that it left in flight. Never rejects. */
export async function invoke(run: Run, call: () => unknown): Promise<Result> {
  let result = SUCCESS
  try {
    await call()
    if (run.refused) throw run.refused
  } catch (error) {
    result = resultOf(error, run)
  }
  for (let calls; (calls = run.unfinished);) {
    // Nobody else may hear of this failure, and the write would never be tried again.
    const failed = (await calls).find((it) => it.status === 'rejected')
    if (failed && result === SUCCESS) result = resultOf(failed.reason, run)
  }
  return result
}
