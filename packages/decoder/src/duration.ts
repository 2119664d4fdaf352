import { UsageError } from './errors.ts'

/** Milliseconds, or a Kubernetes duration such as `'30s'` or `'1h30m'`. */
export type Duration = number | string

const UNITS: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: 1e3,
  m: 6e4,
  h: 36e5,
}
const TERM = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h)/gy

/** `what` names the option in the error for a malformed or negative duration. */
export function toMilliseconds(duration: Duration, what: string): number {
  if (typeof duration === 'number' && duration >= 0) return duration
  if (duration === '0') return 0
  if (typeof duration === 'string' && duration !== '') {
    let total = 0
    let read = 0
    for (const [term, amount, unit] of duration.matchAll(TERM)) {
      total += Number(amount) * UNITS[unit!]!
      read += term.length
    }
    if (read === duration.length) return total
  }
  const given = typeof duration === 'string' ? JSON.stringify(duration) : String(duration)
  throw new UsageError(`${what} must be milliseconds or a duration such as "30s" or "1h30m", not ${given}`)
}

/** A MicroTime, which the server accepts only with exactly six fractional digits. */
export function microTime(date: Date = new Date()): string {
  return date.toISOString().replace('Z', '000Z')
}
