import { setImmediate } from 'node:timers/promises'

const SLICE_MILLISECONDS = 8

/** Visits every item, letting the event loop turn every few milliseconds. Stops when `signal` aborts. */
export async function inSlices<T>(
  items: Iterable<T>,
  visit: (item: T) => void,
  signal: AbortSignal,
): Promise<void> {
  let until = performance.now() + SLICE_MILLISECONDS
  let visited = 0
  for (const item of items) {
    visit(item)
    if (++visited % 64 !== 0 || performance.now() < until) continue
    await setImmediate()
    if (signal.aborted) return
    until = performance.now() + SLICE_MILLISECONDS
  }
}
