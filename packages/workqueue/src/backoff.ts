/** Delays in milliseconds: `initial`, doubling up to `max`. */
export interface Backoff {
  readonly initial: number
  readonly max: number
}

export const DEFAULT_BACKOFF: Backoff = { initial: 5, max: 1_000_000 }

/** Moves a delay by up to 10% either way, so that what failed together does not retry together. */
export function jitter(milliseconds: number): number {
  return milliseconds * (0.9 + Math.random() * 0.2)
}

/** The delay after `failures` failures in a row, counted from 1. */
export function backoffDelay({ initial, max }: Backoff, failures: number): number {
  return jitter(Math.min(initial * 2 ** Math.min(failures - 1, 64), max))
}
