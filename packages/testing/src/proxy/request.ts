import type { IncomingHttpHeaders } from 'node:http'
import { unescape } from 'node:querystring'

export type Verb = 'get' | 'list' | 'watch' | 'create' | 'update' | 'patch' | 'delete' | 'deletecollection'

/** What a request asks for, in the terms of RBAC. Discovery and other plain paths have no `resource`. */
interface Target {
  verb: Verb
  /** Empty for the core group. */
  group?: string
  version?: string
  resource?: string
  namespace?: string
  name?: string
  subresource?: string
}

export interface ProxiedRequest extends Target {
  method: string
  /** Without the query. */
  path: string
  query: Record<string, string>
  /** All but `authorization`. */
  headers: IncomingHttpHeaders
  /** The text as sent; empty if there was none. */
  body: string
  /** When it arrived, as `Date.now()`. */
  time: number
  /** Which connection carried it, counting from 1. */
  connection: number
  httpVersion: string
  /** Absent until the API server or a fault answers. */
  status?: number
}

const fields = [
  'verb',
  'group',
  'version',
  'resource',
  'namespace',
  'name',
  'subresource',
  'method',
  'path',
  'connection',
  'status',
] as const

/**
 * A predicate, or fields that must all hold: `{}` is every request. An array allows any of its values, and
 * `undefined` asks for a field's absence. In `query`, `true` and `false` ask only whether a key is there.
 */
export type Match =
  | ((request: ProxiedRequest) => boolean)
  | ({ [F in (typeof fields)[number]]?: ProxiedRequest[F] | readonly ProxiedRequest[F][] } & {
      query?: Record<string, string | boolean>
    })

export function matcher(match: Match): (request: ProxiedRequest) => boolean {
  if (typeof match === 'function') return match
  const { query = {}, ...wanted } = match
  const keys = Object.keys(wanted) as (typeof fields)[number][]
  const unknown = keys.find((key) => !fields.includes(key))
  if (unknown) throw new TypeError(`Cannot match on "${unknown}". Use ${fields.join(', ')} or query.`)
  return (request) =>
    keys.every((key) => [wanted[key]].flat().includes(request[key])) &&
    Object.entries(query).every(([key, value]) =>
      typeof value === 'boolean' ? key in request.query === value : request.query[key] === value,
    )
}

const verbs: Record<string, Verb> = { POST: 'create', PUT: 'update', PATCH: 'patch', DELETE: 'delete' }

export function targetOf(method: string, path: string, query: Record<string, string>): Target {
  const verb = verbs[method] ?? 'get'
  const found = /^\/(?:api|apis\/([^/]+))\/([^/]+)\/(.+)/.exec(path)
  if (!found) return { verb }
  const [, group = '', version, rest = ''] = found
  const parts = rest.split('/').map((part) => unescape(part))
  const namespaced = parts[0] === 'namespaces' && parts[2] && !['status', 'finalize'].includes(parts[2])
  const namespace = namespaced ? parts.splice(0, 2)[1] : undefined
  const [resource, name, subresource] = parts
  const target = { verb, group, version, resource, namespace, name, subresource }
  if (name) return target
  if (verb === 'get') target.verb = /^(1|true)$/i.test(query.watch ?? '') ? 'watch' : 'list'
  if (verb === 'delete') target.verb = 'deletecollection'
  return target
}
