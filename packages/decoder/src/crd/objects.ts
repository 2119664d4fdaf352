import { isRecord } from '../object.ts'
import type { JsonSchema } from './json-schema.ts'
import type { CrdSchema, ValidationRule } from './manifest.ts'
import { inexpressible } from './refusal.ts'

/** Marks an object that refuses unknown fields. The server drops those, so it matters only in a union. */
export const STRICT = Symbol('strict')

export function mapFields<T>(
  fields: Readonly<Record<string, T>> | undefined,
  map: (value: T, name: string) => CrdSchema,
): Record<string, CrdSchema> {
  return Object.fromEntries(Object.entries(fields ?? {}).map(([name, value]) => [name, map(value, name)]))
}

/** Whether a schema admits any JSON. */
function isFreeForm(schema: CrdSchema): boolean {
  const limits = [
    schema.type,
    schema.enum,
    schema.allOf,
    schema.anyOf,
    schema.oneOf,
    schema['x-kubernetes-validations'],
  ]
  return !schema['x-kubernetes-int-or-string'] && limits.every((it) => it === undefined)
}

/** A record's limits on its keys, which a CRD can state only in CEL. */
function keyRules(key: CrdSchema, path: string): ValidationRule[] {
  if (key.anyOf || key.oneOf || key['x-kubernetes-validations'] || (key.format && !key.pattern)) {
    throw inexpressible(path, 'these keys', 'Use an enum, or a string with a pattern or a length')
  }
  const rules: (readonly [string, string])[] = [key, ...(key.allOf ?? [])].flatMap(({ pattern }) =>
    pattern === undefined ? [] : [[`key.matches(${JSON.stringify(pattern)})`, `match ${pattern}`] as const],
  )
  const { minLength, maxLength } = key
  if (minLength) rules.push([`size(key) >= ${minLength}`, `have at least ${minLength} characters`])
  if (maxLength !== undefined)
    rules.push([`size(key) <= ${maxLength}`, `have at most ${maxLength} characters`])
  return rules.map(([test, demand]) => ({ rule: `self.all(key, ${test})`, message: `keys must ${demand}` }))
}

/** The keywords of an object or a record. `below` converts a schema that is one step further in. */
export function objectRules(
  json: JsonSchema,
  path: string,
  below: (inner: unknown, step: string) => CrdSchema,
): CrdSchema {
  const { required, minProperties, maxProperties, additionalProperties: others } = json as CrdSchema
  const common = { type: 'object', required, minProperties, maxProperties } as const
  const properties = mapFields((json as CrdSchema).properties, (it, name) => below(it, `.${name}`))
  const hasFields = Object.keys(properties).length > 0
  const fields = { ...common, properties: hasFields ? properties : undefined }
  if (!others) return { ...fields, ...(others === false && { [STRICT]: true }) }

  const value = below(others, '[*]')
  const key = below(json['propertyNames'] ?? { type: 'string' }, ' (its keys)')
  if (key.enum)
    return { ...common, properties: Object.fromEntries(key.enum.map((it) => [String(it), value])) }
  const rules = keyRules(key, path)
  if (isFreeForm(value)) {
    if (rules.length === 0) return { ...fields, 'x-kubernetes-preserve-unknown-fields': true }
    throw inexpressible(
      path,
      'limits on the keys of unknown values',
      'Give the values a type, or use z.string() keys',
    )
  }
  if (hasFields) {
    throw inexpressible(
      path,
      'named fields beside a catchall',
      'Move the other fields into a z.record() of their own',
    )
  }
  return {
    ...common,
    additionalProperties: value,
    ...(rules.length > 0 && { 'x-kubernetes-validations': rules }),
  }
}

/** A default with the defaults within it filled in, since the server checks it against CEL rules as it stands. */
export function withDefaults(value: unknown, schema: CrdSchema): unknown {
  if (Array.isArray(value)) return value.map((item) => withDefaults(item, schema.items ?? {}))
  if (!isRecord(value)) return value
  const filled = Object.entries(schema.properties ?? {}).map(([name, field]) => [
    name,
    Object.hasOwn(value, name) ? withDefaults(value[name], field) : field.default,
  ])
  return { ...value, ...Object.fromEntries(filled) }
}
