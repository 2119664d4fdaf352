import { WireError } from './errors.ts'
import { parseJson } from './json.ts'

/** Kubernetes stores at most 10,000 levels. */
export const MAX_DEPTH = 20_000
/** etcd stores 1.5 MB by default, and JSON escapes can multiply that by six. */
export const MAX_OBJECT_BYTES = 32 * 2 ** 20

/** What a scan returns when the bytes end before the value does. */
export const INCOMPLETE = -1

export const QUOTE = 0x22
export const COMMA = 0x2c
export const OPEN_BRACKET = 0x5b
export const CLOSE_BRACKET = 0x5d
export const OPEN_BRACE = 0x7b
export const CLOSE_BRACE = 0x7d
const COLON = 0x3a
const BACKSLASH = 0x5c
const SPACE = 0x20

// These functions find where JSON values begin and end without decoding them. Each takes the
// position of a value's first byte and the end of the bytes at hand, and returns the position after it.

export function malformed(expected: string): WireError {
  return new WireError(`The server sent malformed JSON: expected ${expected}`)
}

export function checkObjectSize(bytes: number): void {
  if (bytes > MAX_OBJECT_BYTES)
    throw new WireError(`The server sent an object of over ${MAX_OBJECT_BYTES / 2 ** 20} MiB`)
}

export function skipSpace(bytes: Uint8Array, at: number, end: number): number {
  while (at < end && bytes[at]! <= SPACE) at++
  return at
}

export function skipString(bytes: Uint8Array, at: number, end: number): number {
  for (at++; at < end; at++) {
    const byte = bytes[at]
    if (byte === QUOTE) return at + 1
    if (byte === BACKSLASH) at++
  }
  return INCOMPLETE
}

function skipContainer(bytes: Uint8Array, at: number, end: number): number {
  let depth = 0
  while (at < end) {
    const byte = bytes[at]!
    if (byte === QUOTE) {
      at = skipString(bytes, at, end)
      if (at === INCOMPLETE) break
      continue
    }
    at++
    // Setting this bit turns a bracket into the matching brace.
    const brace = byte | 0x20
    if (brace === OPEN_BRACE) {
      if (++depth > MAX_DEPTH) throw new WireError(`The server sent JSON nested over ${MAX_DEPTH} deep`)
    } else if (brace === CLOSE_BRACE && --depth === 0) return at
  }
  return INCOMPLETE
}

export function skipValue(bytes: Uint8Array, at: number, end: number): number {
  const first = bytes[at]
  if (first === QUOTE) return skipString(bytes, at, end)
  if (first === OPEN_BRACE || first === OPEN_BRACKET) return skipContainer(bytes, at, end)
  for (; at < end; at++) {
    const byte = bytes[at]!
    if (byte === COMMA || byte === CLOSE_BRACE || byte === CLOSE_BRACKET || byte <= SPACE) return at
  }
  return INCOMPLETE
}

/** From the end of a member or item, or just inside its container, to the next one or the closer. */
export function skipSeparator(bytes: Uint8Array, at: number, end: number): number {
  at = skipSpace(bytes, at, end)
  if (at < end && bytes[at] === COMMA) at = skipSpace(bytes, at + 1, end)
  return at < end ? at : INCOMPLETE
}

/** From a member's first byte to that of its value. */
export function skipKey(bytes: Uint8Array, at: number, end: number): number {
  if (bytes[at] !== QUOTE) throw malformed('a field name')
  at = skipString(bytes, at, end)
  if (at === INCOMPLETE || (at = skipSpace(bytes, at, end)) === end) return INCOMPLETE
  if (bytes[at] !== COLON) throw malformed('a colon')
  at = skipSpace(bytes, at + 1, end)
  return at < end ? at : INCOMPLETE
}

/** A field name or string value as `isAt` compares it. */
export function quoted(text: string): Uint8Array {
  return Buffer.from(JSON.stringify(text))
}

export function isAt(bytes: Uint8Array, at: number, token: Uint8Array): boolean {
  for (let offset = 0; offset < token.length; offset++) if (bytes[at + offset] !== token[offset]) return false
  return true
}

/** The string whose JSON lies between `start` and `end`, or `''` for another value. */
export function readString(bytes: Buffer, start: number, end: number): string {
  if (bytes[start] !== QUOTE) return ''
  const text = bytes.toString('utf8', start + 1, end - 1)
  return text.includes('\\') ? (parseJson(`"${text}"`) as string) : text
}
