import { isOpaque, isRecord, isSecret, type KindName, setField, UsageError } from 'keelson/decoder'

type Fields = Record<string, unknown>

const COLLECTIONS = ['labels', 'annotations', 'finalizers', 'ownerReferences']

/** A shallow copy, by way of `toJSON` where there is one: that is how exact integers travel. */
export function copyFields(value: object): Fields {
  if (isOpaque(value))
    throw new UsageError(`A body has a ${value[Symbol.toStringTag]} where it needs a plain object`)
  const { toJSON } = value as { toJSON?: unknown }
  return { ...((typeof toJSON === 'function' ? toJSON.call(value) : value) as Fields) }
}

/** A copy of `body` with the kind's `apiVersion` and `kind`. Throws if it has others. */
export function identifyBody({ apiVersion, kind }: KindName, body: unknown): Fields {
  if (!isRecord(body)) throw new UsageError(`The body of a ${kind} must be an object`)
  const given = { apiVersion: body['apiVersion'] ?? apiVersion, kind: body['kind'] ?? kind }
  if (given.apiVersion !== apiVersion || given.kind !== kind) {
    throw new UsageError(
      `The body says ${JSON.stringify(given)}, but is being written as ${kind} of ${apiVersion}`,
    )
  }
  return Object.assign(copyFields(body), given)
}

function foldStringData(secret: Fields): void {
  const { stringData } = secret
  delete secret['stringData']
  if (stringData == null) return
  if (!isRecord(stringData)) throw new UsageError("A Secret's stringData must be an object")
  const data = copyFields(secret['data'] ?? {})
  for (const [key, value] of Object.entries(copyFields(stringData))) {
    if (value === undefined) continue
    if (typeof value !== 'string') throw new UsageError(`The Secret's stringData "${key}" must be a string`)
    setField(data, key, Buffer.from(value).toString('base64'))
  }
  if (Object.keys(data).length > 0) secret['data'] = data
}

/**
 * A copy of `body` that a server-side apply treats as it reads. The server never removes a key that was
 * applied as `stringData`, stores a new version on every apply of an empty metadata collection, and
 * refuses `managedFields`.
 */
export function normalizeApplyBody<Body extends object>(kind: KindName, body: Body): Body & KindName {
  const copy = identifyBody(kind, body)
  if (isSecret(kind)) foldStringData(copy)
  if (isRecord(copy['metadata'])) {
    const metadata = (copy['metadata'] = copyFields(copy['metadata']))
    delete metadata['managedFields']
    for (const field of COLLECTIONS) {
      const value = metadata[field] ?? []
      if (
        typeof value === 'object' &&
        !isOpaque(value) &&
        Object.values(value).every((it) => it === undefined)
      )
        delete metadata[field]
    }
  }
  return copy as Body & KindName
}
