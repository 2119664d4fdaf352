import { type Duration, KeelsonError, toMilliseconds } from 'keelson/decoder'

export interface PendingOptions extends ErrorOptions {
  /** Run again after this long, even if nothing that the run read has changed. */
  readonly retryAfter?: Duration
  /** For the controller's `condition`. Default: `Pending`. */
  readonly reason?: string
}

/** Not yet. The key waits for something that the run read to change, with no warning and no backoff. */
export class Pending extends KeelsonError {
  readonly retryAfter: number | undefined
  readonly reason: string

  constructor(message: string = '', options: PendingOptions = {}) {
    super(message, options)
    this.retryAfter =
      options.retryAfter === undefined ? undefined : toMilliseconds(options.retryAfter, 'retryAfter')
    this.reason = options.reason ?? 'Pending'
  }
}

/** Retrying cannot help. The key waits for the object, or something that the run read, to change. */
export class TerminalError extends KeelsonError {
  readonly reason: string

  /** `reason` is for the event and the controller's `condition`. */
  constructor(message: string = '', options: ErrorOptions & { readonly reason?: string } = {}) {
    super(message, options)
    this.reason = options.reason ?? 'TerminalError'
  }
}

/** The reason of `ctx.signal` when a run has passed its controller's `timeout`. */
export class ReconcileTimeoutError extends KeelsonError {}

/** The object being reconciled has been deleted, or replaced by a namesake. The run ends quietly. */
export class GoneError extends KeelsonError {}

/**
 * How a run ended. `skipped`: there was nothing to do, as the object is gone, not the controller's or
 * not readable. `interrupted`: it failed after the operator had begun to stop, or had lost the key.
 */
export type Outcome = 'success' | 'pending' | 'error' | 'terminal' | 'skipped' | 'interrupted'
