import {
  CLOSE_BRACE,
  INCOMPLETE,
  isAt,
  malformed,
  OPEN_BRACE,
  quoted,
  readString,
  skipKey,
  skipSeparator,
  skipSpace,
  skipValue,
} from './scanner.ts'

const METADATA = quoted('metadata')
const NAME = quoted('name')
const NAMESPACE = quoted('namespace')
const UID = quoted('uid')
const RESOURCE_VERSION = quoted('resourceVersion')
const MANAGED_FIELDS = quoted('managedFields')

/**
 * One object as it lies in a response: its identity, and where its parts are. Nothing is decoded or
 * copied, so one that a reader hands out is valid only during that call.
 */
export class WireObject {
  readonly bytes: Buffer
  readonly start: number
  end = 0
  name = ''
  namespace = ''
  uid = ''
  resourceVersion = ''
  /** The value of `metadata`. Empty where the object has none. */
  metadataStart = 0
  metadataEnd = 0
  /** The `managedFields` member with one of its commas: what to cut out. Empty where there is none. */
  cutStart = 0
  cutEnd = 0
  /** The value of `managedFields`. */
  managedStart = 0
  managedEnd = 0

  private constructor(bytes: Buffer, start: number) {
    this.bytes = bytes
    this.start = start
  }

  /** Scans the object that starts at `start`, or gives `undefined` if it runs past `limit`. */
  static scan(bytes: Buffer, start: number, limit: number): WireObject | undefined {
    const object = new WireObject(bytes, start)
    return object.#scan(limit, false) ? object : undefined
  }

  /** Scans an object whose end is known, which saves reading past its metadata. */
  static within(bytes: Buffer, start: number, end: number): WireObject {
    const object = new WireObject(bytes, start)
    if (!object.#scan(end, true)) throw malformed('a whole object')
    return object
  }

  /** Scans the object that is the whole of a response. */
  static whole(bytes: Buffer): WireObject {
    let end = bytes.length
    while (end > 0 && bytes[end - 1] !== CLOSE_BRACE) end--
    return WireObject.within(bytes, skipSpace(bytes, 0, end), end)
  }

  /** The bytes of each `managedFields` entry that holds `marker`. */
  managedEntries(marker: Buffer): Buffer[] {
    const entries: Buffer[] = []
    if (this.managedStart === this.managedEnd) return entries
    const managed = this.bytes.subarray(this.managedStart, this.managedEnd)
    let found = managed.indexOf(marker)
    for (let at = 1; found !== -1;) {
      const start = skipSeparator(managed, at, managed.length)
      at = start === INCOMPLETE ? INCOMPLETE : skipValue(managed, start, managed.length)
      if (at <= start) break
      if (found >= at) continue
      entries.push(managed.subarray(start, at))
      found = managed.indexOf(marker, at)
    }
    return entries
  }

  /** The JSON without `managedFields`. */
  text(): string {
    const { bytes, start, end, cutStart, cutEnd } = this
    if (cutStart === cutEnd) return bytes.toString('utf8', start, end)
    return bytes.toString('utf8', start, cutStart) + bytes.toString('utf8', cutEnd, end)
  }

  #scan(limit: number, endsAtLimit: boolean): boolean {
    const { bytes } = this
    if (bytes[this.start] !== OPEN_BRACE) throw malformed('an object')
    for (let at = this.start + 1; (at = skipSeparator(bytes, at, limit)) !== INCOMPLETE;) {
      if (bytes[at] === CLOSE_BRACE) {
        this.end = at + 1
        return true
      }
      const value = skipKey(bytes, at, limit)
      if (value === INCOMPLETE) break
      const isMetadata = isAt(bytes, at, METADATA) && bytes[value] === OPEN_BRACE
      at = isMetadata ? this.#scanMetadata(value, limit) : skipValue(bytes, value, limit)
      if (at === INCOMPLETE) break
      if (isMetadata && endsAtLimit) {
        this.end = limit
        return true
      }
    }
    return false
  }

  #scanMetadata(start: number, limit: number): number {
    const { bytes } = this
    let previousEnd = start + 1
    for (;;) {
      const key = skipSeparator(bytes, previousEnd, limit)
      if (key === INCOMPLETE) return INCOMPLETE
      // A first member has no comma before it, so the cut takes the one after.
      if (this.cutStart === start + 1 && this.cutEnd === previousEnd) this.cutEnd = key
      if (bytes[key] === CLOSE_BRACE) {
        this.metadataStart = start
        return (this.metadataEnd = key + 1)
      }
      const value = skipKey(bytes, key, limit)
      const end = value === INCOMPLETE ? INCOMPLETE : skipValue(bytes, value, limit)
      if (end === INCOMPLETE) return INCOMPLETE
      if (isAt(bytes, key, NAME)) this.name = readString(bytes, value, end)
      else if (isAt(bytes, key, NAMESPACE)) this.namespace = readString(bytes, value, end)
      else if (isAt(bytes, key, UID)) this.uid = readString(bytes, value, end)
      else if (isAt(bytes, key, RESOURCE_VERSION)) this.resourceVersion = readString(bytes, value, end)
      else if (isAt(bytes, key, MANAGED_FIELDS)) {
        this.cutStart = previousEnd
        this.managedStart = value
        this.cutEnd = this.managedEnd = end
      }
      previousEnd = end
    }
  }
}
