import type { WireObject } from 'keelson/decoder'
import { LARGEST_PACKED, Packer } from './delta.ts'
import { Entry, keyOf, MANAGER_PREFIX } from './entry.ts'

const SMALLEST_SLAB = 2048
const LARGEST_SLAB = 512 * 1024
/** A full slab with less than this share in use is emptied into the open one. */
const COMPACT_BELOW = 0.6
/** A smaller store is kept as plain JSON: packing has a fixed cost of 200 kB. */
const PACK_ABOVE = 2 ** 20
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

/** Writes an object, or only its metadata, with `managed` in place of its managed fields, after it. */
function assemble(
  wire: WireObject,
  partial: boolean,
  managed: readonly Buffer[],
  target: Buffer,
  at: number,
): void {
  const end = partial ? wire.metadataEnd : wire.end
  const cuts = wire.cutStart < wire.cutEnd
  if (partial) at += PARTIAL_START.copy(target, at)
  at += wire.bytes.copy(target, at, partial ? wire.metadataStart : wire.start, cuts ? wire.cutStart : end)
  if (cuts) at += wire.bytes.copy(target, at, wire.cutEnd, end)
  if (partial) target[at++] = CLOSE_BRACE
  for (const bytes of managed) {
    if (bytes !== managed[0]) target[at++] = COMMA
    at += bytes.copy(target, at)
  }
}

/** Packs the entries of one store into slabs, and keeps those dense as entries are released. */
export class Arena {
  #open: Slab | undefined
  #packer: Packer | undefined
  /** The bytes of the live entries as they are stored, with the bases of their deltas. */
  liveBytes = 0
  /** The bytes of their JSON. */
  jsonBytes = 0
  /** The bytes of the slabs that hold them. */
  reservedBytes = 0

  /**
   * Copies an object, or only its metadata, less the managed fields of other programs. `earlier` may hold
   * its last version, which tells what it is most like.
   */
  add(wire: WireObject, partial: boolean, earlier?: ReadonlyMap<string, Entry>): Entry {
    const entry = new Entry(keyOf(wire.namespace, wire.name), wire.uid, wire.resourceVersion, partial)
    const start = partial ? wire.metadataStart - PARTIAL_START.length : wire.start
    const cut = wire.cutEnd - wire.cutStart
    const managed = wire.managedEntries(OUR_MANAGER)
    entry.length = (partial ? wire.metadataEnd + 1 : wire.end) - start - cut
    entry.metadataStart = wire.metadataStart - start
    entry.metadataEnd = wire.metadataEnd - start - cut
    for (const bytes of managed) entry.managedLength += bytes.length + (entry.managedLength > 0 ? 1 : 0)
    const size = (entry.storedLength = entry.length + entry.managedLength)

    if (this.jsonBytes > PACK_ABOVE) this.#packer ??= new Packer()
    const packer = size <= LARGEST_PACKED ? this.#packer : undefined
    if (packer) assemble(wire, partial, managed, packer.input, 0)
    if (packer?.pack(size, earlier?.get(entry.key)?.base)) {
      entry.base = packer.base
      entry.storedLength = packer.length
      this.#place(entry)
      packer.output.copy(entry.slab.bytes, entry.offset, 0, packer.length)
    } else {
      this.#place(entry)
      assemble(wire, partial, managed, entry.slab.bytes, entry.offset)
    }
    return entry
  }

  /** Makes a released entry live again. */
  retain(entry: Entry): void {
    if (entry.live) return
    const { slab, offset } = entry
    this.#place(entry)
    slab.bytes.copy(entry.slab.bytes, entry.offset, offset, offset + entry.storedLength)
  }

  release(entry: Entry): void {
    if (!entry.live) return
    this.#uncount(entry)
    if (entry.slab !== this.#open) this.#compact(entry.slab)
  }

  #uncount(entry: Entry): void {
    entry.live = false
    entry.slab.liveBytes -= entry.storedLength
    this.liveBytes -= entry.storedLength
    this.jsonBytes -= entry.length
    if (entry.base && --entry.base.users === 0) this.liveBytes -= entry.base.size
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
    const size = entry.storedLength
    const slab = this.#slabFor(size)
    entry.slab = slab
    entry.offset = slab.used
    entry.live = true
    slab.entries.push(entry)
    slab.used += size
    slab.liveBytes += size
    this.liveBytes += size
    this.jsonBytes += entry.length
    if (entry.base && entry.base.users++ === 0) this.liveBytes += entry.base.size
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

/** An entry that belongs to no store. Nothing would ever drop its views, so none is cached. */
export function detachedEntry(wire: WireObject): Entry {
  const entry = new Arena().add(wire, false)
  entry.live = false
  return entry
}
