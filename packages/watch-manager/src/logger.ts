type Log = (fields: object, message?: string) => void

/** The part of a pino logger that Keelson uses. */
export interface Logger {
  debug: Log & ((message: string) => void)
  info: Log & ((message: string) => void)
  warn: Log & ((message: string) => void)
  error: Log & ((message: string) => void)
  child(bindings: Record<string, unknown>): Logger
}

/** For a watch manager that was given no logger: trouble becomes a process warning, the rest is dropped. */
export function warningsLogger(bindings: Record<string, unknown> = {}): Logger {
  const warn = (fields: object | string, message?: string): void => {
    const { err } = fields as { err?: unknown }
    const parts = [
      ...Object.values(bindings),
      typeof fields === 'string' ? fields : message,
      err instanceof Error && err.message,
    ]
    process.emitWarning(parts.filter(Boolean).join(': '), 'KeelsonWarning')
  }
  return {
    debug() {},
    info() {},
    warn,
    error: warn,
    child: (more) => warningsLogger({ ...bindings, ...more }),
  }
}
