import { once } from 'node:events'
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http'
import type { Http2ServerRequest, Http2ServerResponse } from 'node:http2'
import { type Agent, request as send } from 'node:https'
import { Readable } from 'node:stream'
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises'
import { errorEvent, type Failure, type Reply, replyOf } from './answer.ts'
import type { Faults } from './fault.ts'
import { type ProxiedRequest, targetOf } from './request.ts'

export interface Route {
  server: string
  agent: Agent
  faults: Faults
  /** Told when a user's hook or predicate throws. */
  report(error: unknown): void
}

/** One request's way through the faults to the API server, and its response's way back. */
export class Exchange {
  readonly request: ProxiedRequest
  readonly #incoming: Http2ServerRequest
  readonly #response: Http2ServerResponse
  readonly #body: Buffer
  readonly #route: Route
  /** Aborted when nothing more is wanted from the API server. */
  readonly #over = new AbortController()
  #lastWords?: string
  #sent = 0
  #pieces = 0

  constructor(
    incoming: Http2ServerRequest,
    response: Http2ServerResponse,
    body: Buffer,
    connection: number,
    route: Route,
  ) {
    this.#incoming = incoming
    this.#response = response
    this.#body = body
    this.#route = route
    const { method, httpVersion, url } = incoming
    const [path = '', search] = url.split(/\?(.*)/)
    const query = Object.fromEntries(new URLSearchParams(search))
    const { authorization: _, ...headers } = endToEnd(incoming.headers)
    const target = targetOf(method, path, query)
    this.request = {
      ...target,
      method,
      path,
      query,
      headers,
      body: body.toString(),
      time: Date.now(),
      connection,
      httpVersion,
    }
    response.on('close', () => this.#over.abort())
  }

  /** Settles when the response is complete or broken off. Never rejects. */
  async run(): Promise<void> {
    try {
      await this.#run()
    } catch (error) {
      if (!this.#over.signal.aborted) this.#route.report(error)
      if (this.#lastWords === undefined) return this.cut()
    }
    if (!this.#response.headersSent) this.#response.setHeader('content-type', 'application/json')
    this.#response.end(this.#lastWords ?? '')
  }

  cut(): void {
    this.#over.abort()
    this.#response.destroy(new Error('cut by the fault proxy'))
  }

  /** Ends a watch between two events. */
  end(failure?: Failure): void {
    this.#lastWords = failure ? errorEvent(failure) : ''
    this.#over.abort()
  }

  async #run(): Promise<void> {
    const { request } = this
    const { faults } = this.#route
    for (const { effect } of faults.affecting('before', request)) await effect(request)
    await this.#wait('delay', request.time)
    const answer = faults.first('respond', request)
    const reply = answer ? replyOf(answer) : await this.#forward()
    request.status = reply.status
    for (const { effect } of faults.affecting('after', request)) await effect(request)
    if (faults.first('dropResponse', request)) this.cut()
    this.#over.signal.throwIfAborted()
    this.#response.writeHead(reply.status, reply.headers)
    // HTTP/1.1 would hold the headers back until the first event.
    if (request.httpVersion !== '2.0') (this.#response as unknown as { flushHeaders(): void }).flushHeaders()
    // Reading ahead notes when each chunk came, so that delays do not add up.
    const chunks = Readable.from(stamped(reply.body), {
      highWaterMark: answer ? 1 : 10_000,
      signal: this.#over.signal,
    })
    for await (const { time, bytes } of chunks as AsyncIterable<Stamped>) {
      await this.#wait('delayResponse', time)
      await this.#deliver(bytes)
    }
  }

  async #forward(): Promise<Reply> {
    const { method, verb } = this.request
    const headers = endToEnd(this.#incoming.headers)
    if (verb === 'watch') delete headers['accept-encoding']
    const { server, agent } = this.#route
    const sent = send(server, { path: this.#incoming.url, method, headers, agent })
    const abort = (): void => void sent.destroy()
    this.#over.signal.addEventListener('abort', abort)
    // When the API server is down, the client sees its request break.
    const broken = (): void => this.#over.abort()
    sent.on('error', broken).on('close', () => this.#over.signal.removeEventListener('abort', abort))
    if (this.#body.length > 0) sent.setHeader('content-length', this.#body.length)
    const [response] = (await once(sent.end(this.#body), 'response')) as [IncomingMessage]
    response.on('error', broken)
    return {
      status: response.statusCode!,
      headers: endToEnd(response.headers),
      body:
        verb === 'watch' && response.headers['content-type']?.includes('json')
          ? wholeLines(response)
          : response,
    }
  }

  async #wait(kind: 'delay' | 'delayResponse', since: number): Promise<void> {
    for (const { effect: ms, lifted } of this.#route.faults.affecting(kind, this.request)) {
      const signal = AbortSignal.any([lifted, this.#over.signal])
      const left = Math.min(since + ms - Date.now(), 2 ** 31 - 1)
      if (left > 0) await sleep(left, undefined, { signal }).catch(() => {})
    }
    this.#over.signal.throwIfAborted()
  }

  async #deliver(bytes: Uint8Array): Promise<void> {
    const sizes = this.#route.faults.first('rechunk', this.request)
    const limit = this.#route.faults.first('cutAfter', this.request) ?? Infinity
    for (let at = 0; at < bytes.length;) {
      const size = Math.min(
        sizes?.[this.#pieces++ % sizes.length] ?? Infinity,
        Math.max(0, limit - this.#sent),
      )
      const piece = bytes.subarray(at, at + size)
      await this.#write(piece)
      at += piece.length
      this.#sent += piece.length
      if (sizes || this.#sent >= limit) await nextTurn()
      if (this.#sent >= limit) {
        this.cut()
        this.#over.signal.throwIfAborted()
      }
    }
  }

  #write(piece: Uint8Array): Promise<void> {
    return new Promise((resolve, reject) => {
      const closed = (): void => {
        this.#over.abort()
        reject(new Error('the client has gone'))
      }
      this.#response.once('close', closed).write(piece, (error) => {
        this.#response.off('close', closed)
        if (error) closed()
        else resolve()
      })
    })
  }
}

interface Stamped {
  time: number
  bytes: Uint8Array
}

async function* stamped(body: Reply['body']): AsyncGenerator<Stamped> {
  for await (const chunk of body) {
    yield { time: Date.now(), bytes: typeof chunk === 'string' ? Buffer.from(chunk) : chunk }
  }
}

async function* wholeLines(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let held: Buffer[] = []
  for await (const chunk of chunks) {
    const end = chunk.lastIndexOf('\n') + 1
    if (end > 0) {
      yield Buffer.concat([...held, chunk.subarray(0, end)])
      held = []
    }
    held.push(chunk.subarray(end))
  }
  yield Buffer.concat(held)
}

/** Drops the headers that describe one connection. */
function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  const perHop = /^(:.*|host|connection|keep-alive|te|transfer-encoding|upgrade)$/
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !perHop.test(name)))
}
