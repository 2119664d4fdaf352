import * as fc from 'fast-check'
import { type CrdSchema, isRecord } from 'keelson/decoder'

type Values = fc.Arbitrary<unknown>

/** Lists and maps stay short, since each further item only repeats what the first few show. */
const EXTRA_ITEMS = 3
const WORD = /^[a-z][a-z0-9]{0,7}$/

const instants = (): fc.Arbitrary<string> =>
  fc
    .integer({ min: 0, max: 4e9 })
    .map((seconds) => new Date(seconds * 1000).toISOString().replace('.000', ''))

const FORMATS: Readonly<Record<string, () => fc.Arbitrary<string>>> = {
  'date-time': instants,
  date: () => instants().map((it) => it.slice(0, 10)),
  uuid: () => fc.uuid({ version: 4 }),
  ipv4: () => fc.ipV4(),
  ipv6: () => fc.ipV6(),
  hostname: () => fc.domain(),
  email: () => fc.stringMatching(WORD).map((it) => `${it}@example.com`),
  uri: () => fc.webUrl(),
  byte: () => fc.base64String(),
  duration: () => fc.nat(3600).map((it) => `${it}s`),
}

function strings({ format = '', pattern, minLength = 0, maxLength }: CrdSchema): Values {
  if (Object.hasOwn(FORMATS, format)) return FORMATS[format]!()
  if (pattern === undefined)
    return fc.string({ minLength, maxLength: Math.min(maxLength ?? Infinity, minLength + 10) })
  // A CRD holds Go's spelling of a code point.
  return fc.stringMatching(
    new RegExp(pattern.replaceAll(/(?<!\\)((?:\\\\)*)\\x\{/g, '$1\\u{'), pattern.includes('\\x{') ? 'u' : ''),
  )
}

function numbers({ type, minimum, maximum, multipleOf }: CrdSchema): Values {
  const step = multipleOf ?? (type === 'integer' ? 1 : undefined)
  const [min, max] = [minimum ?? Math.min(-1e9, maximum ?? 0), maximum ?? Math.max(1e9, minimum ?? 0)]
  if (!step) return fc.double({ min, max, noNaN: true }).map((it) => it + 0)
  const safe = (bound: number): number =>
    Math.max(-Number.MAX_SAFE_INTEGER, Math.min(bound, Number.MAX_SAFE_INTEGER))
  return fc
    .integer({ min: safe(Math.ceil(min / step)), max: safe(Math.floor(max / step)) })
    .map((it) => it * step + 0)
}

function lists(schema: CrdSchema): Values {
  const { items = {}, minItems: minLength = 0, maxItems = Infinity } = schema
  const lengths = { minLength, maxLength: Math.min(maxItems, minLength + EXTRA_ITEMS) }
  const keys = schema['x-kubernetes-list-map-keys']
  if (!keys && schema['x-kubernetes-list-type'] !== 'set') return fc.array(valuesOf(items), lengths)
  const selector = (item: unknown): string =>
    JSON.stringify(keys && isRecord(item) ? keys.map((key) => item[key]) : item)
  return fc.uniqueArray(valuesOf(items), { ...lengths, selector })
}

function objects({
  properties,
  additionalProperties,
  required = [],
  minProperties = 0,
  maxProperties = Infinity,
  ...rest
}: CrdSchema): Values {
  if (!properties && (additionalProperties || rest['x-kubernetes-preserve-unknown-fields'])) {
    const values = valuesOf(isRecord(additionalProperties) ? additionalProperties : {})
    const maxKeys = Math.min(maxProperties, minProperties + EXTRA_ITEMS)
    return fc.dictionary(fc.stringMatching(WORD), values, {
      minKeys: minProperties,
      maxKeys,
      noNullPrototype: true,
    })
  }
  const fields = Object.entries(properties ?? {})
  // The server fills in a default, so no converter sees such a field absent.
  const requiredKeys = fields
    .filter(([name, it]) => required.includes(name) || it.default !== undefined)
    .map(([name]) => name)
  return fc.record(Object.fromEntries(fields.map(([name, it]) => [name, valuesOf(it)])), {
    requiredKeys,
    noNullPrototype: true,
  })
}

/** The whole schema of a value that is in one branch of a union. It has no field that only another requires. */
function inBranch(shape: CrdSchema, branch: CrdSchema, siblings: readonly CrdSchema[] = []): CrdSchema {
  const required = [...(shape.required ?? []), ...(branch.required ?? [])]
  const isForeign = (name: string): boolean =>
    !required.includes(name) &&
    !branch.properties?.[name] &&
    (siblings.some((it) => it.required?.includes(name)) ||
      !!branch.allOf?.some((it) => it.not?.required?.includes(name)))
  const fields = Object.entries(shape.properties ?? {}).filter(([name]) => !isForeign(name))
  return {
    ...shape,
    ...branch,
    required,
    properties:
      shape.properties &&
      Object.fromEntries(fields.map(([name, it]) => [name, inBranch(it, branch.properties?.[name] ?? {})])),
    items: shape.items && inBranch(shape.items, branch.items ?? {}),
  }
}

/** Values that mostly fit a CRD's schema, and shrink towards the smallest. The caller drops those that do not. */
export function valuesOf(schema: CrdSchema): Values {
  const { oneOf, anyOf, nullable, ...shape } = schema
  if (nullable) return fc.option(valuesOf({ ...schema, nullable: false }))
  const branches = oneOf ?? anyOf
  if (branches) return fc.oneof(...branches.map((branch) => valuesOf(inBranch(shape, branch, branches))))
  if (schema.enum) return fc.constantFrom(...schema.enum)
  if (schema.type === 'object') return objects(schema)
  if (schema.type === 'array') return lists(schema)
  if (schema.type === 'string') return strings(schema)
  if (schema.type === 'boolean') return fc.boolean()
  if (schema.type) return numbers(schema)
  const scalars = [numbers({ ...schema, type: 'integer' }), strings(schema)]
  if (schema['x-kubernetes-int-or-string']) return fc.oneof(...scalars)
  const nested = [
    lists({ items: schema.items ?? { type: 'string' } }),
    objects({ additionalProperties: { type: 'string' }, ...schema }),
  ]
  return fc.oneof(...scalars, fc.boolean(), ...nested)
}
