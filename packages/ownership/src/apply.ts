import { decode, decodeUnchecked, type KubeObject, stringifyJson, type WireObject } from 'keelson/decoder'
import type { Entry } from 'keelson/informer'
import { alreadyApplied, appliedBy, fingerprint } from './applied-fields.ts'
import type { BodyMeta } from './marks.ts'
import { digest, nullsAnnotation } from './names.ts'
import type { Normalised } from './parent.ts'
import type { Target } from './target.ts'

export interface ChildBody {
  metadata: BodyMeta
  [field: string]: unknown
}

/** No stored object has this version, so the server creates the object or answers 409. */
const CREATE_ONLY = '1'

/** Every apply pays for this walk, so it makes no paths. */
function hasNull(value: unknown): boolean {
  if (typeof value !== 'object') return false
  if (value === null) return true
  if (Array.isArray(value)) return value.some(hasNull)
  for (const name in value) if (hasNull((value as Record<string, unknown>)[name])) return true
  return false
}

function nullPaths(value: unknown, path: string): string[] {
  // Rendered templates are full of this one, and no time is a zero.
  if (typeof value !== 'object' || path.endsWith('/creationTimestamp')) return []
  if (value === null) return [path]
  return Object.entries(value).flatMap(([name, inner]) => nullPaths(inner, `${path}/${name}`))
}

/**
 * A field that was applied as `null` is owned and absent, just like a zero that the server leaves out. The
 * note keeps a later `false` or `0` there from passing for applied.
 */
function withNullsNoted(body: ChildBody, manager: string): ChildBody {
  const paths = hasNull(body) ? nullPaths(body, '') : []
  if (paths.length === 0) return body
  const annotations = {
    ...body.metadata.annotations,
    [nullsAnnotation(manager)]: digest(paths.sort().join()),
  }
  return { ...body, metadata: { ...body.metadata, annotations } }
}

/** A forced server-side apply of one body by one field manager. */
export class Apply {
  readonly #target: Target
  readonly #manager: string
  readonly #body: ChildBody
  readonly #normalised: Normalised
  /** Where what the server made of the body is remembered. */
  readonly id: string

  constructor(target: Target, manager: string, body: ChildBody, normalised: Normalised) {
    this.#target = target
    this.#manager = manager
    this.#body = withNullsNoted(body, manager)
    this.#normalised = normalised
    this.id = `${manager} ${target.kind.gvk} ${target.key}`
  }

  /** Whether sending it would leave this object as it is. */
  isNoOpOn(entry: Entry): boolean {
    if (this.#holdsOn(entry, this.#target.cache.views.raw(entry))) return true
    const known = this.#normalised.get(this.id)
    return known?.body === this.#bodyDigest() && known.result === this.#fingerprint(entry)
  }

  /** Applies only to `before`'s UID, and with `exactly` only to its version; without `before`, only creates. */
  async send(before: Entry | undefined, exactly: boolean = false): Promise<KubeObject> {
    const target = this.#target
    const guard = before
      ? { uid: before.uid, resourceVersion: exactly ? before.resourceVersion : undefined }
      : { resourceVersion: CREATE_ONLY }
    let answer: { after: Entry; stored: KubeObject } | undefined
    const read = (response: WireObject): { after: Entry; stored: KubeObject } => {
      if (answer) return answer
      const after = target.cache.asStored(response)
      return (answer = { after, stored: decodeUnchecked(target.kind, after.text()) })
    }
    const changed = (response: WireObject): boolean => {
      const { after, stored } = read(response)
      return !before || this.#fingerprint(before) !== this.#fingerprint(after, stored)
    }
    const response = await target.write({
      verb: 'patch',
      patchType: 'apply',
      query: { fieldManager: this.#manager, force: 'true', fieldValidation: 'Strict' },
      body: { ...this.#body, metadata: { ...this.#body.metadata, ...guard } },
      changed,
    })
    const { after, stored } = read(response)
    if (this.#holdsOn(after, stored)) this.#normalised.delete(this.id)
    else this.#normalised.set(this.id, { body: this.#bodyDigest(), result: this.#fingerprint(after, stored) })
    return target.kind.conform || target.cache.narrowing.transform
      ? decode(target.kind, response.text())
      : stored
  }

  #holdsOn(entry: Entry, stored: object): boolean {
    const fields = appliedBy(this.#manager, entry, this.#target.kind.apiVersion)
    // Fields applied under another API version cannot be compared, and are not "none".
    if (!fields && appliedBy(this.#manager, entry)) return false
    return alreadyApplied(fields ?? {}, this.#body, stored)
  }

  #bodyDigest(): string {
    return digest(stringifyJson(this.#body))
  }

  #fingerprint(entry: Entry, stored: object = this.#target.cache.views.raw(entry)): string {
    const fields = appliedBy(this.#manager, entry)
    return `${entry.uid} ${fields ? fingerprint(fields, stored) : ''}`
  }
}
