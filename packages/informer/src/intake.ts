import { type Kind, type KubeObject, parseJson, stringifyJson, WireObject } from 'keelson/decoder'
import type { Narrowing } from './cache-setting.ts'

/** kubectl copies the whole object into this annotation, a Secret's data included. */
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration'
/** What routing, ownership and finalizers rely on, so that no transform may change it. */
const KEPT_METADATA = [
  'name',
  'namespace',
  'uid',
  'resourceVersion',
  'generation',
  'deletionTimestamp',
  'labels',
  'finalizers',
  'ownerReferences',
  'managedFields',
]
const OUR_ANNOTATIONS = 'keelson.dev/'

type Parsed = { metadata?: Record<string, unknown> & { annotations?: Record<string, string> } }

function parse({ bytes, start, end }: WireObject): Parsed {
  return parseJson(bytes.toString('utf8', start, end)) as Parsed
}

function toWire(object: object, source?: object): WireObject {
  return WireObject.whole(Buffer.from(stringifyJson(object, source)))
}

/** Makes an object from the server into what a narrowed cache stores of it. */
export class Intake {
  readonly #kind: Kind
  readonly #narrowing: Narrowing
  readonly #onError: (error: unknown) => void

  constructor(kind: Kind, narrowing: Narrowing, onError: (error: unknown) => void) {
    this.#kind = kind
    this.#narrowing = narrowing
    this.#onError = onError
  }

  /** The object for an entry that holds only metadata. */
  metadata(wire: WireObject): WireObject {
    if (!wire.bytes.subarray(wire.metadataStart, wire.metadataEnd).includes(LAST_APPLIED)) return wire
    const { metadata } = parse(wire)
    delete metadata?.annotations?.[LAST_APPLIED]
    return toWire({ metadata })
  }

  /** The object for an entry with a body. One whose transform throws is stored whole. */
  body(wire: WireObject): WireObject {
    const { transform } = this.#narrowing
    if (!transform) return wire
    const [original, draft] = [parse(wire), parse(wire)]
    try {
      delete draft.metadata?.['managedFields']
      const { apiVersion, kind } = this.#kind
      const result: Parsed = transform(Object.assign(draft, { apiVersion, kind }) as never) ?? draft
      if (result instanceof Promise) throw new TypeError('A transform must be synchronous')
      const metadata = { ...result.metadata }
      for (const field of KEPT_METADATA) metadata[field] = original.metadata?.[field]
      for (const [name, value] of Object.entries(original.metadata?.annotations ?? {})) {
        if (name.startsWith(OUR_ANNOTATIONS))
          metadata.annotations = { ...metadata.annotations, [name]: value }
      }
      // A list item and an event must give the same bytes, and only one of them comes with these two.
      return toWire({ ...result, apiVersion: undefined, kind: undefined, metadata }, original)
    } catch (error) {
      this.#onError(error)
      return wire
    }
  }

  /** Whether the server would send this object to the narrowed watch. */
  selects(wire: WireObject): boolean {
    const { labels, fields } = this.#narrowing
    if (!labels.text && !fields.text) return true
    const object = parse(wire) as unknown as KubeObject
    return labels.matchesLabels(object.metadata.labels) && fields.matchesFields(object)
  }
}
