import { type ObjectMeta, parseJson } from 'keelson/decoder'
import type { Slab } from './arena.ts'
import type { Base } from './delta.ts'

/** The field managers whose `managedFields` entries a store keeps. */
export const MANAGER_PREFIX = 'keelson/'

export interface ManagedFields {
  readonly manager: string
  readonly operation: 'Apply' | 'Update'
  readonly apiVersion: string
  readonly subresource?: string
  readonly fieldsV1: Readonly<Record<string, unknown>>
}

/** `namespace/name`; the namespace of a cluster-scoped object is empty. */
export function keyOf(namespace: string | undefined, name: string): string {
  // A join makes one flat string; a template would keep a tree of them for each cached object.
  return [namespace, name].join('/')
}

export function namespaceOf(key: string): string {
  return key.slice(0, key.indexOf('/'))
}

/**
 * One version of one object, as bytes outside the JavaScript heap. It holds no user type. Its content
 * never changes, and it stays readable for whoever holds it after the store has let it go.
 */
export class Entry {
  readonly key: string
  readonly uid: string
  readonly resourceVersion: string
  /** Holds the metadata and not the body. */
  readonly partial: boolean
  /** How often it has been decoded, which tells a view cache whether it is worth keeping. */
  reads = 0

  // The arena's fields. What is stored, as it is or as a delta, is `length` bytes of JSON and then the
  // kept managed fields.
  slab!: Slab
  offset = 0
  storedLength = 0
  base: Base | undefined
  length = 0
  managedLength = 0
  metadataStart = 0
  metadataEnd = 0
  /** Held by a cache: counted in its slab, moved when that is compacted, and worth keeping views of. */
  live = false

  constructor(key: string, uid: string, resourceVersion: string, partial: boolean) {
    this.key = key
    this.uid = uid
    this.resourceVersion = resourceVersion
    this.partial = partial
  }

  get namespace(): string {
    return namespaceOf(this.key)
  }

  get name(): string {
    return this.key.slice(this.key.indexOf('/') + 1)
  }

  /** The object's JSON, without `managedFields`. */
  text(): string {
    return this.#text(0, this.length)
  }

  /** Decodes the metadata alone, afresh. */
  metadata(): ObjectMeta {
    return parseJson(this.#text(this.metadataStart, this.metadataEnd)) as ObjectMeta
  }

  /** The entries of Keelson's field managers. */
  managedFields(): readonly ManagedFields[] {
    if (this.managedLength === 0) return []
    return JSON.parse(`[${this.#text(this.length, this.length + this.managedLength)}]`) as ManagedFields[]
  }

  /** A list item of a built-in kind lacks the `kind` and `apiVersion` that an event has before its metadata. */
  hasContentOf(other: Entry): boolean {
    const content = (entry: Entry): string =>
      entry.#text(
        this.metadataStart === other.metadataStart ? 0 : entry.metadataStart,
        entry.length + entry.managedLength,
      )
    return this.partial === other.partial && content(this) === content(other)
  }

  #text(start: number, end: number): string {
    if (this.base) return this.base.unpack(this.slab.bytes, this.offset, end).toString('utf8', start, end)
    return this.slab.bytes.toString('utf8', this.offset + start, this.offset + end)
  }
}
