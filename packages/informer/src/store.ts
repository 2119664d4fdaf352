import { isNewer, type WireObject } from 'keelson/decoder'
import { Arena } from './arena.ts'
import { type Entry, keyOf } from './entry.ts'
import { Indexes } from './indexes.ts'

/** What the server says happened to one key. A new UID under an old name is two changes. */
export interface Change {
  readonly key: string
  /** Absent for an add. */
  readonly old: Entry | undefined
  /** Absent for a delete. */
  readonly next: Entry | undefined
  /** For a delete that was seen live: the object's final state. */
  readonly last?: Entry
  /** Found by a relist, so it may stand for several changes. */
  readonly relisted?: boolean
}

/** A list in progress. The store shows none of it until `commit`. */
export interface Relist extends Disposable {
  add(wire: WireObject, partial: boolean): void
  /** Returns what changed; nothing for the first list, whose objects are all simply there. */
  commit(version: string): Change[]
}

/** A key for which this process knows more than the watch has told yet. */
interface Pin {
  /** What the watch has told. */
  confirmed: Entry | undefined
  /** The newest write's result; no entry if that took the object out of this store's selection. */
  written: { entry: Entry | undefined; version: string; turn: number } | undefined
}

/** How long to wait for the watch to mention an object that this process deleted. It may have already. */
const DELETION_MEMORY_MILLISECONDS = 60_000

/**
 * The objects of one list and watch. Reads and indexes show this process's own writes at once, while
 * changes are worked out from what the server has told, so that they always form a legal history.
 */
export class Store {
  /** Where the watch has got to. Empty before the first list, and once versions have gone backwards. */
  version = ''
  readonly arena = new Arena()
  readonly indexes: Indexes
  #entries = new Map<string, Entry>()
  /** Holds each key whose shown entry is not the confirmed one, or that has an unconfirmed write. */
  readonly #pins = new Map<string, Pin>()
  /** By UID, oldest first. */
  readonly #deleted = new Map<string, { key: string; turn: number; at: number }>()
  /** Counts the lists begun. A list holds every write of an earlier turn. */
  #turn = 0
  #listed = false
  readonly #onHide: (entry: Entry) => void

  /** `onHide` is told of each entry that stops being shown. */
  constructor(closed: AbortSignal, onHide: (entry: Entry) => void) {
    this.indexes = new Indexes(() => this.#entries, closed)
    this.#onHide = onHide
  }

  get entries(): ReadonlyMap<string, Entry> {
    return this.#entries
  }

  /** The entries that the changes so far add up to, without unconfirmed writes. */
  *confirmed(): Iterable<Entry> {
    for (const entry of this.#entries.values()) if (!this.#pins.has(entry.key)) yield entry
    for (const { confirmed } of this.#pins.values()) if (confirmed) yield confirmed
  }

  /** Takes an ADDED or MODIFIED event. */
  put(wire: WireObject, partial: boolean): Change[] {
    const added = this.arena.add(wire, partial, this.#entries)
    const { key } = added
    const old = this.#confirmedAt(key)
    const next = this.#reuse(added)
    this.version = wire.resourceVersion
    this.#confirm(key, next)
    return changesBetween(key, old, next, false)
  }

  /** Takes a DELETED event. */
  remove(wire: WireObject, partial: boolean): Change[] {
    const last = this.arena.add(wire, partial, this.#entries)
    const { key } = last
    const old = this.#confirmedAt(key)
    this.arena.release(last)
    this.version = wire.resourceVersion
    this.#confirm(key, undefined)
    if (!this.#pins.has(key)) this.#deleted.delete(wire.uid)
    return old ? [{ key, old, next: undefined, last }] : []
  }

  /** Takes a bookmark. */
  advance(version: string): void {
    this.version = version
    for (const [key, pin] of this.#pins) this.#confirm(key, pin.confirmed)
    this.#forgetOldDeletions()
  }

  /** Shows a response at once, unless something newer is known. `selected`: it belongs in this store. */
  assume(wire: WireObject, partial: boolean, selected: boolean): void {
    const key = keyOf(wire.namespace, wire.name)
    const version = wire.resourceVersion
    const known = this.#pins.get(key)?.written?.version
    if (!isNewer(version, this.version || '1') || (known && !isNewer(version, known))) return
    const pin = this.#pin(key)
    pin.written = {
      entry: selected ? this.arena.add(wire, partial, this.#entries) : undefined,
      version,
      turn: this.#turn,
    }
    this.#confirm(key, pin.confirmed)
  }

  /** Hides an object that this process has deleted, for good: no late response or event revives it. */
  assumeDeleted(key: string, uid: string): void {
    this.#forgetOldDeletions()
    this.#deleted.set(uid, { key, turn: this.#turn, at: performance.now() })
    this.#confirm(key, this.#confirmedAt(key))
  }

  /** Call before sending the request, which must be for the server's current state. */
  beginRelist(): Relist {
    const turn = ++this.#turn
    let staged: Map<string, Entry> | undefined = new Map()
    return {
      add: (wire, partial) => {
        const entry = this.#reuse(this.arena.add(wire, partial, this.#entries))
        const twin = staged?.get(entry.key)
        if (twin && twin !== entry) this.#releaseUnlessShown(twin)
        staged?.set(entry.key, entry)
      },
      commit: (version) => {
        const listed = staged ?? new Map<string, Entry>()
        staged = undefined
        return this.#swap(listed, version, turn)
      },
      [Symbol.dispose]: () => {
        staged?.forEach((entry) => this.#releaseUnlessShown(entry))
        staged = undefined
      },
    }
  }

  #swap(listed: Map<string, Entry>, version: string, turn: number): Change[] {
    const first = !this.#listed
    this.#listed = true
    this.version = version
    // Turns rather than versions tell what the list covers, since an etcd restore reuses versions.
    /** What readers were shown of writes that the list covers. */
    const unconfirmed = new Map<string, Entry | undefined>()
    for (const [key, pin] of this.#pins) {
      if (!pin.written || (pin.written.turn >= turn && isNewer(pin.written.version, version))) continue
      unconfirmed.set(key, pin.written.entry)
      pin.written = undefined
    }
    for (const [uid, { key, turn: deletedIn }] of this.#deleted) {
      if (deletedIn >= turn) continue
      this.#deleted.delete(uid)
      if (listed.get(key)?.uid === uid) unconfirmed.set(key, undefined)
    }
    const pinned = new Set([...this.#pins.keys(), ...this.#deleted.values().map(({ key }) => key)])

    if (first && this.indexes.size === 0) {
      const shown = this.#entries
      this.#entries = listed
      for (const entry of shown.values()) this.#releaseUnlessShown(entry)
      for (const key of pinned) {
        const entry = listed.get(key)
        if (entry) this.arena.retain(entry)
        this.#confirm(key, entry)
      }
      return []
    }
    const changes: Change[] = []
    const settle = (key: string, next: Entry | undefined): void => {
      const old = this.#confirmedAt(key)
      if (old === next && !pinned.has(key)) return
      this.#confirm(key, next)
      if (first) return
      // Readers saw the write, so they must hear that it was undone, even if that leaves things as before.
      const written = unconfirmed.get(key)
      const between =
        unconfirmed.has(key) && written?.resourceVersion !== next?.resourceVersion ? written : old
      changes.push(...changesBetween(key, old, between, true), ...changesBetween(key, between, next, true))
    }
    const gone = new Set([...this.#entries.keys().filter((key) => !listed.has(key)), ...pinned])
    for (const key of gone) if (!listed.has(key)) settle(key, undefined)
    for (const [key, entry] of listed) settle(key, entry)
    return changes
  }

  #confirmedAt(key: string): Entry | undefined {
    const pin = this.#pins.get(key)
    return pin ? pin.confirmed : this.#entries.get(key)
  }

  #pin(key: string): Pin {
    let pin = this.#pins.get(key)
    if (!pin) this.#pins.set(key, (pin = { confirmed: this.#entries.get(key), written: undefined }))
    return pin
  }

  /** Swaps a new entry for an equal one that is known already, so that it is no change and keeps its views. */
  #reuse(entry: Entry): Entry {
    const { key, resourceVersion } = entry
    const confirmed = this.#pins.get(key)?.confirmed
    const known = confirmed?.resourceVersion === resourceVersion ? confirmed : this.#entries.get(key)
    if (known?.resourceVersion !== resourceVersion || !known.hasContentOf(entry)) return entry
    this.arena.release(entry)
    return known
  }

  /** Records what the server has told of a key, and shows that or what this process knows beyond it. */
  #confirm(key: string, confirmed: Entry | undefined): void {
    if (this.#pins.size === 0 && this.#deleted.size === 0) return this.#show(key, confirmed)
    const write = this.#pins.get(key)?.written
    const written = write && isNewer(write.version, this.version || '1') ? write : undefined
    const newest = written ? written.entry : confirmed
    const shown = newest && this.#deleted.has(newest.uid) ? undefined : newest
    if (written || shown !== confirmed) this.#pins.set(key, { confirmed, written })
    else this.#pins.delete(key)
    this.#show(key, shown)
    for (const entry of [confirmed, write?.entry]) if (entry) this.#releaseUnlessShown(entry)
  }

  #show(key: string, entry: Entry | undefined): void {
    const old = this.#entries.get(key)
    if (old === entry) return
    if (entry) {
      this.arena.retain(entry)
      this.#entries.set(key, entry)
    } else this.#entries.delete(key)
    this.indexes.update(old, entry)
    if (!old) return
    this.arena.release(old)
    this.#onHide(old)
  }

  #releaseUnlessShown(entry: Entry): void {
    if (this.#entries.get(entry.key) !== entry) this.arena.release(entry)
  }

  #forgetOldDeletions(): void {
    const cutoff = performance.now() - DELETION_MEMORY_MILLISECONDS
    for (const [uid, { key, at }] of this.#deleted) {
      if (at > cutoff) break
      if (!this.#pins.has(key)) this.#deleted.delete(uid)
    }
  }
}

function changesBetween(
  key: string,
  old: Entry | undefined,
  next: Entry | undefined,
  relisted: boolean,
): Change[] {
  if (old === next) return []
  if (old && next && old.uid !== next.uid) {
    return [
      { key, old, next: undefined, relisted },
      { key, old: undefined, next, relisted },
    ]
  }
  const onlyItsBodyCameOrWent =
    old?.resourceVersion === next?.resourceVersion && old?.partial !== next?.partial
  return onlyItsBodyCameOrWent ? [] : [{ key, old, next, relisted }]
}
