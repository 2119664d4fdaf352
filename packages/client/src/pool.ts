import { Connection, type ConnectionListener, type Dial } from './connection.ts'
import type { Exchange } from './exchange.ts'

/** How many connections a pool may have, by what the server speaks. */
export interface PoolLimits {
  readonly http2: number
  readonly http1: number
}

/**
 * Connections that are opened one at a time, and only when all others are full. A request waits here,
 * never behind a connection's stream limit, where a watch could hold it for an hour.
 */
export class Pool implements ConnectionListener {
  readonly #origin: string
  readonly #dial: Dial
  readonly #limits: PoolLimits
  readonly #connections = new Set<Connection>()
  /** In order of arrival. */
  readonly #waiting = new Set<Exchange>()
  #assigning = false

  constructor(origin: string, dial: Dial, limits: PoolLimits) {
    this.#origin = origin
    this.#dial = dial
    this.#limits = limits
  }

  submit(exchange: Exchange): void {
    exchange.carrier = this
    this.#waiting.add(exchange)
    this.changed()
  }

  /** Later requests get new connections. */
  retire(): void {
    for (const connection of this.#connections) connection.retire()
  }

  async close(reason: unknown): Promise<void> {
    for (const exchange of this.#waiting) exchange.cancel(reason)
    await Promise.all([...this.#connections].map((connection) => connection.close(reason)))
  }

  changed(): void {
    if (this.#assigning) return
    this.#assigning = true
    try {
      for (const exchange of this.#waiting) {
        const connection = this.#withRoom()
        if (!connection) break
        this.#waiting.delete(exchange)
        connection.carry(exchange)
      }
    } finally {
      this.#assigning = false
    }
  }

  /** Those who waited for the connection share its fate, unless another one will have room for them. */
  unreachable(error: unknown): void {
    const working = this.#connections.values().some((it) => !it.opening && !it.retired)
    if (working && this.#limits.http2 < Infinity) return
    for (const exchange of this.#waiting) exchange.failToConnect(error)
  }

  closed(connection: Connection): void {
    this.#connections.delete(connection)
  }

  answered(): void {}

  release(exchange: Exchange): void {
    this.#waiting.delete(exchange)
  }

  #withRoom(): Connection | undefined {
    let live = 0
    let limit = this.#limits.http2
    let opening = false
    for (const connection of this.#connections) {
      if (connection.hasRoom) return connection
      if (connection.retired) continue
      live++
      opening ||= connection.opening
      if (!connection.multiplexed) limit = this.#limits.http1
    }
    if (opening || live >= limit) return undefined
    const connection = new Connection(this.#origin, this.#dial, this)
    this.#connections.add(connection)
    return connection
  }
}
