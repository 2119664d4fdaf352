import { STATUS_CODES } from 'node:http'

/** A failure as the API server would report it. */
export interface Failure {
  status: number
  /** Default: the one that goes with the status, such as `Expired` for 410. */
  reason?: string
  message?: string
  details?: object
  /** Seconds. */
  retryAfter?: number
}

export const FAILURE_FIELDS: readonly string[] = ['status', 'reason', 'message', 'details', 'retryAfter']

export interface Answer extends Failure {
  /** Answer 200, and send the failure as a watch's ERROR event. */
  inStream?: boolean
  /** Sent in place of a Status. A function's chunks are sent as fast as the client reads them. */
  body?: string | Uint8Array | (() => Iterable<string | Uint8Array> | AsyncIterable<string | Uint8Array>)
  headers?: Record<string, string>
}

export interface Reply {
  status: number
  headers: Record<string, string | string[] | undefined>
  body: Iterable<string | Uint8Array> | AsyncIterable<string | Uint8Array>
}

const reasons: Record<number, string> = {
  410: 'Expired',
  422: 'Invalid',
  500: 'InternalError',
  504: 'Timeout',
}

function statusOf({ status, reason, message, details, retryAfter }: Failure): object {
  return {
    kind: 'Status',
    apiVersion: 'v1',
    metadata: {},
    status: 'Failure',
    message: message ?? `the fault proxy answered ${status}`,
    reason: reason ?? reasons[status] ?? STATUS_CODES[status]?.replaceAll(' ', ''),
    details: retryAfter === undefined ? details : { retryAfterSeconds: retryAfter, ...details },
    code: status,
  }
}

export function errorEvent(failure: Failure): string {
  return `${JSON.stringify({ type: 'ERROR', object: statusOf(failure) })}\n`
}

export function replyOf(answer: Answer): Reply {
  const { status, inStream, retryAfter } = answer
  const body = answer.body ?? (inStream ? errorEvent(answer) : JSON.stringify(statusOf(answer)))
  const headers = new Headers({
    'content-type': answer.body && status >= 400 ? 'text/plain' : 'application/json',
  })
  if (retryAfter !== undefined && !inStream) headers.set('retry-after', String(retryAfter))
  for (const [name, value] of Object.entries(answer.headers ?? {})) headers.set(name, value)
  return {
    status: inStream ? 200 : status,
    headers: Object.fromEntries(headers),
    body: typeof body === 'function' ? body() : [body],
  }
}
