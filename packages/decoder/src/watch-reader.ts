import {
  checkObjectSize,
  CLOSE_BRACE,
  INCOMPLETE,
  isAt,
  malformed,
  MAX_DEPTH,
  OPEN_BRACE,
  quoted,
  readString,
  skipKey,
  skipSeparator,
  skipSpace,
  skipValue,
} from './scanner.ts'
import { WireObject } from './wire-object.ts'

const NEWLINE = 0x0a
const TYPE = quoted('type')
const OBJECT = quoted('object')
const EVENT_TYPES = ['MODIFIED', 'ADDED', 'DELETED', 'BOOKMARK', 'ERROR'] as const
/** How the API server starts each line. Such a line needs no scan to tell where its object ends. */
const PREFIXES = EVENT_TYPES.map((type) => Buffer.from(`{"type":"${type}","object":`))

export type WireEventType = (typeof EVENT_TYPES)[number]

/** Hands out the events of a watch response, one per line, wherever its chunks are split. */
export class WatchReader {
  /** The pieces of a line that has not ended yet. */
  #pieces: Buffer[] = []
  #size = 0
  readonly #onEvent: (type: WireEventType, object: WireObject) => void

  constructor(onEvent: (type: WireEventType, object: WireObject) => void) {
    this.#onEvent = onEvent
  }

  push(chunk: Buffer): void {
    let start = 0
    for (let end; start < chunk.length && (end = chunk.indexOf(NEWLINE, start)) !== -1; start = end + 1) {
      if (this.#size === 0) this.#line(chunk, start, end)
      else {
        this.#hold(chunk.subarray(start, end))
        const line = Buffer.concat(this.#pieces, this.#size)
        this.#pieces = []
        this.#size = 0
        this.#line(line, 0, line.length)
      }
    }
    if (start < chunk.length) this.#hold(chunk.subarray(start))
  }

  #hold(piece: Buffer): void {
    this.#pieces.push(piece)
    checkObjectSize((this.#size += piece.length))
  }

  #line(bytes: Buffer, start: number, end: number): void {
    const tooShortToBeTooDeep = end - start <= 2 * MAX_DEPTH
    if (tooShortToBeTooDeep && bytes[end - 1] === CLOSE_BRACE && bytes[end - 2] === CLOSE_BRACE) {
      for (let at = 0; at < PREFIXES.length; at++) {
        const prefix = PREFIXES[at]!
        if (!isAt(bytes, start, prefix)) continue
        return this.#onEvent(EVENT_TYPES[at]!, WireObject.within(bytes, start + prefix.length, end - 1))
      }
    }
    start = skipSpace(bytes, start, end)
    if (start < end) this.#scanLine(bytes, start, end)
  }

  #scanLine(bytes: Buffer, start: number, end: number): void {
    let type: WireEventType | undefined
    let object: WireObject | undefined
    let at = bytes[start] === OPEN_BRACE ? skipSeparator(bytes, start + 1, end) : INCOMPLETE
    while (at !== INCOMPLETE && bytes[at] !== CLOSE_BRACE) {
      const value = skipKey(bytes, at, end)
      const valueEnd = value === INCOMPLETE ? INCOMPLETE : skipValue(bytes, value, end)
      if (valueEnd === INCOMPLETE) throw malformed('a watch event')
      if (isAt(bytes, at, OBJECT)) object = WireObject.within(bytes, value, valueEnd)
      else if (isAt(bytes, at, TYPE))
        type = EVENT_TYPES.find((it) => it === readString(bytes, value, valueEnd))
      at = skipSeparator(bytes, valueEnd, end)
    }
    if (at === INCOMPLETE || !type || !object) throw malformed('a watch event')
    this.#onEvent(type, object)
  }
}
