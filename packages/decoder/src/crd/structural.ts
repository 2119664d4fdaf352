import { UsageError } from '../errors.ts'
import { fieldAt, isRecord } from '../object.ts'
import type { JsonSchema } from './json-schema.ts'
import type { CrdSchema } from './manifest.ts'
import { objectRules, withDefaults } from './objects.ts'
import { inexpressible } from './refusal.ts'
import { allOf, exactNumbers, numberRules, stringRules, typeOfValues } from './scalars.ts'
import { unionOf } from './union.ts'

const EXTENSIONS = [
  'x-kubernetes-embedded-resource',
  'x-kubernetes-int-or-string',
  'x-kubernetes-list-map-keys',
  'x-kubernetes-list-type',
  'x-kubernetes-map-type',
  'x-kubernetes-preserve-unknown-fields',
]
const UNSUPPORTED: Readonly<Record<string, readonly [fault: string, fix: string]>> = {
  prefixItems: ['a tuple', 'Use an object, or z.array() with .length()'],
  patternProperties: ['values typed by the pattern of their key', 'Use z.record()'],
  uniqueItems: ['uniqueItems', "Use 'x-kubernetes-list-type': 'set'"],
}
const CEL_ONLY = ['not', 'if', 'contains', 'dependentRequired', 'dependentSchemas', 'unevaluatedProperties']

/** Where a conversion is: its path, and the references that it is inside. */
interface Place {
  readonly path: string
  readonly root: JsonSchema
  readonly references: readonly string[]
}

/** The structural schema that accepts what `json` does. Throws `UsageError` where there is none. */
export function structural(json: JsonSchema, path: string): CrdSchema {
  return convert(json, { path, root: json, references: [] })
}

/** `outer` laid over `inner`, keeping the CEL rules of both. */
function layer(inner: JsonSchema, outer: JsonSchema): JsonSchema {
  const rules = [inner, outer].flatMap((it) => it['x-kubernetes-validations'] ?? [])
  return { ...inner, ...outer, 'x-kubernetes-validations': rules }
}

function convert(json: JsonSchema, place: Place): CrdSchema {
  const { path, root, references } = place
  if (json['x-keelson-refusal']) throw inexpressible(path, ...json['x-keelson-refusal'])
  const { $ref, ...beside } = json
  if (typeof $ref === 'string') {
    if (references.includes($ref)) {
      throw inexpressible(path, 'a recursive schema', 'Nest it to a fixed depth, or use z.unknown() here')
    }
    const steps = $ref.split('/').map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'))
    const target = fieldAt(root, steps.slice(1))
    if (!isRecord(target)) throw inexpressible(path, `the reference ${$ref}`, 'Put its schema in its place')
    return convert(layer(target, beside), { ...place, references: [...references, $ref] })
  }
  const { branches, rest } = alternativesOf(json)
  if (!branches) return annotate(single(json, place), json, path)
  const values = branches.filter((it) => it['type'] !== 'null')
  if (values.length === 0) throw inexpressible(path, 'a field with no value but null', 'Remove it')
  const nullable = values.length < branches.length ? { nullable: true } : {}
  if (values.length === 1) return convert(layer(values[0]!, { ...rest, ...nullable }), place)
  const converted = values.map((it) => convert(it, place))
  return annotate(unionOf(converted, json['oneOf'] ? 'oneOf' : 'anyOf', path), { ...rest, ...nullable }, path)
}

/** The branches of a union, in whichever way it is spelt. */
function alternativesOf(json: JsonSchema): { branches?: JsonSchema[]; rest: JsonSchema } {
  const { anyOf, oneOf, type, enum: values, ...rest } = json
  if (anyOf ?? oneOf) return { branches: (anyOf ?? oneOf) as JsonSchema[], rest }
  if (type === 'null') return { branches: [json], rest }
  if (Array.isArray(values) && !typeOfValues(values)) {
    const groups = Object.values(Object.groupBy(values, (it) => (it === null ? 'null' : typeof it)))
    if (groups.flat().some((it) => it !== null && typeof it === 'object')) return { rest }
    return { branches: groups.map((it) => (it[0] === null ? { type: 'null' } : { enum: it })), rest }
  }
  if (Array.isArray(type)) return { branches: type.map((it: unknown) => ({ ...rest, type: it })), rest }
  return { rest }
}

function single(json: JsonSchema, place: Place): CrdSchema {
  const { path } = place
  const values = 'const' in json ? [json['const']] : (json['enum'] as unknown[] | undefined)
  const type = values ? typeOfValues(values) : (json['type'] as CrdSchema['type'])
  const below = (inner: unknown, step: string): CrdSchema =>
    convert(isRecord(inner) ? inner : {}, { ...place, path: path + step })
  const parts = (json['allOf'] as JsonSchema[] | undefined)?.map((part) => {
    if (type === 'string') return stringRules(part, path)
    if (type === 'number' || type === 'integer') return numberRules({ ...part, type: 'number' }, path)
    throw inexpressible(path, 'this intersection', 'Make it one object, with .extend()')
  })
  const common = { type, enum: values, allOf: parts }
  switch (type) {
    case 'string':
      return { ...common, ...stringRules(json, path) }
    case 'integer':
    case 'number':
      return allOf([common, numberRules(json, path), exactNumbers(values)])
    case 'array': {
      const { minItems, maxItems } = json as CrdSchema
      const items = below(json['items'], '[*]')
      if (!items.type && !items.enum && !items.nullable && !items['x-kubernetes-int-or-string']) {
        throw inexpressible(
          path,
          'a list of mixed types with no null in it',
          'Make its items .nullable(), or of one type',
        )
      }
      return { type, items, minItems, maxItems }
    }
    case 'object':
      return objectRules(json, path, below)
    case 'boolean':
      return common
    case undefined:
      if (json['x-kubernetes-int-or-string']) return common
      if (json['x-kubernetes-embedded-resource'])
        return { type: 'object', 'x-kubernetes-preserve-unknown-fields': true }
      return { ...common, nullable: true, 'x-kubernetes-preserve-unknown-fields': true }
  }
}

function checkKeywords(json: JsonSchema, path: string): void {
  for (const keyword of Object.keys(json)) {
    if (Object.hasOwn(UNSUPPORTED, keyword)) throw inexpressible(path, ...UNSUPPORTED[keyword]!)
    if (CEL_ONLY.includes(keyword)) {
      throw inexpressible(
        path,
        `z.never() or the keyword "${keyword}"`,
        'Remove the field, or use a CEL rule',
      )
    }
    if (/^x-kubernetes-(?!validations$)/.test(keyword) && !EXTENSIONS.includes(keyword)) {
      throw new UsageError(
        `${path}: a CRD has no "${keyword}". It has x-kubernetes-validations, ${EXTENSIONS.join(', ')}.`,
      )
    }
  }
}

/** Adds what may stand on any schema: its description, default, extensions and CEL rules. */
function annotate(schema: CrdSchema, json: JsonSchema, path: string): CrdSchema {
  checkKeywords(json, path)
  const stated = [json['x-kubernetes-validations'] ?? []].flat()
  const example = "{ 'x-kubernetes-validations': [{ rule: '…', message: '…' }] }"
  if (stated.some((it) => typeof fieldAt(it, 'rule') !== 'string')) {
    throw new UsageError(`${path}: CEL rules must be like ${example}`)
  }
  if (json['x-keelson-refinement'] && stated.length === 0) {
    throw inexpressible(
      path,
      json['x-keelson-refinement'],
      `State the same check in CEL beside it: .meta(${example})`,
    )
  }
  const rules = [...(schema['x-kubernetes-validations'] ?? []), ...stated]
  const copied = ['title', 'description', 'example', 'nullable', ...EXTENSIONS].filter((it) => it in json)
  const result: CrdSchema = {
    ...schema,
    ...Object.fromEntries(copied.map((keyword) => [keyword, json[keyword]])),
    ...('default' in json && { default: withDefaults(json['default'], schema) }),
    ...(rules.length > 0 && {
      'x-kubernetes-validations': [...new Map(rules.map((it) => [JSON.stringify(it), it])).values()] as [],
    }),
  }
  // The server holds `null` against an enum even where it is allowed, but not against an `allOf`.
  if (!result.nullable || !result.enum) return result
  return { ...result, enum: undefined, allOf: [...(result.allOf ?? []), { enum: result.enum }] }
}
