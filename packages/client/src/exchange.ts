import { WireError } from 'keelson/decoder'
import type { Dispatcher } from 'undici'
import type { StreamConsumer } from './api-call.ts'
import { timedOut } from './dial.ts'

export interface HttpRequest {
  readonly method: string
  readonly path: string
  /** Names and values, in turn. */
  readonly headers: readonly string[]
  readonly body?: string | undefined
  readonly lane: 'request' | 'watch' | 'urgent'
  readonly signal?: AbortSignal | undefined
  /** Gets a successful response's body, which is otherwise gathered. */
  readonly consumer?: StreamConsumer | undefined
  /** For a watch: the milliseconds after which the server should have ended it. */
  readonly lifetime?: number | undefined
  /** Runs just before the request is written. Throwing refuses it. */
  readonly beforeSend?: (() => void) | undefined
}

export interface HttpResponse {
  readonly status: number
  readonly headers: Readonly<Record<string, string | string[] | undefined>>
  /** Empty if a consumer got it. */
  readonly body: Buffer
}

/** The network's fault, as opposed to the caller's abort or a consumer's error. */
export class Breakage extends Error {
  /** `unsent`: the server cannot have processed it. `consumed`: part of the answer was handed on. */
  readonly stage: 'unconnected' | 'unsent' | 'sent' | 'consumed' | 'expired'

  constructor(stage: Breakage['stage'], cause: unknown) {
    super(stage, { cause })
    this.stage = stage
  }
}

const MAX_BODY_BYTES = 128 * 1024 * 1024
/** The server can quote a whole object, escaped, in its message and again in a cause. */
const MAX_ERROR_BYTES = 16 * 1024 * 1024
const NEWLINE = 10

/** One attempt at a request, from the pool's queue to the end of its response. */
export class Exchange implements Dispatcher.DispatchHandler {
  readonly request: HttpRequest
  readonly headers: string[]
  readonly response: Promise<HttpResponse>
  readonly bodyBytes: number
  /** Told of the response's start, and once of the end. `abandoned`: given up after it was sent. */
  carrier: { answered(): void; release(exchange: Exchange, abandoned: boolean): void } | undefined
  settled = false
  readonly #resolve: (response: HttpResponse) => void
  readonly #reject: (error: unknown) => void
  readonly #timeout: number
  #timer: NodeJS.Timeout | undefined
  #controller: Dispatcher.DispatchController | undefined
  #consumer: StreamConsumer | undefined
  #status = 0
  #responseHeaders: HttpResponse['headers'] = {}
  #chunks: Buffer[] = []
  #size = 0
  #progressed = false
  #betweenLines = true

  constructor(request: HttpRequest, headers: string[], timeout: number) {
    this.request = request
    this.headers = headers
    this.bodyBytes = Buffer.byteLength(request.body ?? '')
    this.#timeout = timeout
    const { promise, resolve, reject } = Promise.withResolvers<HttpResponse>()
    this.response = promise
    this.#resolve = resolve
    this.#reject = reject
    this.#timer = setTimeout(Exchange.#expire, timeout, this)
    request.signal?.addEventListener('abort', this)
  }

  /** Whether the server answered with a success, and so has read the whole body. */
  get accepted(): boolean {
    return this.#status >= 200 && this.#status < 300
  }

  /** A streamed list may take as long as it keeps arriving. */
  static #expire(this: void, exchange: Exchange): void {
    if (exchange.#progressed && exchange.request.lane !== 'watch') {
      exchange.#progressed = false
      exchange.#timer?.refresh()
    } else {
      exchange.cancel(new Breakage('expired', timedOut(`no answer within ${exchange.#timeout / 1000} s`)))
    }
  }

  /** The signal has aborted. */
  handleEvent(): void {
    this.cancel(this.request.signal?.reason)
  }

  cancel(error: unknown): void {
    if (this.settled) return
    this.#reject(error)
    this.#stop()
  }

  /** The socket has closed. */
  break(error: Error): void {
    this.cancel(this.#breakage(error))
  }

  /** Fails a request that is still waiting for a connection that could not be made. */
  failToConnect(error: unknown): void {
    if (!this.#controller) this.cancel(new Breakage('unconnected', error))
  }

  /** Ends a watch that has had nothing since the last call: cleanly, unless it is within an event. */
  endIfQuiet(): void {
    if (this.request.lane !== 'watch' || !this.#consumer || this.settled) return
    if (this.#progressed) this.#progressed = false
    else if (!this.#betweenLines)
      this.cancel(new Breakage('consumed', timedOut('it stalled within an event')))
    else {
      this.#deliver()
      this.#stop()
    }
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    if (this.settled) return controller.abort(new Error('cancelled'))
    const turnedBack = this.#controller !== undefined
    this.#controller = controller
    // undici starts again only what the server did not process, but then gives up on a second refusal.
    if (turnedBack)
      return this.cancel(new Breakage('unsent', new Error('the server turned the request back')))
    try {
      this.request.beforeSend?.()
    } catch (error) {
      this.cancel(error)
    }
  }

  onResponseStart(_: unknown, status: number, headers: HttpResponse['headers']): void {
    if (status < 200 || this.settled) return
    this.#status = status
    this.#responseHeaders = headers
    this.carrier?.answered()
    const { consumer, lane, lifetime } = this.request
    if (status >= 300 || !consumer) return
    this.#consumer = consumer
    if (lane === 'watch') {
      clearTimeout(this.#timer)
      const overdue = (): void =>
        this.cancel(new Breakage('expired', timedOut('the watch outlived its timeout')))
      if (lifetime) this.#timer = setTimeout(overdue, Math.min(lifetime + this.#timeout, 2 ** 31 - 1))
    }
    try {
      consumer.onOpen?.()
    } catch (error) {
      this.cancel(error)
    }
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    if (this.settled || chunk.length === 0) return
    if (!this.#consumer) return this.#gather(chunk)
    this.#progressed = true
    this.#betweenLines = chunk[chunk.length - 1] === NEWLINE
    try {
      this.#consumer.onChunk(chunk)
    } catch (error) {
      this.cancel(error)
    }
  }

  onResponseEnd(): void {
    if (this.settled) return
    this.#deliver()
    this.#settle(false)
  }

  onResponseError(_: unknown, error: Error): void {
    if (this.settled) return
    this.#reject(error instanceof Breakage ? error : this.#breakage(error))
    this.#settle(false)
  }

  #breakage(error: Error): Breakage {
    return new Breakage(this.#consumer ? 'consumed' : this.#controller ? 'sent' : 'unsent', error)
  }

  #gather(chunk: Buffer): void {
    this.#chunks.push(chunk)
    const limit = this.#status < 300 ? MAX_BODY_BYTES : MAX_ERROR_BYTES
    if ((this.#size += chunk.length) <= limit) return
    this.cancel(new WireError(`The server's answer (${this.#status}) is over ${limit / 2 ** 20} MiB`))
  }

  #deliver(): void {
    const body = this.#chunks.length === 1 ? this.#chunks[0]! : Buffer.concat(this.#chunks, this.#size)
    this.#resolve({ status: this.#status, headers: this.#responseHeaders, body })
  }

  #stop(): void {
    this.settled = true
    this.#controller?.abort(new Error('cancelled'))
    this.#settle(this.#controller !== undefined)
  }

  #settle(abandoned: boolean): void {
    this.settled = true
    this.#chunks = []
    clearTimeout(this.#timer)
    this.request.signal?.removeEventListener('abort', this)
    this.carrier?.release(this, abandoned)
  }
}
