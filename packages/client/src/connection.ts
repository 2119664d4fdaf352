import type { Socket } from 'node:net'
import type { TLSSocket } from 'node:tls'
import type { Client, Dispatcher } from 'undici'
// The package's index also loads fetch, WebSocket, caches and mocks: 12 MB and 60 ms more.
// @ts-expect-error This file has no declarations of its own.
import UndiciClient from 'undici/lib/dispatcher/client.js'
import { Breakage, type Exchange } from './exchange.ts'

export type Dial = (track: (socket: Socket) => void, closed: AbortSignal) => Promise<Socket>

/** A ping that is unanswered when the next is due ends the connection. */
const PING_INTERVAL = 5000
/** Under the 60 s at which load balancers commonly drop an idle connection. */
const IDLE_TIMEOUT = 50_000
/** As in Go. It carries 200 MB/s at a round trip of 20 ms, and is never buffered: chunks are handed on. */
const STREAM_WINDOW = 4 * 1024 * 1024
const CONNECTION_WINDOW = 16 * 1024 * 1024
const HTTP2 = {
  pingInterval: PING_INTERVAL,
  connectionWindowSize: CONNECTION_WINDOW,
  // undici reads the first and declares the second.
  initialWindowSize: STREAM_WINDOW,
  settings: { initialWindowSize: STREAM_WINDOW },
}
/** undici goes on dialling for requests that a GOAWAY turned back, with no pause of its own. */
const REDIAL_PAUSE = 100
// Node fails every stream of a session that holds 10 MB of unsent bodies, and undici has no option to raise
// that. The rest of a body that was refused or aborted half sent counts for as long as the session lasts.
/** A connection whose bodies add up to this takes no further request. */
const BODY_BUDGET = 3 * 2 ** 20
/** What is safe to send on top of the budget. It is twice what the API server takes. */
export const LARGEST_BODY = 6 * 2 ** 20
/** A connection is replaced once this much of its budget may be gone for good. */
const STRANDED_LIMIT = 2 * 2 ** 20

export interface ConnectionListener {
  /** It may have room now, or has retired. */
  changed(): void
  unreachable(error: unknown): void
  closed(connection: Connection): void
}

/** One socket's worth of requests. Once it has lost its socket or got a GOAWAY, it takes no more. */
export class Connection {
  /** Until the server says how many streams it allows, nobody knows whether another connection is needed. */
  opening = true
  multiplexed = true
  retired = false
  #full = false
  /** The bytes of the bodies in flight, and of earlier ones that may not have been sent whole. */
  #sending = 0
  #stranded = 0
  readonly #client: Client
  readonly #listener: ConnectionListener
  readonly #exchanges = new Set<Exchange>()
  readonly #sockets = new Set<Socket>()
  readonly #closed = new AbortController()
  #socket: Socket | undefined
  #windDown: NodeJS.Timeout | undefined

  constructor(origin: string, dial: Dial, listener: ConnectionListener) {
    this.#listener = listener
    this.#client = new (UndiciClient as typeof Client)(origin, {
      connect: (_, done) => void this.#connect(dial, done),
      headersTimeout: 0,
      bodyTimeout: 0,
      keepAliveTimeout: IDLE_TIMEOUT,
      h2Options: HTTP2,
    })
    this.#client.on('disconnect', (_origin, _targets, error) => this.#disconnected(error))
    this.#client.on('drain', () => {
      this.#full = this.opening = false
      listener.changed()
    })
  }

  get hasRoom(): boolean {
    return !this.#full && !this.retired && !this.#overBudget
  }

  get #overBudget(): boolean {
    return this.#sending + this.#stranded >= BODY_BUDGET
  }

  carry(exchange: Exchange): void {
    const { method, path, body } = exchange.request
    exchange.carrier = this
    this.#exchanges.add(exchange)
    this.#sending += exchange.bodyBytes
    const options = { method, path, body, headers: exchange.headers } as Dispatcher.DispatchOptions
    this.#full = !this.#client.dispatch(options, exchange)
  }

  answered(): void {
    if (!this.opening) return
    this.opening = false
    this.#listener.changed()
  }

  release(exchange: Exchange, abandoned: boolean): void {
    const { lane } = exchange.request
    this.#exchanges.delete(exchange)
    if (this.#overBudget) queueMicrotask(() => this.#listener.changed())
    this.#sending -= exchange.bodyBytes
    if (!exchange.accepted) this.#stranded += exchange.bodyBytes
    if (this.retired || this.#stranded >= STRANDED_LIMIT) this.retire()
    // An urgent request's retry cannot wait for a ping to show whether the connection is dead.
    else if (abandoned && lane === 'urgent') this.retire()
    // The rest of the answer still arrives, and after about 1,000 such frames Node's session falls silent.
    else if (abandoned && lane === 'request' && exchange.accepted) this.retire()
    // Nobody needs the socket that is being dialled, and it would keep the process alive.
    else if (this.opening && this.#exchanges.size === 0) this.retire()
  }

  /** Lets what is running finish. After a GOAWAY no pings guard a watch, so a quiet one is ended. */
  retire(): void {
    if (this.#closed.signal.aborted) return
    if (this.#exchanges.size === 0) queueMicrotask(() => void this.close())
    else {
      this.#windDown ??= setInterval(() => this.#exchanges.forEach((it) => it.endIfQuiet()), PING_INTERVAL)
    }
    if (this.retired) return
    this.retired = true
    queueMicrotask(() => this.#listener.changed())
  }

  /** What is still running fails with `reason`. */
  async close(reason?: unknown): Promise<void> {
    this.retired = true
    this.#closed.abort()
    clearInterval(this.#windDown)
    for (const exchange of this.#exchanges) exchange.cancel(reason)
    this.#listener.closed(this)
    const destroyed = this.#client.destroy()
    for (const socket of this.#sockets) socket.destroy()
    await destroyed
  }

  /** A GOAWAY leaves the socket open. Without one, nothing that was sent may be replayed. */
  #disconnected(error: Error): void {
    if (this.#socket?.destroyed) for (const exchange of this.#exchanges) exchange.break(error)
    this.retire()
  }

  async #connect(dial: Dial, done: (...outcome: [Error, null] | [null, Socket]) => void): Promise<void> {
    const track = (socket: Socket): void => {
      this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)))
    }
    let socket: Socket
    try {
      socket = await dial(track, this.#closed.signal)
    } catch (error) {
      if (this.#closed.signal.aborted) return
      if (!this.retired) this.#listener.unreachable(error)
      for (const exchange of this.#exchanges) exchange.failToConnect(error)
      this.retire()
      setTimeout(() => done(new Breakage('unconnected', error), null), REDIAL_PAUSE).unref()
      return
    }
    this.#socket = socket
    this.multiplexed = (socket as TLSSocket).alpnProtocol === 'h2'
    done(null, socket)
    if (!this.multiplexed) this.answered()
  }
}
