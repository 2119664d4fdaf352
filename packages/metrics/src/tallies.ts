/** A counter or gauge: a plain number that a scrape reads. */
export interface Cell {
  value: number
}

/** A histogram series. Observing costs a few comparisons and allocates nothing. */
export class Histogram {
  readonly #bounds: readonly number[]
  /** Observations per bucket, not cumulative; the last is above every bound. */
  readonly counts: Float64Array
  sum = 0

  constructor(bounds: readonly number[]) {
    this.#bounds = bounds
    this.counts = new Float64Array(bounds.length + 1)
  }

  observe(value: number): void {
    const bounds = this.#bounds
    let bucket = 0
    while (bucket < bounds.length && value > bounds[bucket]!) bucket++
    this.counts[bucket]!++
    this.sum += value
  }
}
