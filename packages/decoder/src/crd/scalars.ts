import type { JsonSchema } from './json-schema.ts'
import type { CrdSchema } from './manifest.ts'
import { goPattern } from './pattern.ts'

/** Formats that the server checks. Beside a pattern, only those that mean the same to it are kept. */
const SHARED_FORMATS = /^(?:date|date-time|uuid|ipv4|ipv6|email|uri)$/
const SERVER_FORMATS =
  /^(?:byte|duration|hostname|cidr|mac|password|uuid[345]|isbn(?:10|13)?|k8s-(?:short|long)-name|(?:hex|rgb)color)$/

/** The keywords of a string. */
export function stringRules(json: JsonSchema, path: string): CrdSchema {
  const { format = '', pattern, minLength, maxLength } = json as CrdSchema
  const known = SHARED_FORMATS.test(format) || (pattern === undefined && SERVER_FORMATS.test(format))
  return {
    format: known ? format : undefined,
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

/** The keywords of an integer or a number. */
export function numberRules(json: JsonSchema): CrdSchema {
  const lower = boundOf(json['minimum'], json['exclusiveMinimum'], 1)
  const upper = boundOf(json['maximum'], json['exclusiveMaximum'], -1)
  const { multipleOf } = json as CrdSchema
  if (json['type'] === 'integer') return { ...integerRules(lower, upper), multipleOf }
  // The bounds of z.float64() say nothing, and overflow when the server compares them with an integer.
  const [minimum, maximum] = [lower, upper].map((it) =>
    Math.abs(it?.value ?? 0) < Number.MAX_VALUE ? it?.value : undefined,
  )
  return {
    minimum,
    exclusiveMinimum: lower?.exclusive || undefined,
    maximum,
    exclusiveMaximum: upper?.exclusive || undefined,
    multipleOf,
  }
}

/** The type that all of an enum's values have, if they have one. */
export function typeOfValues(values: readonly unknown[]): CrdSchema['type'] {
  if (values.every(Number.isInteger)) return 'integer'
  return (['string', 'number', 'boolean'] as const).find((type) => values.every((it) => typeof it === type))
}
