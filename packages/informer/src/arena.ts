import type { WireObject } from 'keelson/decoder'
import { Entry, keyOf, MANAGER_PREFIX } from './entry.ts'

const SMALLEST_SLAB = 2048
const LARGEST_SLAB = 512 * 1024
/** A full slab with less than this share in use is emptied into the open one. */
const COMPACT_BELOW = 0.6
const OUR_MANAGER = Buffer.from(`"manager":"${MANAGER_PREFIX}`)
const PARTIAL_START = Buffer.from('{"metadata":')
const COMMA = 0x2c
const CLOSE_BRACE = 0x7d

/** Bytes that are written once and never reused: the garbage collector frees them with their last entry. */
export class Slab {
  readonly bytes: Buffer
  entries: Entry[] = []
  used = 0
  liveBytes = 0

  constructor(size: number) {
    this.bytes = Buffer.allocUnsafeSlow(size)
  }
}

const sizeOf = (entry: Entry): number => entry.length + entry.managedLength

/** Packs the entries of one store into slabs, and keeps those dense as entries are released. */
export class Arena {
  #open: Slab | undefined
  /** The bytes of the live entries. */
  liveBytes = 0
  /** The bytes of the slabs that hold them. */
  reservedBytes = 0

  /** Copies an object, or only its metadata, less the managed fields of other programs. */
  add(wire: WireObject, partial: boolean): Entry {
    const entry = new Entry(keyOf(wire.namespace, wire.name), wire.uid, wire.resourceVersion, partial)
    const [start, end] = partial ? [wire.metadataStart, wire.metadataEnd] : [wire.start, wire.end]
    const lead = partial ? PARTIAL_START.length : 0
    const cut = wire.cutEnd - wire.cutStart
    const managed = wire.managedEntries(OUR_MANAGER)
    entry.length = end - start - cut + (partial ? lead + 1 : 0)
    entry.metadataStart = wire.metadataStart - start + lead
    entry.metadataEnd = wire.metadataEnd - start + lead - cut
    for (const bytes of managed) entry.managedLength += bytes.length + (entry.managedLength > 0 ? 1 : 0)

    this.#place(entry)
    const target = entry.slab.bytes
    let at = entry.offset
    if (partial) at += PARTIAL_START.copy(target, at)
    at += wire.bytes.copy(target, at, start, cut > 0 ? wire.cutStart : end)
    if (cut > 0) at += wire.bytes.copy(target, at, wire.cutEnd, end)
    if (partial) target[at++] = CLOSE_BRACE
    for (const bytes of managed) {
      if (bytes !== managed[0]) target[at++] = COMMA
      at += bytes.copy(target, at)
    }
    return entry
  }

  /** Makes a released entry live again. */
  retain(entry: Entry): void {
    if (entry.live) return
    const { slab, offset } = entry
    this.#place(entry)
    slab.bytes.copy(entry.slab.bytes, entry.offset, offset, offset + sizeOf(entry))
  }

  release(entry: Entry): void {
    if (!entry.live) return
    this.#uncount(entry)
    if (entry.slab !== this.#open) this.#compact(entry.slab)
  }

  #uncount(entry: Entry): void {
    entry.live = false
    entry.slab.liveBytes -= sizeOf(entry)
    this.liveBytes -= sizeOf(entry)
  }

  #compact(slab: Slab): void {
    if (slab.liveBytes >= slab.bytes.length * COMPACT_BELOW) return
    this.reservedBytes -= slab.bytes.length
    for (const entry of slab.entries.splice(0)) {
      if (!entry.live || entry.slab !== slab) continue
      this.#uncount(entry)
      this.retain(entry)
    }
  }

  #place(entry: Entry): void {
    const size = sizeOf(entry)
    const slab = this.#slabFor(size)
    entry.slab = slab
    entry.offset = slab.used
    entry.live = true
    slab.entries.push(entry)
    slab.used += size
    slab.liveBytes += size
    this.liveBytes += size
  }

  #slabFor(size: number): Slab {
    // Slabs grow with the store, so that a kind with few objects costs little.
    const usual = Math.min(Math.max(this.liveBytes >> 2, SMALLEST_SLAB), LARGEST_SLAB)
    if (size > usual / 8) return this.#reserve(size)
    while (!this.#open || this.#open.used + size > this.#open.bytes.length) {
      const full = this.#open
      this.#open = this.#reserve(usual)
      if (full) this.#compact(full)
    }
    return this.#open
  }

  #reserve(size: number): Slab {
    this.reservedBytes += size
    return new Slab(size)
  }
}

/** An entry that belongs to no store. */
export function detachedEntry(wire: WireObject): Entry {
  return new Arena().add(wire, false)
}

/** A list item of a built-in kind lacks the `kind` and `apiVersion` that an event has before its metadata. */
export function sameContent(a: Entry, b: Entry): boolean {
  const bytesOf = (entry: Entry): Buffer => {
    const start = a.metadataStart === b.metadataStart ? 0 : entry.metadataStart
    return entry.slab.bytes.subarray(entry.offset + start, entry.offset + sizeOf(entry))
  }
  return a.partial === b.partial && bytesOf(a).equals(bytesOf(b))
}
