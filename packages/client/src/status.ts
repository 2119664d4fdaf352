import { fieldAt, isRecord } from 'keelson/decoder'
import { type ApiCall, describeCall } from './api-call.ts'
import { isConfidential, withhold } from './confidential.ts'
import {
  AlreadyExistsError,
  ApiError,
  ConflictError,
  ExpiredError,
  ForbiddenError,
  InvalidError,
  NotFoundError,
  type Refusal,
  ruleFor,
  type StatusCause,
  TooManyRequestsError,
  UnauthorizedError,
} from './errors.ts'

const CLASSES: Readonly<Record<number, typeof ApiError>> = {
  401: UnauthorizedError,
  403: ForbiddenError,
  404: NotFoundError,
  409: ConflictError,
  410: ExpiredError,
  422: InvalidError,
  429: TooManyRequestsError,
}
const LONGEST_MESSAGE = 2000
const RBAC_REFUSAL =
  /^\S+(?: "[^"]*")? is forbidden: User "((?:[^"\\]|\\.)*)" cannot (\w+) resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "([^"]+)")?/

function textAt(holder: unknown, field: string): string | undefined {
  const value = fieldAt(holder, field)
  return typeof value === 'string' ? value : undefined
}

/** One line of bounded length. The end is kept, since the server puts the cause after the quoted value. */
function oneLine(text: string): string {
  const half = LONGEST_MESSAGE / 2
  const short = text.length > LONGEST_MESSAGE ? `${text.slice(0, half)} … ${text.slice(-half)}` : text
  return short.replaceAll(/[\s\p{Cc}]+/gu, ' ').trim()
}

function refusalIn(message: string): Refusal | undefined {
  const [, user, verb, resource, group, namespace] = RBAC_REFUSAL.exec(message) ?? []
  if (user === undefined) return undefined
  const verbs = verb === 'list' || verb === 'watch' ? ['get', 'list', 'watch'] : [verb!]
  return { user, verbs, group: group!, resource: resource!, namespace }
}

function explain(refusal: Refusal): string {
  const { user, verbs, group, resource, namespace } = refusal
  const [where, role] = namespace
    ? [`in the namespace "${namespace}"`, 'Role']
    : ['across the cluster', 'ClusterRole']
  return (
    `user "${user}" needs ${verbs.join(', ')} on "${resource}" in API group "${group}" ${where}. ` +
    `Add this rule to a ${role} bound to that user: ${JSON.stringify(ruleFor(refusal))}`
  )
}

/** The typed error for a `Status`, as in a watch's ERROR event. `call` may be just the action, in words. */
export function errorFromStatus(status: unknown, call: ApiCall | string): ApiError {
  const [code, seconds, listed] = ['code', 'details.retryAfterSeconds', 'details.causes'].map((path) =>
    fieldAt(status, path),
  )
  let message = textAt(status, 'message') ?? ''
  let causes: StatusCause[] = (Array.isArray(listed) ? listed : []).map((cause) => ({
    reason: textAt(cause, 'reason'),
    field: textAt(cause, 'field'),
    message: oneLine(textAt(cause, 'message') ?? ''),
  }))
  const refusal = code === 403 ? refusalIn(message) : undefined
  if (typeof call !== 'string' && isConfidential(call)) ({ message, causes } = withhold(message, causes))
  // The server quotes the whole patched object before it names the field.
  message = message.replace(
    /^.* is invalid: patch: Invalid value: .*: (?=strict decoding error|json: cannot unmarshal)/s,
    '',
  )
  const details = {
    code: typeof code === 'number' ? code : 500,
    reason: textAt(status, 'reason'),
    causes,
    retryAfter: typeof seconds === 'number' ? seconds * 1000 : undefined,
  }
  const action = `Cannot ${typeof call === 'string' ? call : describeCall(call)}`
  if (refusal) return new ForbiddenError(`${action}: ${explain(refusal)}`, details, refusal)
  const Class = details.reason === 'AlreadyExists' ? AlreadyExistsError : (CLASSES[details.code] ?? ApiError)
  const hint = code === 401 ? '; the credentials are missing, expired or for another cluster' : ''
  const label = [details.code, details.reason].filter(Boolean).join(' ')
  return new Class(`${action}: ${oneLine(message) || 'no reason given'} (${label})${hint}`, details)
}

function parseStatus(body: string): Record<string, unknown> {
  try {
    const parsed: unknown = JSON.parse(body)
    if (isRecord(parsed) && parsed['kind'] === 'Status') return parsed
  } catch {
    // Routers, proxies and the server's own throttling answer in plain text.
  }
  return { message: body }
}

/** An HTTP failure as a `Status`, whatever its body is. `retryAfter` is the header. */
export function statusFromResponse(code: number, body: string, retryAfter: unknown): object {
  const status = parseStatus(body)
  const details = isRecord(status['details']) ? status['details'] : {}
  if (typeof retryAfter === 'string') {
    const seconds = /^\d+$/.test(retryAfter)
      ? Number(retryAfter)
      : (Date.parse(retryAfter) - Date.now()) / 1000
    if (!Number.isNaN(seconds)) details['retryAfterSeconds'] = Math.max(0, seconds)
  }
  return { ...status, code, details }
}

/** Whether a 404 is about the URL's resource, rather than one object of it. */
export function isResourceMissing(error: unknown): boolean {
  return (
    error instanceof NotFoundError &&
    (error.reason === '' ||
      /could not find the requested resource(?! \([a-z]+ \S+ \S+\))/.test(error.message))
  )
}
