/** A token bucket for each id. One that has filled up again is forgotten, so idle ids cost nothing. */
export class RateLimit {
  readonly #interval: number
  readonly #window: number
  /** When each bucket will be full. Entries move from the newer map to the older, and then go. */
  #newer = new Map<string, number>()
  #older = new Map<string, number>()
  #turnAt = 0

  /** `interval`: the milliseconds in which one token comes back. */
  constructor(burst: number, interval: number) {
    this.#interval = interval
    this.#window = burst * interval
  }

  /** Takes a token, if there is one. */
  allows(id: string, now: number = performance.now()): boolean {
    if (now > this.#turnAt) {
      this.#older = now > this.#turnAt + this.#window ? new Map<string, number>() : this.#newer
      this.#newer = new Map()
      this.#turnAt = now + this.#window
    }
    const fullAt = Math.max(this.#newer.get(id) ?? this.#older.get(id) ?? 0, now) + this.#interval
    if (fullAt > now + this.#window) return false
    this.#newer.set(id, Math.floor(fullAt))
    return true
  }
}
