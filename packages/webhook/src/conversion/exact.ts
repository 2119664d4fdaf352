import { isRecord, parseJson, stringifyJson } from 'keelson/decoder'

// Conversion moves values between objects and into an annotation. So that an integer past 2^53 keeps its
// digits wherever it goes, it is held as raw JSON, which compares and serialises by its text.

const { rawJSON, isRawJSON } = JSON as unknown as {
  rawJSON: (text: string) => object
  isRawJSON: (value: unknown) => boolean
}

export type Fields = Record<string, unknown>

function keepDigits(_field: string, value: unknown, context?: { source: string }): unknown {
  const large = typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER
  return large && /^-?\d+$/.test(context!.source) ? rawJSON(context!.source) : value
}

/** Throws `WireError` for malformed JSON. */
export function parseExact(text: string): unknown {
  const parsed = parseJson(text)
  return /[:,[]\s*-?\d{16}/.test(text) ? JSON.parse(text, keepDigits) : parsed
}

/** A plain copy of `value`. A rounded integer that was copied out of `source` gets its digits back. */
export function toExact(value: object, source?: object): Fields {
  return parseExact(stringifyJson(value, source)) as Fields
}

export function isStruct(value: unknown): value is Fields {
  return isRecord(value) && !isRawJSON(value)
}

export function own(holder: object | undefined, field: string): unknown {
  return holder && Object.hasOwn(holder, field) ? (holder as Fields)[field] : undefined
}

/** An object of the fields of all `holders`, each with what `map` gives for it unless that is `undefined`. */
export function mapFields(holders: readonly object[], map: (field: string) => unknown): Fields {
  const fields = [...new Set(holders.flatMap((it) => Object.keys(it)))].sort()
  return Object.fromEntries(fields.map((it) => [it, map(it)] as const).filter(([, it]) => it !== undefined))
}

/** Text that is equal for equal values, whatever the order of their fields. */
export function canonical(value: unknown): string {
  return JSON.stringify(value, (_field, inner: unknown) =>
    isStruct(inner) ? mapFields([inner], (field) => inner[field]) : inner,
  )
}
