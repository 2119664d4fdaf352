import { type CrdSchema, type FieldIssue, jsonEqual } from 'keelson/decoder'
import { canonical, type Fields, isStruct, mapFields, own } from './exact.ts'

/** The schema of a kind that has none, and of a part that may hold anything. */
export const ANYTHING: CrdSchema = { 'x-kubernetes-preserve-unknown-fields': true }

export function fieldSchema(schema: CrdSchema | undefined, field: string): CrdSchema | undefined {
  const others = schema?.additionalProperties
  return (
    (own(schema?.properties, field) as CrdSchema | undefined) ??
    (others === true ? ANYTHING : others || undefined)
  )
}

/** `value` as the API server keeps it: without fields that `schema` lacks, and with its defaults. */
export function asStored(value: unknown, schema: CrdSchema): unknown {
  if (Array.isArray(value)) return value.map((item) => asStored(item, schema.items ?? ANYTHING))
  if (!isStruct(value)) return value
  return mapFields([value, schema.properties ?? {}], (field) => {
    const [inner, given] = [fieldSchema(schema, field), own(value, field)]
    if (!inner) return schema['x-kubernetes-preserve-unknown-fields'] ? given : undefined
    const absent = given === undefined || (given === null && !inner.nullable)
    return asStored(absent ? inner.default : given, inner)
  })
}

/** Which branch of a union an object is, by its required and its enumerated fields. -1: none, or no union. */
export function branchOf(value: Fields, schema: CrdSchema | undefined): number {
  return (schema?.oneOf ?? schema?.anyOf ?? []).findIndex(
    ({ required = [], properties = {} }) =>
      required.every((field) => Object.hasOwn(value, field)) &&
      Object.entries(properties).every(
        ([field, { enum: values }]) =>
          !Object.hasOwn(value, field) || (values?.some((it) => jsonEqual(it, value[field])) ?? true),
      ),
  )
}

/** The lists in `value` that repeat an item or a key against their `x-kubernetes-list-type`. */
export function repeatsIn(value: unknown, schema: CrdSchema | undefined, path = ''): FieldIssue[] {
  if (!schema) return []
  if (isStruct(value))
    return Object.keys(value).flatMap((it) =>
      repeatsIn(value[it], fieldSchema(schema, it), path ? `${path}.${it}` : it),
    )
  if (!Array.isArray(value)) return []
  const inner = value.flatMap((item, at) => repeatsIn(item, schema.items, `${path}[${at}]`))
  const keys = schema['x-kubernetes-list-map-keys']
  if (!keys && schema['x-kubernetes-list-type'] !== 'set') return inner
  const distinct = new Set(
    value.map((item) => canonical(keys?.map((key) => own(item as object, key)) ?? item)),
  )
  return distinct.size === value.length
    ? inner
    : [{ path, message: `two items have the same ${keys?.join(' and ') ?? 'value'}` }, ...inner]
}
