// Objects of one kind are mostly alike, so a large store keeps each as its differences from another.
// A delta is a run of steps. Each is a 32-bit word (how many bytes follow it as they are, then how many
// to copy from the base, and from where) and those bytes. A general compressor costs ten times as much.

/** Positions in a base have 16 bits. */
export const LARGEST_PACKED = 0xffff
const LONGEST_RUN = 0xff
const SHORTEST_MATCH = 8
/** Words are read and written whole, up to this far past the end. */
const PADDING = 8
const HASH_BITS = 12

/** Bytes that can also be read a word at a time. */
class Words {
  readonly bytes: Buffer
  readonly words: DataView

  constructor(size: number) {
    this.bytes = Buffer.allocUnsafeSlow(size + PADDING)
    this.words = new DataView(this.bytes.buffer)
  }
}

/** One object's bytes, which deltas refer to. It is freed with the last of them. */
export class Base extends Words {
  readonly size: number
  /** How many live entries refer to it. */
  users = 0
  readonly #scratch: Words

  constructor(scratch: Words, size: number) {
    super(size)
    this.size = size
    this.#scratch = scratch
    scratch.bytes.copy(this.bytes, 0, 0, size)
  }

  /** At least the first `wanted` bytes of the object whose delta starts at `at`. Valid until the next call. */
  unpack(delta: Buffer, at: number, wanted: number): Buffer {
    const { bytes, words } = this.#scratch
    const base = this.words
    for (let out = 0; out < wanted;) {
      const literals = delta[at]!
      const copied = delta[at + 1]!
      const from = delta[at + 2]! | (delta[at + 3]! << 8)
      at += 4
      for (const end = at + literals; at < end;) bytes[out++] = delta[at++]!
      for (let word = 0; word < copied; word += 4)
        words.setInt32(out + word, base.getInt32(from + word, true), true)
      out += copied
    }
    return bytes
  }
}

function hashAt(words: DataView, at: number): number {
  const mixed = Math.imul(words.getInt32(at, true), 0x9e3779b1) ^ words.getInt32(at + 4, true)
  return Math.imul(mixed, 0x85ebca6b) >>> (32 - HASH_BITS)
}

function matchesAt(a: DataView, inA: number, b: DataView, inB: number): boolean {
  return (
    a.getInt32(inA, true) === b.getInt32(inB, true) && a.getInt32(inA + 4, true) === b.getInt32(inB + 4, true)
  )
}

/** Makes the deltas of one store. Write an object to `input`, call `pack`, and copy from `output`. */
export class Packer {
  readonly #input = new Words(LARGEST_PACKED)
  readonly #output = new Words(2 * LARGEST_PACKED)
  /** Where in `#indexed` the bytes with each hash are. A stale position merely fails to match. */
  readonly #positions = new Uint16Array(2 ** HASH_BITS)
  #indexed: Base | undefined
  #current: Base | undefined
  /** How small deltas have lately been, as a share of their objects, and how much worse since the last base. */
  #bestShare = 1
  #regret = 0
  /** The base of the last delta, and its length. */
  base: Base | undefined
  length = 0

  get input(): Buffer {
    return this.#input.bytes
  }

  get output(): Buffer {
    return this.#output.bytes
  }

  /** Tells whether the delta is worth keeping. `preferred` is the base of the object's last version. */
  pack(size: number, preferred: Base | undefined): boolean {
    if (preferred && this.#diff(preferred, size) < size / 2) return true
    const share = this.#current ? this.#diff(this.#current, size) / size : Infinity
    this.#bestShare = Math.min(share, this.#bestShare * 1.01)
    this.#regret += Math.max(0, share - this.#bestShare * 1.25)
    // A new base costs a whole object, so it is made only once the old one has cost more than that.
    if (this.#regret > 1.5) {
      this.#regret = 0
      this.#diff((this.#current = new Base(this.#input, size)), size)
    }
    return this.length < size * 0.8
  }

  #diff(base: Base, size: number): number {
    const { bytes, words } = this.#input
    const positions = this.#index(base)
    const [baseBytes, baseWords, baseSize] = [base.bytes, base.words, base.size]
    this.base = base
    this.length = 0
    let done = 0
    // A value is usually replaced by one of its length, so the last match's alignment is tried first.
    let shift = 0
    for (let at = 0; at + SHORTEST_MATCH <= size;) {
      let from = at + shift
      if (from + SHORTEST_MATCH > baseSize || !matchesAt(words, at, baseWords, from)) {
        from = positions[hashAt(words, at)]!
        if (from + SHORTEST_MATCH > baseSize || !matchesAt(words, at, baseWords, from)) {
          at++
          continue
        }
        shift = from - at
      }
      const limit = Math.min(size, baseSize - shift)
      let end = at + SHORTEST_MATCH
      while (end + 4 <= limit && words.getInt32(end, true) === baseWords.getInt32(end + shift, true)) end += 4
      while (end < limit && bytes[end] === baseBytes[end + shift]) end++
      while (at > done && at + shift > 0 && bytes[at - 1] === baseBytes[at + shift - 1]) at--
      this.#emit(done, at, end, shift)
      done = at = end
    }
    this.#emit(done, size, size, 0)
    return this.length
  }

  /** The input from `start` to `match` as it is, and from there to `end` as a copy. */
  #emit(start: number, match: number, end: number, shift: number): void {
    const input = this.#input.words
    const output = this.#output.words
    let out = this.length
    while (start < end) {
      const literals = Math.min(Math.max(match - start, 0), LONGEST_RUN)
      const copied = start + literals < match ? 0 : Math.min(end - start - literals, LONGEST_RUN)
      output.setInt32(out, literals | (copied << 8) | ((start + literals + shift) << 16), true)
      out += 4
      for (let word = 0; word < literals; word += 4)
        output.setInt32(out + word, input.getInt32(start + word, true), true)
      out += literals
      start += literals + copied
    }
    this.length = out
  }

  #index(base: Base): Uint16Array {
    const positions = this.#positions
    if (this.#indexed === base) return positions
    this.#indexed = base
    for (let at = base.size - SHORTEST_MATCH; at >= 0; at -= 3) positions[hashAt(base.words, at)] = at
    return positions
  }
}
