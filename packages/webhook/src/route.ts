import type { Http2ServerRequest, Http2ServerResponse } from 'node:http2'
import { WireError } from 'keelson/decoder'
import type { Logger } from 'keelson/watch-manager'
import type { WebhookSeries } from './series.ts'

/** One path of the webhook server. */
export interface Route {
  /** The largest body, in bytes. */
  readonly limit: number
  readonly series: WebhookSeries
  /** Gives JSON. Throws `WireError` for a body that is not a review. */
  answer(body: string): string | Promise<string>
}

/** The status under which a request is counted if its caller hung up while sending it. */
const ABANDONED = 499

export function respond(response: Http2ServerResponse, code: number, body: string): void {
  const type = code === 200 ? 'application/json' : 'text/plain; charset=utf-8'
  response.writeHead(code, { 'content-type': type, 'content-length': Buffer.byteLength(body) }).end(body)
}

/** Reads a body up to the route's limit, and answers it. The request may also be one of HTTP/1.1. */
export function serveRoute(
  route: Route,
  request: Http2ServerRequest,
  response: Http2ServerResponse,
  log: Logger,
): void {
  const began = route.series.began()
  const chunks: Buffer[] = []
  let size = 0
  let reading = true
  const finish = (code: number, body: string): void => {
    reading = false
    route.series.ended(began, code)
    if (code !== ABANDONED) respond(response, code, body)
  }
  const fail = (err: unknown): void => {
    if (err instanceof WireError)
      return finish(400, 'The body is not a review of the kind that this path takes\n')
    log.error({ err }, 'Cannot answer a webhook request')
    finish(500, 'The webhook failed\n')
  }
  // The rest is read and dropped, so that the caller gets this answer rather than a reset.
  const refuse = (): void => {
    chunks.length = 0
    finish(413, `The body is past the limit of ${route.limit / 2 ** 20} MiB\n`)
  }
  if (Number(request.headers['content-length']) > route.limit) refuse()
  request.on('data', (chunk: Buffer) => {
    if (!reading) return
    if ((size += chunk.length) > route.limit) refuse()
    else chunks.push(chunk)
  })
  request.on('end', () => {
    if (!reading) return
    reading = false
    try {
      const answer = route.answer((chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks, size)).toString())
      if (typeof answer === 'string') finish(200, answer)
      else answer.then((body) => finish(200, body), fail)
    } catch (error) {
      fail(error)
    }
  })
  request.on('close', () => reading && finish(ABANDONED, ''))
}
