import { once } from 'node:events'
import { createSecureServer, type Http2SecureServer, type ServerHttp2Session } from 'node:http2'
import type { AddressInfo, Socket } from 'node:net'
import { KeelsonError } from 'keelson/decoder'
import type { Logger } from 'keelson/watch-manager'
import { Timer } from 'keelson/workqueue'
import { respond, type Route, serveRoute } from './route.ts'

/** A certificate and its private key, in PEM. */
export interface KeyPair {
  readonly cert: string
  readonly key: string
}

/** Longer than the API server's 90 s: it does not repeat a request on a connection that closes under it. */
const IDLE_TIMEOUT = 120_000
/** How long stopping waits for the requests in progress. */
const DRAIN_TIMEOUT = 3000
const minVersion = 'TLSv1.2'

/** HTTPS for reviews, over HTTP/1.1 and HTTP/2. Handshakes fail until it is given a certificate. */
export class WebhookServer implements AsyncDisposable {
  readonly #server: Http2SecureServer
  readonly #sockets = new Set<Socket>()
  readonly #sessions = new Set<ServerHttp2Session>()
  #served: KeyPair | undefined

  constructor(routes: ReadonlyMap<string, Route>, log: Logger) {
    this.#server = createSecureServer({ allowHTTP1: true, minVersion, noDelay: true, maxSessionMemory: 256 })
    Object.assign(this.#server, { keepAliveTimeout: IDLE_TIMEOUT })
    this.#server.on('request', (request, response) => {
      const { url } = request
      const query = url.indexOf('?')
      const route = routes.get(query < 0 ? url : url.slice(0, query))
      if (route && request.method === 'POST') return serveRoute(route, request, response, log)
      request.resume()
      respond(
        response,
        route ? 405 : 404,
        route ? 'A review is sent by POST\n' : 'No webhook has this path\n',
      )
    })
    this.#server.on('connection', (socket: Socket) => {
      this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)))
    })
    this.#server.on('session', (session) => {
      this.#sessions.add(session.once('close', () => this.#sessions.delete(session)))
      session.setTimeout(IDLE_TIMEOUT, () => session.close())
    })
  }

  /** Without a `host`, on all interfaces. Gives the port. */
  async listen(port: number, host: string | undefined): Promise<number> {
    try {
      await once(this.#server.listen(port, host), 'listening')
    } catch (cause) {
      const { message } = cause as Error
      throw new KeelsonError(`Cannot serve webhooks on port ${port}: ${message}. Set "webhookServer.port"`, {
        cause,
      })
    }
    return (this.#server.address() as AddressInfo).port
  }

  /** For new connections; those that are open go on. Tells whether that is a change. */
  use({ cert, key }: KeyPair): boolean {
    if (this.#served?.cert === cert && this.#served.key === key) return false
    this.#server.setSecureContext({ cert, key, minVersion })
    this.#served = { cert, key }
    return true
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.#server.listening) return
    const closed = once(this.#server, 'close')
    this.#server.close()
    for (const session of this.#sessions) session.close()
    using _deadline = new Timer(DRAIN_TIMEOUT, () => this.#sockets.forEach((socket) => socket.destroy()))
    await closed
  }
}
