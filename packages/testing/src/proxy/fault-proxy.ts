import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createSecureServer, type Http2ServerRequest, type Http2ServerResponse } from 'node:http2'
import { Agent, createServer } from 'node:https'
import type { AddressInfo, Server, Socket } from 'node:net'
import { buffer } from 'node:stream/consumers'
import { checkOptions } from 'keelson/decoder'
import type { ControlPlane, ServiceAccountRef } from '../control-plane.ts'
import { writeKubeconfig } from '../kubeconfig.ts'
import { type Answer, type Failure, FAILURE_FIELDS } from './answer.ts'
import { Exchange, type Route } from './exchange.ts'
import { type Fault, type FaultOptions, Faults, type Hook, requireAtLeast } from './fault.ts'
import { Relay } from './relay.ts'
import { type Match, matcher, type ProxiedRequest } from './request.ts'

export interface FaultProxyOptions {
  /** Offer no HTTP/2, as some load balancers do. */
  http1Only?: boolean
  /** Per HTTP/2 connection. Default: 100, as the API server has. */
  maxConcurrentStreams?: number
}

type Upstream = Pick<ControlPlane, 'server' | 'caFile' | 'keyFile' | 'tokenFile' | 'directory' | 'tokenFor'>

/** Starts a proxy in front of the API server that logs requests and injects faults. */
export function faultProxy(cluster: Upstream, options: FaultProxyOptions = {}): Promise<FaultProxy> {
  return FaultProxy.start(cluster, options)
}

export class FaultProxy implements AsyncDisposable {
  /** Every request so far, oldest first. Set its `length` to 0 to start counting again. */
  readonly requests: ProxiedRequest[] = []
  readonly caFile: string
  readonly tokenFile: string
  readonly #cluster: Upstream
  readonly #tls: Server
  readonly #relay = new Relay()
  readonly #faults = new Faults()
  readonly #route: Route
  readonly #exchanges = new Set<Exchange>()
  readonly #sockets = new Set<Socket>()
  readonly #errors: unknown[] = []
  #kubeconfig = ''

  private constructor(cluster: Upstream, { http1Only, maxConcurrentStreams = 100 }: FaultProxyOptions) {
    requireAtLeast(1, { maxConcurrentStreams })
    this.#cluster = cluster
    this.caFile = cluster.caFile
    this.tokenFile = cluster.tokenFile
    const tls = { cert: readFileSync(cluster.caFile), key: readFileSync(cluster.keyFile), noDelay: true }
    const agent = new Agent({ ca: tls.cert, keepAlive: true, timeout: 30_000 })
    this.#route = {
      server: cluster.server,
      agent,
      faults: this.#faults,
      report: (it) => this.#errors.push(it),
    }
    this.#tls = http1Only
      ? createServer({ ...tls, keepAliveTimeout: 90_000 })
      : createSecureServer({
          ...tls,
          allowHTTP1: true,
          maxSessionMemory: 1000,
          settings: { maxConcurrentStreams },
        })
    this.#tls.on('request', (incoming, response) => void this.#serve(incoming, response))
    this.#tls.on('connection', (socket) => {
      this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)))
    })
  }

  static async start(cluster: Upstream, options: FaultProxyOptions): Promise<FaultProxy> {
    checkOptions('faultProxy()', options, ['http1Only', 'maxConcurrentStreams'])
    const proxy = new FaultProxy(cluster, options)
    await once(proxy.#tls.listen(0, '127.0.0.1'), 'listening')
    await proxy.#relay.listen((proxy.#tls.address() as AddressInfo).port)
    proxy.#kubeconfig = proxy.#writeKubeconfig(readFileSync(cluster.tokenFile, 'utf8'))
    return proxy
  }

  get server(): string {
    return `https://127.0.0.1:${this.#relay.port}`
  }

  /** The path of a kubeconfig for the administrator, through the proxy. */
  get kubeconfig(): string {
    return this.#kubeconfig
  }

  async kubeconfigFor(account: ServiceAccountRef): Promise<string> {
    return this.#writeKubeconfig(await this.#cluster.tokenFor(account), account.namespace)
  }

  /** How many connections clients hold now. */
  get connections(): number {
    return [...this.#relay.links].filter((link) => link.open).length
  }

  /** How many connections were ever tried, refused ones included. */
  get connectionAttempts(): number {
    return this.#relay.attempts
  }

  /** How many logged requests match. */
  count(match: Match = {}): number {
    return this.requests.filter(matcher(match)).length
  }

  /** How many matching requests are in flight. Add `status: 200` to count only established watches. */
  open(match: Match = {}): number {
    return this.#matching(match).length
  }

  /** Now: resets every connection or, given a match, breaks off the matching requests. */
  cut(match?: Match): void {
    if (!match) return this.#relay.cut()
    for (const exchange of this.#matching(match)) exchange.cut()
  }

  /** Now: ends the matching watches cleanly, after an ERROR event if a failure is given. */
  endWatches(match: Match = {}, failure?: Failure): void {
    if (failure) checkOptions('endWatches()', failure, FAILURE_FIELDS)
    for (const exchange of this.#matching(match)) if (exchange.request.verb === 'watch') exchange.end(failure)
  }

  /** Silences the open connections, or those that carry a matching request, pings too. New ones work. */
  stall(match?: Match): Fault {
    const carriers = match && new Set(this.#matching(match).map(({ request }) => request.connection))
    const links = [...this.#relay.links].filter(({ id }) => carriers?.has(id) ?? true)
    for (const link of links) link.stall()
    return this.#faults.track(
      () => links.length,
      () => links.forEach((link) => link.resume()),
    )
  }

  /**
   * Resets open connections, and new ones as they arrive. With `closePort`, new ones get ECONNREFUSED,
   * and so cannot be counted.
   */
  refuse(options: { closePort?: boolean } = {}): Fault {
    checkOptions('refuse()', options, ['closePort'])
    const before = this.#relay.attempts
    const accept = this.#relay.refuse(options.closePort ?? false)
    let after: number | undefined
    return this.#faults.track(
      () => (after ?? this.#relay.attempts) - before,
      () => {
        after = this.#relay.attempts
        accept()
      },
    )
  }

  /** Holds requests back from the API server until disposed. Those whose client still waits then go on. */
  hang(match: Match = {}, options: FaultOptions = {}): Fault {
    checkOptions('hang()', options, ['times'])
    return this.delay(match, { ...options, ms: Infinity })
  }

  /** Holds requests back from the API server for `ms`. */
  delay(match: Match, options: FaultOptions & { ms: number }): Fault {
    requireAtLeast(0, { ms: options.ms })
    return this.#faults.add('delay', options.ms, match, options)
  }

  /** Delivers bodies `ms` late and in order, open watches too. `Infinity` holds them until disposed. */
  delayResponse(match: Match, options: FaultOptions & { ms: number }): Fault {
    requireAtLeast(0, { ms: options.ms })
    return this.#faults.add('delayResponse', options.ms, match, options)
  }

  /** Sends bodies in pieces of these sizes in turn, open watches too. */
  rechunk(match: Match = {}, options: FaultOptions & { sizes?: readonly number[] } = {}): Fault {
    const { sizes = [1, 2, 7, 61, 1021, 4099] } = options
    for (const size of sizes) requireAtLeast(1, { size })
    return this.#faults.add('rechunk', sizes, match, options)
  }

  /** Breaks a response off once it has sent `bytes` of its body, open watches too. */
  cutAfter(match: Match, options: FaultOptions & { bytes: number }): Fault {
    requireAtLeast(0, { bytes: options.bytes })
    return this.#faults.add('cutAfter', options.bytes, match, options)
  }

  /** Answers in the API server's place. `{ status: 200, body: '' }` ends each new watch at once. */
  respond(match: Match, answer: Answer & FaultOptions): Fault {
    requireAtLeast(200, { status: answer.status })
    return this.#faults.add('respond', answer, match, answer)
  }

  /** Lets the API server act on requests, then breaks them off unanswered. */
  dropResponse(match: Match = {}, options: FaultOptions = {}): Fault {
    return this.#faults.add('dropResponse', true, match, options)
  }

  /** Awaits `hook` before the API server sees a request. */
  before(match: Match, hook: Hook, options: FaultOptions = {}): Fault {
    return this.#faults.add('before', hook, match, options)
  }

  /** Awaits `hook` once the API server has answered, before the client sees the answer. */
  after(match: Match, hook: Hook, options: FaultOptions = {}): Fault {
    return this.#faults.add('after', hook, match, options)
  }

  /** Lifts every fault. */
  clear(): void {
    this.#faults.clear()
  }

  /** Closes every connection. Rejects if a hook or predicate ever threw, which broke its request off. */
  async stop(): Promise<void> {
    for (const exchange of this.#exchanges) exchange.cut()
    this.#relay.refuse(true)
    this.clear()
    this.#route.agent.destroy()
    // An HTTP/2 session can outlive its peer, and closing would wait for it for ever.
    for (const socket of this.#sockets) socket.destroy()
    await new Promise((resolve) => this.#tls.close(resolve))
    if (this.#errors.length > 0) throw this.#errors.splice(0)[0]
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop()
  }

  #matching(match: Match): Exchange[] {
    const matches = matcher(match)
    return [...this.#exchanges].filter(({ request }) => matches(request))
  }

  #writeKubeconfig(token: string, namespace?: string): string {
    return writeKubeconfig(this.#cluster.directory, {
      server: this.server,
      caFile: this.caFile,
      token,
      namespace,
    })
  }

  // HTTP/1.1 requests and responses have the same methods as these.
  async #serve(incoming: Http2ServerRequest, response: Http2ServerResponse): Promise<void> {
    const { remotePort } = incoming.socket
    const link = this.#relay.links.values().find(({ port }) => port === remotePort)
    let gone = false
    response.once('close', () => (gone = true))
    const body = await buffer(incoming).catch(() => undefined)
    if (!link || !body || gone) return
    const exchange = new Exchange(incoming, response, body, link.id, this.#route)
    this.requests.push(exchange.request)
    this.#exchanges.add(exchange)
    await exchange.run()
    this.#exchanges.delete(exchange)
  }
}
