import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec'
import { UsageError } from '../errors.ts'
import { jsonEqual } from '../json.ts'

/** JSON Schema 2020-12 as a schema library gives it, with notes on what the library left out. */
export interface JsonSchema {
  [keyword: string]: unknown
  /** Something that no CRD can express. */
  'x-keelson-refusal'?: readonly [fault: string, fix: string]
  /** A check that runs as code, for which only a CEL rule can stand in. */
  'x-keelson-refinement'?: string
}

/** The parts of zod's internals that tell what its JSON Schema leaves out. */
interface ZodNode {
  meta?(): JsonSchema | undefined
  readonly _zod: {
    /** The schema that this one is an amended copy of. */
    readonly parent?: ZodNode
    readonly def: {
      readonly type?: string
      readonly innerType?: ZodNode
      readonly check?: string
      readonly checks?: readonly ZodNode[]
      readonly format?: string
      readonly pattern?: RegExp
      readonly protocol?: RegExp
      readonly hostname?: RegExp
      readonly normalize?: boolean
      readonly defaultValue?: unknown
    }
  }
}

const TRANSFORM = [
  'a transform or a pipe',
  'Describe the stored value, and convert it where you use it',
] as const
const REFUSALS: Readonly<Record<string, readonly [string, string]>> = {
  date: ['a Date', 'Use z.iso.datetime()'],
  bigint: ['a bigint', 'Use z.int()'],
  map: ['a Map', 'Use z.record()'],
  set: ['a Set', "Use z.array() with .meta({ 'x-kubernetes-list-type': 'set' })"],
  catch: ['.catch()', 'Use .default()'],
  custom: ['z.custom()', 'Describe the value, or use z.unknown()'],
  pipe: TRANSFORM,
  transform: TRANSFORM,
  success: TRANSFORM,
}
const NOT_JSON = ['symbol', 'undefined', 'void', 'nan', 'function', 'promise', 'file']
const KEYWORD_CHECKS =
  /^(?:describe|meta|(?:greater|less)_than|multiple_of|number_format|(?:min|max)_length|length_equals)$/
const CHECKSUMS = /^(?:credit_?card|iban)$/i
/** The server's `uri` format admits a bare path, which zod does not. */
const ABSOLUTE_URL = '^[A-Za-z][A-Za-z0-9+.-]*:/*[^/?#]'

function noteFormat(def: ZodNode['_zod']['def'], json: JsonSchema): void {
  const { format, pattern } = def
  if (pattern && /[^gu]/.test(pattern.flags)) {
    json['x-keelson-refusal'] = [
      `the flags of ${String(pattern)}`,
      'Spell them out, as in [a-zA-Z] for the flag i',
    ]
  }
  if (format === 'url') {
    json['allOf'] = [...((json['allOf'] as unknown[]) ?? []), { pattern: ABSOLUTE_URL }]
    if (def.protocol || def.hostname) json['x-keelson-refinement'] = "a URL's protocol or hostname"
    if (def.normalize) json['x-keelson-refusal'] = TRANSFORM
  } else if (!pattern || CHECKSUMS.test(format ?? '')) {
    json['x-keelson-refinement'] = `the format "${format}"`
  } else if (format === 'hostname' && json['pattern'] === pattern.source) {
    // zod limits the length with a lookahead, which Go lacks.
    json['pattern'] = pattern.source.replace(String.raw`(?=.{1,253}\.?$)`, '')
    json['maxLength'] = Math.min(253, (json['maxLength'] as number | undefined) ?? 253)
  }
}

/** The CEL rules of every `.meta()` call that led to a schema. zod itself keeps only the last call's. */
function rulesOf(schema: ZodNode | undefined): unknown[] {
  if (!schema) return []
  const { parent, def } = schema._zod
  return [...rulesOf(parent ?? def.innerType), schema.meta?.()?.['x-kubernetes-validations'] ?? []].flat()
}

function noteOmissions({
  zodSchema,
  jsonSchema: json,
}: {
  zodSchema: ZodNode
  jsonSchema: JsonSchema
}): void {
  const { def } = zodSchema._zod
  const { type = '' } = def
  const rules = rulesOf(zodSchema)
  if (rules.length > 0) json['x-kubernetes-validations'] = rules
  if (REFUSALS[type]) json['x-keelson-refusal'] = REFUSALS[type]
  if (NOT_JSON.includes(type)) json['x-keelson-refusal'] = [`z.${type}()`, 'Use a type that JSON has']
  // Each read calls the default's function, if it is one.
  if (!jsonEqual(def.defaultValue, def.defaultValue)) {
    json['x-keelson-refusal'] ??= ['a default that varies', 'Use a constant, or make the field optional']
  }
  for (const check of [def, ...(def.checks ?? []).map((it) => it._zod.def)]) {
    if (check.check === undefined || KEYWORD_CHECKS.test(check.check)) continue
    if (check.check === 'string_format') noteFormat(check, json)
    else if (check.check === 'overwrite') json['x-keelson-refusal'] = TRANSFORM
    else json['x-keelson-refinement'] = 'a refinement'
  }
}

/** The JSON Schema of what `schema` accepts. */
export function jsonSchemaOf(schema: StandardSchemaV1, path: string): JsonSchema {
  const { jsonSchema, vendor } = schema['~standard'] as Partial<StandardJSONSchemaV1.Props>
  if (!jsonSchema) {
    throw new UsageError(
      `${path}: a CRD needs a schema that implements Standard JSON Schema, as those of "zod" do ("zod/mini" does not)`,
    )
  }
  try {
    return jsonSchema.input({
      target: 'draft-2020-12',
      libraryOptions: vendor === 'zod' ? { unrepresentable: 'any', override: noteOmissions } : undefined,
    })
  } catch (cause) {
    throw new UsageError(`${path} has no JSON Schema: ${(cause as Error).message}`, { cause })
  }
}
