import { UsageError } from 'keelson/decoder'
import { abortable, backoffDelay, sleep } from 'keelson/workqueue'
import { type ApiCall, describeCall } from './api-call.ts'
import { type Credential, Credentials } from './credentials.ts'
import { connectionError, dial } from './dial.ts'
import { displayUrl, type Endpoint } from './endpoint.ts'
import { type ApiError, isTooLargeVersion } from './errors.ts'
import { Breakage, Exchange, type HttpRequest, type HttpResponse } from './exchange.ts'
import { Pool, type PoolLimits } from './pool.ts'
import { spellApart } from './repeated-headers.ts'
import { RequestMetrics } from './request-metrics.ts'
import { errorFromStatus, statusFromResponse } from './status.ts'

const MAX_RETRIES = 10
const RESEND_BACKOFF = { initial: 5, max: 200 }
/** A longer Retry-After is the caller's to wait for. The API server asks for 32 s at most. */
const LONGEST_WAIT = 60_000

/** A write is sent again only if the server cannot have processed it. A watch has its owner's backoff too. */
function resendsAllowed({ stage }: Breakage, { method, lane }: HttpRequest): number {
  if (stage === 'unsent') return lane === 'watch' ? 3 : MAX_RETRIES
  return stage === 'sent' && method === 'GET' ? (lane === 'watch' ? 1 : 3) : 0
}

/** How long to wait before trying again, if the server invited that. */
function invitedWait(error: ApiError): number | undefined {
  const { code, retryAfter = Infinity } = error
  const invited = (code === 429 || code >= 500) && retryAfter <= LONGEST_WAIT && !isTooLargeVersion(error)
  return invited ? retryAfter : undefined
}

/** Authenticated requests to one server, retried where that is safe. */
export class Transport {
  readonly metrics: RequestMetrics
  readonly server: string
  /** What the server's URL has before the API's own paths. */
  readonly prefix: string
  readonly #endpoint: Endpoint
  readonly #credentials: Credentials
  readonly #headers: readonly string[]
  readonly #timeout: number
  readonly #pools: Readonly<Record<HttpRequest['lane'], Pool>>
  readonly #closing = new AbortController()
  /** The credential whose client certificate the pools' connections have. */
  #dialled: Credential = { expires: 0 }

  constructor(endpoint: Endpoint, { timeout, userAgent }: { timeout: number; userAgent: string }) {
    const { origin, host } = endpoint.server
    this.#endpoint = endpoint
    this.#timeout = timeout
    this.#credentials = new Credentials(endpoint.credentials, this.closed)
    this.#headers = ['user-agent', userAgent, ...spellApart(endpoint.impersonation).flat()]
    this.server = displayUrl(endpoint.server)
    this.prefix = this.server.slice(origin.length)
    this.metrics = new RequestMetrics(host)
    const pool = (limits: PoolLimits): Pool =>
      new Pool(origin, (track, closed) => dial(endpoint, this.#dialled, track, closed), limits)
    this.#pools = {
      request: pool({ http2: 8, http1: 32 }),
      watch: pool({ http2: Infinity, http1: Infinity }),
      urgent: pool({ http2: 2, http1: 8 }),
    }
  }

  /** Aborts on `close`. */
  get closed(): AbortSignal {
    return this.#closing.signal
  }

  async credential(signal?: AbortSignal): Promise<Credential> {
    return this.#credentials.fresh ?? abortable(this.#credentials.load(), signal)
  }

  /** Resolves to a 2xx or 304 response. `call` is for errors: the call, or the action in words. */
  async request(request: HttpRequest, call: ApiCall | string): Promise<HttpResponse> {
    const { signal } = request
    let [retries, resends, refreshed] = [0, 0, false]
    for (;;) {
      this.#checkWanted(signal)
      let credential = this.#credentials.fresh
      if (!credential) {
        credential = await this.credential(signal)
        this.#checkWanted(signal)
      }
      const began = performance.now()
      let response: HttpResponse
      try {
        response = await this.#submit(request, credential)
      } catch (error) {
        if (!(error instanceof Breakage)) throw error
        if (error.stage !== 'consumed' || request.lane !== 'watch') this.#record(request, 0, began)
        if (++resends > resendsAllowed(error, request)) {
          throw connectionError(
            typeof call === 'string' ? call : describeCall(call),
            this.#endpoint,
            error.cause,
          )
        }
        await this.#wait(backoffDelay(RESEND_BACKOFF, resends), signal)
        continue
      }
      const { status } = response
      // A watch is counted when it opens.
      if (status >= 300 || request.lane !== 'watch') this.#record(request, status, began)
      if (status < 300 || status === 304) return response
      if (status === 401 && !refreshed) {
        refreshed = true
        this.#credentials.reject(credential)
        continue
      }
      const error = this.#errorFrom(response, credential, call)
      const wait = invitedWait(error)
      if (wait === undefined || ++retries > MAX_RETRIES) throw error
      await this.#wait(wait, signal)
    }
  }

  async close(): Promise<void> {
    this.#closing.abort(new UsageError('The client is closed'))
    await Promise.all(Object.values(this.#pools).map((pool) => pool.close(this.closed.reason)))
  }

  #checkWanted(signal: AbortSignal | undefined): void {
    signal?.throwIfAborted()
    this.closed.throwIfAborted()
  }

  #submit(request: HttpRequest, credential: Credential): Promise<HttpResponse> {
    if (credential.cert !== this.#dialled.cert) for (const pool of Object.values(this.#pools)) pool.retire()
    this.#dialled = credential
    const headers = [...this.#headers, ...request.headers, ...(credential.headers ?? [])]
    if (credential.authorization) headers.push('authorization', credential.authorization)
    const exchange = new Exchange(request, headers, this.#timeout)
    this.#pools[request.lane].submit(exchange)
    return exchange.response
  }

  #record({ method, lane }: HttpRequest, status: number, began: number): void {
    this.metrics.record(method, status, lane === 'watch' ? undefined : (performance.now() - began) / 1000)
  }

  #errorFrom({ status, headers, body }: HttpResponse, sent: Credential, call: ApiCall | string): ApiError {
    // A gateway's error page may show the request's headers. A very short token would match plain words.
    const token = sent.authorization?.replace(/^\w+ /, '') ?? ''
    const text = token.length < 8 ? body.toString() : body.toString().replaceAll(token, '[credential]')
    return errorFromStatus(statusFromResponse(status, text, headers['retry-after']), call)
  }

  #wait(milliseconds: number, signal: AbortSignal | undefined): Promise<void> {
    return sleep(milliseconds, signal ? AbortSignal.any([signal, this.closed]) : this.closed)
  }
}
