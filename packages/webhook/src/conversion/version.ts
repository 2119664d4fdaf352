import {
  type CrdSchema,
  decode,
  decodeUnchecked,
  type FieldIssue,
  fieldAt,
  InvalidObjectError,
  type Kind,
  schemaOf,
  UsageError,
} from 'keelson/decoder'
import { IDENTITY_FIELDS } from './carry.ts'
import { type Fields, isStruct, mapFields, own, toExact } from './exact.ts'
import { ANYTHING, asStored } from './shape.ts'

export type Converter = (object: never) => unknown

/** Keelson adds these to every status, so no converter needs to. */
const COMMON_STATUS = ['conditions', 'observedGeneration']

export function bodyOf(object: Fields): Fields {
  return mapFields([object], (field) => (IDENTITY_FIELDS.includes(field) ? undefined : object[field]))
}

/** One version of a kind, and how converters see and make its objects. */
export class Version {
  readonly kind: Kind
  readonly schema: CrdSchema

  constructor(kind: Kind) {
    this.kind = kind
    this.schema = kind.definition ? schemaOf(kind) : ANYTHING
  }

  /** The frozen copy that a converter gets: with defaults, or as it is if the schema has `issues` with it. */
  view(object: Fields): { readonly object: object; readonly issues: readonly FieldIssue[] } {
    const { managedFields: _managed, ...metadata } = (object['metadata'] ?? {}) as Fields
    const text = JSON.stringify({ ...object, metadata })
    try {
      return { object: decode(this.kind, text), issues: [] }
    } catch (error) {
      if (!(error instanceof InvalidObjectError)) throw error
      return { object: decodeUnchecked(this.kind, text), issues: error.issues }
    }
  }

  /**
   * What `converter` makes of an object of `source`, as the API server would keep it. If it throws on an
   * object that fails its schema, the result has no body: such an object must not fail a whole list.
   */
  from(source: Version, object: Fields, converter: Converter): Fields {
    const view = source.view(object)
    let returned: unknown
    try {
      returned = converter(view.object as never)
    } catch (error) {
      if (view.issues.length === 0) throw error
      returned = {}
    }
    if (returned instanceof Promise) returned.catch(() => {})
    if (!isStruct(returned) || returned instanceof Promise)
      throw new UsageError(`The converter to ${this.kind.apiVersion} must return an object, and at once`)
    const made = toExact(returned, view.object)
    const common = mapFields([own(object, 'status') ?? {}], (field) =>
      COMMON_STATUS.includes(field) ? fieldAt(object, ['status', field]) : undefined,
    )
    const status = made['status'] ?? {}
    if (this.kind.definition && isStruct(status) && Object.keys(common).length > 0)
      made['status'] = { ...common, ...status }
    const { labels, annotations } = (made['metadata'] ?? {}) as Fields
    return {
      apiVersion: this.kind.apiVersion,
      kind: this.kind.kind,
      metadata: {
        ...(object['metadata'] as Fields),
        ...(!!labels && { labels }),
        ...(!!annotations && { annotations }),
      },
      ...(asStored(bodyOf(made), this.schema) as Fields),
    }
  }
}
