/** A set of values per key. Most keys have one value, which is held without a `Set` of its own. */
export class MultiMap<Value extends object | string> {
  readonly #buckets = new Map<string, Value | Set<Value>>()

  /** How many keys have a value. */
  get size(): number {
    return this.#buckets.size
  }

  add(key: string, value: Value): void {
    const bucket = this.#buckets.get(key)
    if (bucket === undefined) this.#buckets.set(key, value)
    else if (bucket instanceof Set) bucket.add(value)
    else if (bucket !== value) this.#buckets.set(key, new Set([bucket, value]))
  }

  delete(key: string, value: Value): void {
    const bucket = this.#buckets.get(key)
    if (bucket === value || (bucket instanceof Set && bucket.delete(value) && bucket.size === 0)) {
      this.#buckets.delete(key)
    }
  }

  has(key: string, value: Value): boolean {
    const bucket = this.#buckets.get(key)
    return bucket === value || (bucket instanceof Set && bucket.has(value))
  }

  count(key: string): number {
    const bucket = this.#buckets.get(key)
    return bucket instanceof Set ? bucket.size : bucket === undefined ? 0 : 1
  }

  get(key: string): Iterable<Value> {
    const bucket = this.#buckets.get(key)
    return bucket instanceof Set ? bucket : bucket === undefined ? [] : [bucket]
  }

  *values(): Iterable<Value> {
    for (const key of this.#buckets.keys()) yield* this.get(key)
  }
}
