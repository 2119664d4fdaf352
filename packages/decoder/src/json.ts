import { UsageError, WireError } from './errors.ts'
import { isRecord, setField } from './object.ts'

/** The parts of the JSON source-text proposal that Node has and TypeScript does not declare. */
const { rawJSON, isRawJSON } = JSON as unknown as {
  rawJSON: (text: string) => object
  isRawJSON: (value: unknown) => boolean
}

/** On an object or array that holds integers past 2^53: their digits, by field. */
const DIGITS = Symbol('digits')
type Holder = Record<string, unknown> & { [DIGITS]?: Map<string, string> }

function withExactDigits(this: Holder): unknown {
  const copy = (Array.isArray(this) ? [...this] : { ...this }) as Holder
  for (const [field, digits] of this[DIGITS] ?? []) {
    if (this[field] === Number(digits)) setField(copy, field, rawJSON(digits))
  }
  return copy
}

function rememberDigits(holder: Holder, field: string, digits: string): void {
  if (!holder[DIGITS]) {
    Object.defineProperty(holder, DIGITS, { value: new Map() })
    if (!Object.hasOwn(holder, 'toJSON')) Object.defineProperty(holder, 'toJSON', { value: withExactDigits })
  }
  holder[DIGITS]?.set(field, digits)
}

const isLarge = (value: unknown): value is number =>
  typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER

function reviveLargeInteger(
  this: Holder,
  field: string,
  value: unknown,
  context?: { source: string },
): unknown {
  if (isLarge(value) && context) rememberDigits(this, field, context.source)
  return value
}

/** Freezes a value at every depth, and tells whether it holds a number past 2^53. */
function freezeAndFindLarge(root: object): boolean {
  let large = false
  const pending = [root]
  for (let holder = pending.pop(); holder; holder = pending.pop()) {
    for (const value of Array.isArray(holder) ? (holder as unknown[]) : Object.values(holder)) {
      if (typeof value === 'object') {
        if (value !== null) pending.push(value)
      } else if (isLarge(value)) large = true
    }
    Object.freeze(holder)
  }
  return large
}

export function deepFreeze<T>(value: T): T {
  if (typeof value === 'object' && value !== null) freezeAndFindLarge(value)
  return value
}

function parse(text: string, reviver?: typeof reviveLargeInteger): object {
  try {
    return JSON.parse(text, reviver) as object
  } catch {
    // The parser's own message quotes the text, which may be a Secret's.
    throw new WireError('The server sent malformed JSON')
  }
}

/**
 * Parses wire JSON into a value that may be edited. An integer past 2^53 reads as the nearest number,
 * but the object that holds it still serialises with the exact digits.
 */
export function parseJson(text: string): unknown {
  return parse(text, /[:,[]\s*-?\d{16}/.test(text) ? reviveLargeInteger : undefined)
}

/** `parseJson` of an object, then `prepare`, then frozen at every depth. `prepare` may run twice. */
export function parseFrozen<T extends object>(text: string, prepare: (parsed: object) => T): T {
  const value = prepare(parse(text))
  return freezeAndFindLarge(value) ? deepFreeze(prepare(parse(text, reviveLargeInteger))) : value
}

/** A deep copy that may be edited, and that keeps the digits of integers past 2^53. */
export function cloneJson<T>(value: T): T {
  if (typeof value !== 'object' || value === null || isRawJSON(value)) return value
  const copy = (Array.isArray(value) ? [...(value as unknown[])] : { ...value }) as Holder
  for (const field of Object.keys(copy)) {
    if (typeof copy[field] === 'object') setField(copy, field, cloneJson(copy[field]))
  }
  for (const [field, digits] of (value as Holder)[DIGITS] ?? []) rememberDigits(copy, field, digits)
  return copy as T
}

function collectDigits(value: unknown, found: Map<number, string>): Map<number, string> {
  if (typeof value !== 'object' || value === null) return found
  for (const digits of (value as Holder)[DIGITS]?.values() ?? []) found.set(Number(digits), digits)
  for (const child of Object.values(value)) collectDigits(child, found)
  return found
}

/** These hold their content where `JSON.stringify` does not look, and would go out as `{}`. */
export const isOpaque = (value: unknown): value is Map<unknown, unknown> | Set<unknown> | Promise<unknown> =>
  value instanceof Map || value instanceof Set || value instanceof Promise

/**
 * Serialises a write body. A `bigint` goes out as its digits, and so does a rounded integer that was
 * copied out of `source`. What JSON cannot hold is refused rather than sent as `null` or `{}`.
 */
export function stringifyJson(body: unknown, source?: unknown): string {
  try {
    // A replacer triples the cost. It has nothing to do unless the text shows one of these.
    const text = JSON.stringify(body)
    if (!/null|\{\}|\d{16}|\de\+/.test(text)) return text
  } catch {
    // A bigint.
  }
  let known: Map<number, string> | undefined
  return JSON.stringify(body, (field, value: unknown) => {
    if (typeof value === 'bigint') return rawJSON(String(value))
    if (isOpaque(value))
      throw new UsageError(`The field "${field}" is a ${value[Symbol.toStringTag]}, which JSON cannot hold`)
    if (typeof value !== 'number') return value
    if (!Number.isFinite(value))
      throw new UsageError(`The field "${field}" is ${value}, which JSON cannot hold`)
    const digits = isLarge(value) && (known ??= collectDigits(source, new Map())).get(value)
    return digits ? rawJSON(digits) : value
  })
}

/** The server reads an apply as YAML, which refuses these characters or takes them for line breaks. */
const NOT_TEXT_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`

/** The same JSON, in a form that also reads as YAML. */
export function escapeForApply(json: string): string {
  return json.replace(NOT_TEXT_IN_YAML, escaped)
}

/** The digits of `holder[field]`, where that is an integer past 2^53 that came off the wire. */
export function digitsAt(holder: object, field: string): string | undefined {
  const digits = (holder as Holder)[DIGITS]?.get(field)
  return digits !== undefined && Number(digits) === (holder as Holder)[field] ? digits : undefined
}

/** `holder[field]` for copying into a write: an integer past 2^53 comes with its digits. */
export function exactField(holder: object, field: string): unknown {
  const digits = digitsAt(holder, field)
  return digits === undefined ? (holder as Holder)[field] : rawJSON(digits)
}

/** Whether `a[field]` and `b[field]` would be the same on the wire. */
export function fieldsEqual(a: object, b: object, field: string, fieldOfB: string = field): boolean {
  const value = Object.hasOwn(a, field) ? (a as Holder)[field] : undefined
  if (!jsonEqual(value, Object.hasOwn(b, fieldOfB) ? (b as Holder)[fieldOfB] : undefined)) return false
  if (!isLarge(value)) return true
  const [first, second] = [digitsAt(a, field), digitsAt(b, fieldOfB)]
  return first === undefined || second === undefined || first === second
}

/** Deep equality of JSON values. The order of fields does not count, nor does an `undefined` one. */
export function jsonEqual(a: unknown, b: unknown): boolean {
  if (a === b) return true
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((_, at) => fieldsEqual(a, b, String(at)))
  }
  if (!isRecord(a) || !isRecord(b) || isOpaque(a) || isOpaque(b)) return false
  return (
    Object.keys(a).every((field) => fieldsEqual(a, b, field)) &&
    Object.keys(b).every((field) => b[field] === undefined || Object.hasOwn(a, field))
  )
}
