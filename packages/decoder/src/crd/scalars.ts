import type { JsonSchema } from './json-schema.ts'
import type { CrdSchema } from './manifest.ts'
import { goPattern } from './pattern.ts'
import { inexpressible } from './refusal.ts'

/** Formats that the server checks. Beside a pattern, only those that mean the same to it are kept. */
const SHARED_FORMATS = /^(?:date|date-time|uuid|ipv4|ipv6|email|uri)$/
const SERVER_FORMATS =
  /^(?:byte|duration|hostname|cidr|mac|password|uuid[345]|isbn(?:10|13)?|k8s-(?:short|long)-name|(?:hex|rgb)color)$/

/** The keywords of a string. */
export function stringRules(json: JsonSchema, path: string): CrdSchema {
  const { format = '', pattern, minLength, maxLength } = json as CrdSchema
  const known = SHARED_FORMATS.test(format) || (pattern === undefined && SERVER_FORMATS.test(format))
  return {
    // The server takes any array for a string that has a format. No array fits these bounds.
    ...(known && { format, minItems: 1, maxItems: 0 }),
    pattern: pattern === undefined ? undefined : goPattern(pattern, path),
    minLength,
    maxLength,
  }
}

interface Bound {
  readonly value: number
  readonly exclusive: boolean
}

/** The tighter of two bounds. `sign` is 1 for a lower bound, -1 for an upper. */
function boundOf(inclusive: unknown, exclusive: unknown, sign: number): Bound | undefined {
  if (
    typeof exclusive === 'number' &&
    !(typeof inclusive === 'number' && sign * (inclusive - exclusive) > 0)
  ) {
    return { value: exclusive, exclusive: true }
  }
  return typeof inclusive === 'number' ? { value: inclusive, exclusive: false } : undefined
}

function integerRules(lower: Bound | undefined, upper: Bound | undefined): CrdSchema {
  const minimum = lower && (lower.exclusive ? Math.floor(lower.value) + 1 : Math.ceil(lower.value))
  const maximum = upper && (upper.exclusive ? Math.ceil(upper.value) - 1 : Math.floor(upper.value))
  const narrow = (minimum ?? -Infinity) >= -(2 ** 31) && (maximum ?? Infinity) < 2 ** 31
  return { format: narrow ? 'int32' : 'int64', minimum, maximum }
}

/** About the largest magnitude of a value that the server reads as an int64. */
const INT64 = 9e18

// Where a value is whole, the server first cuts the schema's own numbers down to an int64. What follows
// states each in a way that holds all the same.

function numberBound(bound: Bound | undefined, sign: number): CrdSchema {
  // The bounds of z.float64() say nothing.
  if (!bound || Math.abs(bound.value) >= Number.MAX_VALUE) return {}
  const { value, exclusive } = bound
  const state = (limit: number, open: boolean): CrdSchema =>
    sign > 0
      ? { minimum: limit, exclusiveMinimum: open || undefined }
      : { maximum: limit, exclusiveMaximum: open || undefined }
  if (sign * value < -INT64)
    return { allOf: [{ anyOf: [state(-sign * INT64, false), state(value, exclusive)] }] }
  const cutWidens = sign * value > 0
  if (Number.isInteger(value) || cutWidens === exclusive) return state(value, exclusive)
  return {
    ...state(value, false),
    allOf: [cutWidens ? state(Math.trunc(value), true) : { not: { enum: [value] } }],
  }
}

function multipleRules(multipleOf: number | undefined, path: string): CrdSchema {
  if (multipleOf === undefined || Number.isInteger(multipleOf)) return { multipleOf }
  if (Math.abs(Math.round(1 / multipleOf) * multipleOf - 1) < 1e-12)
    return { allOf: [{ anyOf: [{ multipleOf: 1 }, { multipleOf }] }] }
  throw inexpressible(path, `multiples of ${multipleOf}`, 'Count in a smaller unit, with z.int()')
}

/** The keywords of an integer or a number. */
export function numberRules(json: JsonSchema, path: string): CrdSchema {
  const lower = boundOf(json['minimum'], json['exclusiveMinimum'], 1)
  const upper = boundOf(json['maximum'], json['exclusiveMaximum'], -1)
  const bounds =
    json['type'] === 'integer'
      ? [integerRules(lower, upper)]
      : [numberBound(lower, 1), numberBound(upper, -1)]
  return allOf([...bounds, multipleRules((json as CrdSchema).multipleOf, path)])
}

/** What an enum of whole and other numbers needs besides, as the server takes 1.5 for its 1. */
export function exactNumbers(values: readonly unknown[] = []): CrdSchema {
  const fractions = values.filter((it) => !Number.isInteger(it))
  const mixed = fractions.length > 0 && fractions.length < values.length
  return mixed ? { allOf: [{ anyOf: [{ multipleOf: 1 }, { enum: fractions }] }] } : {}
}

/** Joins schemas that have no keyword but `allOf` in common. */
export function allOf(parts: readonly CrdSchema[]): CrdSchema {
  const all = parts.flatMap((it) => it.allOf ?? [])
  return Object.assign({}, ...parts, { allOf: all.length > 0 ? all : undefined }) as CrdSchema
}

/** The type that all of an enum's values have, if they have one. */
export function typeOfValues(values: readonly unknown[]): CrdSchema['type'] {
  if (values.every(Number.isInteger)) return 'integer'
  return (['string', 'number', 'boolean'] as const).find((type) => values.every((it) => typeof it === type))
}
