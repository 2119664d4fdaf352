import { jsonEqual } from '../json.ts'
import type { CrdSchema, ValidationRule } from './manifest.ts'
import { mapFields, STRICT } from './objects.ts'
import { inexpressible } from './refusal.ts'

// A structural schema states every field and type outside `anyOf` and `oneOf`, whose branches may only
// constrain values. So a union becomes one shape that all its branches fit, plus each one's constraints.

const CONSTRAINTS: readonly (keyof CrdSchema)[] = [
  'enum',
  'format',
  'pattern',
  'minLength',
  'maxLength',
  'minimum',
  'maximum',
  'exclusiveMinimum',
  'exclusiveMaximum',
  'multipleOf',
  'minItems',
  'maxItems',
  'required',
  'minProperties',
  'maxProperties',
  'allOf',
  'anyOf',
  'oneOf',
]
/** What a branch may not state, and so must be the same in all that have one type. */
const SHARED: readonly (keyof CrdSchema)[] = [
  'additionalProperties',
  'x-kubernetes-validations',
  'x-kubernetes-embedded-resource',
  'x-kubernetes-list-type',
  'x-kubernetes-list-map-keys',
  'x-kubernetes-map-type',
]
/** A branch may not state a type either. Impossible bounds pass only values of other types. */
const ONLY = {
  string: { not: { minLength: 1, maxLength: 0 } },
  number: { not: { minimum: 1, maximum: 0 } },
  integer: { not: { minimum: 1, maximum: 0 }, multipleOf: 1 },
  array: { not: { minItems: 1, maxItems: 0 } },
  object: { not: { minProperties: 1, maxProperties: 0 } },
  boolean: { enum: [true, false] },
} satisfies Record<string, CrdSchema>

const pick = (schema: CrdSchema, keywords: readonly (keyof CrdSchema)[]): CrdSchema =>
  Object.fromEntries(keywords.filter((it) => schema[it] !== undefined).map((it) => [it, schema[it]]))
const typesOf = (it: CrdSchema): CrdSchema['type'][] =>
  it['x-kubernetes-int-or-string'] ? ['integer', 'string'] : [it.type]
const fieldOf = ({ properties = {} }: CrdSchema, name: string): CrdSchema | undefined =>
  Object.hasOwn(properties, name) ? properties[name] : undefined

function typeFor(forms: readonly CrdSchema[]): CrdSchema {
  const types = [...new Set(forms.flatMap(typesOf))]
  const within = (...allowed: unknown[]): boolean => types.every((it) => allowed.includes(it))
  if (types.length === 1 && types[0]) return { type: types[0] }
  if (within('integer', 'number')) return { type: 'number' }
  return within('integer', 'string')
    ? { 'x-kubernetes-int-or-string': true }
    : { 'x-kubernetes-preserve-unknown-fields': true }
}

/** The one schema that every form of a value fits. */
function widen(forms: readonly CrdSchema[], path: string): CrdSchema {
  const first = forms[0]!
  const agreed = (keyword: keyof CrdSchema): boolean =>
    forms.every((it) => jsonEqual(it[keyword], first[keyword]))
  if (forms.every((it) => jsonEqual(it, first))) return first
  const differing = [...SHARED, 'nullable' as const].find((keyword) => !agreed(keyword))
  if (differing) {
    const what = differing === 'additionalProperties' ? 'the values of a record' : `"${differing}"`
    throw inexpressible(
      path,
      `a union whose branches differ in ${what} here`,
      'Make them agree, or give each its own field',
    )
  }
  const objects = forms.filter((it) => it.type === 'object' || it.properties)
  const names = [...new Set(objects.flatMap((it) => Object.keys(it.properties ?? {})))]
  const properties = names.map((name) => {
    const fields = objects.flatMap((it) => fieldOf(it, name) ?? [])
    const field = widen(fields, `${path}.${name}`)
    // The server would fill one branch's default into the objects of the others too.
    return [name, fields.length < objects.length ? { ...field, default: undefined } : field] as const
  })
  const items = forms.flatMap((it) => it.items ?? [])
  const type = typeFor(forms)
  return {
    ...type,
    ...pick(first, [...SHARED, 'nullable', ...(['description', 'default'] as const).filter(agreed)]),
    ...(forms.every((it) => it.enum) && { enum: [...new Set(forms.flatMap((it) => it.enum))] }),
    ...(forms.some((it) => it['x-kubernetes-preserve-unknown-fields']) && {
      'x-kubernetes-preserve-unknown-fields': true,
    }),
    ...(names.length > 0 && { properties: Object.fromEntries(properties) }),
    ...(items.length > 0 && { items: widen(items, `${path}[*]`) }),
  }
}

/** What `form` demands beyond `shape`. */
function narrow(form: CrdSchema, shape: CrdSchema, path: string): CrdSchema {
  if (jsonEqual({ ...form, default: undefined }, { ...shape, default: undefined })) return {}
  if (STRICT in form && shape['x-kubernetes-preserve-unknown-fields']) {
    throw inexpressible(
      path,
      'a strict object in a union with loose objects or other types',
      'Use z.object()',
    )
  }
  const types = typesOf(form).flatMap((it) => (it ? [ONLY[it]] : []))
  // An enum needs it too: the server converts a value to compare it, so 1.5 is 1, and 97 is 'a'.
  const needsType = types.length > 0 && !jsonEqual(typesOf(form), typesOf(shape))
  const foreign = Object.keys(shape.properties ?? {}).filter((it) => !fieldOf(form, it))
  const extra = [
    ...(needsType ? [types.length === 1 ? types[0]! : { anyOf: types }] : []),
    ...(STRICT in form ? foreign.map((it) => ({ not: { required: [it] } })) : []),
  ]
  const fields = Object.entries(
    mapFields(form.properties, (it, name) => narrow(it, fieldOf(shape, name)!, `${path}.${name}`)),
  )
  const constrained = fields.filter(([, it]) => !jsonEqual(it, {}))
  return {
    ...pick(form, CONSTRAINTS),
    ...(form.type !== 'string' && { format: undefined }),
    ...(constrained.length > 0 && { properties: Object.fromEntries(constrained) }),
    ...(form.items && { items: narrow(form.items, shape.items!, `${path}[*]`) }),
    ...(extra.length > 0 && { allOf: [...(form.allOf ?? []), ...extra] }),
  }
}

/** The CEL rules of each branch, made to hold only where a discriminator selects that branch. */
function guardedRules(branches: readonly CrdSchema[], path: string): ValidationRule[] {
  if (!branches.some((it) => it['x-kubernetes-validations'])) return []
  const discriminator = branches[0]!.required?.find((name) => {
    const tags = branches.flatMap(
      (it) => (it.required?.includes(name) && fieldOf(it, name)?.enum) || [undefined],
    )
    return (
      /^[a-zA-Z][a-zA-Z0-9]*$/.test(name) && !tags.includes(undefined) && new Set(tags).size === tags.length
    )
  })
  if (!discriminator) {
    throw inexpressible(
      path,
      'a CEL rule on one branch of this union',
      'Move the rule to the union, or use z.discriminatedUnion()',
    )
  }
  return branches.flatMap((branch) => {
    const selected = `self.${discriminator} in ${JSON.stringify(fieldOf(branch, discriminator)!.enum)}`
    return (branch['x-kubernetes-validations'] ?? []).map((it) => ({
      ...it,
      rule: `!(${selected}) || (${it.rule})`,
    }))
  })
}

/** Whether a form's keywords say nothing of other types' values, and so can stand beside another form's. */
function keepsToItsType({ type, format, enum: values, allOf, anyOf, oneOf }: CrdSchema): boolean {
  return (type === 'integer' || (type === 'string' && !format)) && !(values ?? allOf ?? anyOf ?? oneOf)
}

/** The structural schema of a union. `oneOf` demands that exactly one branch fits. */
export function unionOf(branches: readonly CrdSchema[], keyword: 'anyOf' | 'oneOf', path: string): CrdSchema {
  const rules = guardedRules(branches, path)
  const forms = branches.map((it) => ({ ...it, nullable: undefined, 'x-kubernetes-validations': undefined }))
  const widened = widen(forms, path)
  const shape = {
    ...widened,
    ...(branches.some((it) => STRICT in it) && { [STRICT]: true }),
    ...(branches.some((it) => it.nullable) && { nullable: true }),
    ...(rules.length > 0 && { 'x-kubernetes-validations': rules }),
  }
  if (keyword === 'anyOf' && shape.enum && shape.type && shape.type !== 'number') return shape
  if (shape['x-kubernetes-int-or-string'] && forms.length === 2 && forms.every(keepsToItsType)) {
    return { ...shape, ...pick(forms[0]!, CONSTRAINTS), ...pick(forms[1]!, CONSTRAINTS), format: undefined }
  }
  return { ...shape, [keyword]: forms.map((it) => narrow(it, widened, path)) }
}
