import { parseJson } from './json.ts'
import {
  checkObjectSize,
  CLOSE_BRACE,
  CLOSE_BRACKET,
  INCOMPLETE,
  isAt,
  malformed,
  MAX_OBJECT_BYTES,
  OPEN_BRACE,
  OPEN_BRACKET,
  quoted,
  skipKey,
  skipSeparator,
  skipValue,
} from './scanner.ts'
import { WireObject } from './wire-object.ts'

const ITEMS = quoted('items')
const METADATA = quoted('metadata')
/** An item cut by a chunk's end is scanned again, so chunks are gathered to make that rare. */
const BATCH_BYTES = 60 * 1024

export interface ListMeta {
  readonly resourceVersion?: string
  /** Absent or empty on the last page. */
  readonly continue?: string
  readonly remainingItemCount?: number
}

/** Hands out the items of a list response as its chunks arrive, wherever those are split. */
export class ListReader {
  /** Used again for each batch: a new one each time would leave the whole list behind as garbage. */
  #buffer = Buffer.alloc(0)
  #size = 0
  readonly #onItem: (item: WireObject) => void
  readonly #batchBytes: number
  #place: 'before' | 'members' | 'items' | 'after' = 'before'
  #readAt: number
  #metadata: ListMeta = {}

  constructor(onItem: (item: WireObject) => void, batchBytes: number = BATCH_BYTES) {
    this.#onItem = onItem
    this.#readAt = this.#batchBytes = batchBytes
  }

  push(chunk: Buffer): void {
    const needed = this.#size + chunk.length
    if (needed > this.#buffer.length) this.#buffer = Buffer.concat([this.#buffer], needed + (needed >> 1))
    this.#size += chunk.copy(this.#buffer, this.#size)
    if (this.#size >= this.#readAt) this.#read()
  }

  /** The list's own metadata, which custom resources send after the items. Throws if the list was cut. */
  finish(): ListMeta {
    this.#read()
    if (this.#place !== 'after') throw malformed('the rest of a list')
    return this.#metadata
  }

  #read(): void {
    const bytes = this.#buffer.subarray(0, this.#size)
    let at = 0
    for (let next; this.#place !== 'after' && (next = this.#step(bytes, at)) !== INCOMPLETE;) at = next
    this.#size = bytes.copy(this.#buffer, 0, at)
    checkObjectSize(this.#size)
    // Doubling keeps the rescans of a large item linear in its size.
    this.#readAt = Math.min(Math.max(this.#batchBytes, this.#size * 2), MAX_OBJECT_BYTES + 1)
  }

  #step(bytes: Buffer, from: number): number {
    const at = skipSeparator(bytes, from, bytes.length)
    if (at === INCOMPLETE) return INCOMPLETE
    if (this.#place === 'before') {
      if (bytes[at] !== OPEN_BRACE) throw malformed('a list')
      this.#place = 'members'
    } else if (this.#place === 'members') {
      if (bytes[at] !== CLOSE_BRACE) return this.#member(bytes, at)
      this.#place = 'after'
    } else if (bytes[at] === CLOSE_BRACKET) {
      this.#place = 'members'
    } else {
      const item = WireObject.scan(bytes, at, bytes.length)
      if (item) this.#onItem(item)
      return item ? item.end : INCOMPLETE
    }
    return at + 1
  }

  #member(bytes: Buffer, key: number): number {
    const value = skipKey(bytes, key, bytes.length)
    if (value === INCOMPLETE) return INCOMPLETE
    if (isAt(bytes, key, ITEMS) && bytes[value] === OPEN_BRACKET) {
      this.#place = 'items'
      return value + 1
    }
    const end = skipValue(bytes, value, bytes.length)
    if (end !== INCOMPLETE && isAt(bytes, key, METADATA)) {
      this.#metadata = (parseJson(bytes.toString('utf8', value, end)) as ListMeta | null) ?? {}
    }
    return end
  }
}
