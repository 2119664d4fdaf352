import { displayName, type KindName, UsageError } from 'keelson/decoder'

/** A kind as discovery describes it. */
export interface Resource {
  readonly apiVersion: string
  readonly group: string
  readonly version: string
  readonly kind: string
  readonly plural: string
  readonly namespaced: boolean
  readonly verbs: readonly string[]
  readonly categories: readonly string[]
  readonly subresources: readonly string[]
  /** The subresources that take another kind than their parent, such as `scale`. */
  readonly subresourceKinds?: Readonly<Record<string, KindName>>
}

export type Verb = 'get' | 'list' | 'watch' | 'create' | 'update' | 'patch' | 'delete'
export type PatchType = 'merge' | 'json' | 'strategic' | 'apply'

/** One request, before any decoding. */
export interface ApiCall {
  resource: Resource
  verb: Verb
  /** Empty or absent: none, or all. */
  namespace?: string | undefined
  name?: string | undefined
  subresource?: string | undefined
  /** Writes get `fieldManager` and `fieldValidation=Strict` unless they are set here. */
  query?: Record<string, string | undefined> | undefined
  body?: string | undefined
  /** Default: `merge`. */
  patchType?: PatchType | undefined
  metadataOnly?: boolean | undefined
  /** Goes over a connection of its own, so that no other traffic delays it. */
  urgent?: boolean | undefined
  signal?: AbortSignal | undefined
}

/** A write that the server has stored. */
export interface Write {
  readonly resource: Resource
  readonly verb: Verb
  /** Empty for a cluster-scoped object. */
  readonly namespace: string
  /** Empty where the call had none, as under `generateName`. */
  readonly name: string
  readonly subresource: string | undefined
  readonly response: Buffer
}

export interface StreamConsumer {
  /** The server has accepted the request. */
  onOpen?(): void
  /** The chunk is the consumer's to keep. Throwing cancels the request. */
  onChunk(chunk: Buffer): void
}

export const METHODS: Readonly<Record<Verb, string>> = {
  get: 'GET',
  list: 'GET',
  watch: 'GET',
  create: 'POST',
  update: 'PUT',
  patch: 'PATCH',
  delete: 'DELETE',
}

const PATCH_TYPES: Readonly<Record<PatchType, string>> = {
  merge: 'application/merge-patch+json',
  json: 'application/json-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  apply: 'application/apply-patch+yaml',
}

export const isWrite = ({ verb }: ApiCall): boolean => METHODS[verb] !== 'GET'

/** One step of a URL's path. The server decodes a path before it splits it, so `/` cannot be escaped. */
export function pathSegment(value: unknown, what: string): string {
  if (typeof value !== 'string' || /^\.{0,2}$|[/%]/.test(value) || !value.isWellFormed()) {
    throw new UsageError(
      `${JSON.stringify(value)} is not a valid ${what}: it must be a string other than "", "." and "..", without "/" or "%"`,
    )
  }
  return encodeURIComponent(value)
}

/** The path and query of a call. `fieldManager` is for a write that names none. */
export function pathOf(call: ApiCall, fieldManager: string): string {
  const { resource, verb, namespace, subresource, query } = call
  let path = `${resource.group ? '/apis' : '/api'}/${resource.apiVersion}`
  if (resource.namespaced && namespace) path += `/namespaces/${pathSegment(namespace, 'namespace')}`
  path += `/${resource.plural}`
  const onCollection = verb === 'list' || verb === 'watch' || (verb === 'create' && subresource === undefined)
  // Without its name, a delete would take the whole collection.
  if (!onCollection) path += `/${pathSegment(call.name, 'name')}`
  if (subresource !== undefined) path += `/${pathSegment(subresource, 'subresource')}`
  let search = verb === 'watch' ? '&watch=1' : ''
  if (verb !== 'delete' && isWrite(call)) {
    if (query?.['fieldManager'] === undefined) search += `&fieldManager=${encodeURIComponent(fieldManager)}`
    if (query?.['fieldValidation'] === undefined) search += '&fieldValidation=Strict'
  }
  for (const key in query) {
    const value = query[key]
    if (value !== undefined) search += `&${encodeURIComponent(key)}=${encodeURIComponent(value)}`
  }
  return search ? `${path}?${search.slice(1)}` : path
}

/** Names and values, in turn. */
export function headersOf({ verb, body, patchType = 'merge', metadataOnly }: ApiCall): string[] {
  const as = verb === 'list' ? 'PartialObjectMetadataList' : 'PartialObjectMetadata'
  const headers = [
    'accept',
    metadataOnly ? `application/json;as=${as};g=meta.k8s.io;v=v1,application/json` : 'application/json',
  ]
  if (!Object.hasOwn(PATCH_TYPES, patchType)) {
    throw new UsageError(`A patch's type is merge, json, strategic or apply, not "${patchType}"`)
  }
  if (body !== undefined) {
    headers.push('content-type', verb === 'patch' ? PATCH_TYPES[patchType] : 'application/json')
  }
  return headers
}

/** Such as `patch Deployment shop/front (status)`. */
export function describeCall({ verb, resource, name, namespace, subresource }: ApiCall): string {
  const scope = resource.namespaced ? namespace : undefined
  const target = name ? ` ${displayName({ name, namespace: scope })}` : scope ? ` in ${scope}` : ''
  return `${verb} ${resource.kind}${target}${subresource ? ` (${subresource})` : ''}`
}
