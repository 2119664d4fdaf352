import { isNewer } from 'keelson/decoder'
import type { Change } from 'keelson/informer'

interface Expected {
  inFlight: number
  /** The versions that this key's writes made, and the watch has yet to bring. */
  versions: string[]
  /** Changes that came while a write was in flight, and may turn out to be its echo. */
  held: Change[]
}

/** Tells the echoes of one key's own writes from everyone else's changes. */
export class Echoes {
  readonly #expected = new Map<string, Expected>()
  readonly #deliver: (gvk: string, change: Change) => void

  /** `deliver` gets each change that is not an echo, at once or when the write in its way has returned. */
  constructor(deliver: (gvk: string, change: Change) => void) {
    this.#deliver = deliver
  }

  get isEmpty(): boolean {
    return this.#expected.size === 0
  }

  /**
   * Call before a write, and the result after it: with the version that the write made, or with nothing
   * if it failed or changed nothing, since the version in that response may be another writer's.
   * `key` is empty for an object whose name the server will choose.
   */
  writing(gvk: string, key: string): (made?: { key: string; resourceVersion: string }) => void {
    const expected = this.#expect(`${gvk} ${key}`)
    expected.inFlight++
    return (made) => {
      expected.inFlight--
      if (made) this.#expect(`${gvk} ${made.key}`).versions.push(made.resourceVersion)
      if (expected.inFlight > 0) return
      const held = expected.held.splice(0)
      if (expected.versions.length === 0) this.#expected.delete(`${gvk} ${key}`)
      for (const change of held) this.filter(gvk, change)
    }
  }

  filter(gvk: string, change: Change): void {
    if (this.#expected.size === 0) return this.#deliver(gvk, change)
    const id = `${gvk} ${change.key}`
    const expected = this.#expected.get(id)
    const writing = expected?.inFlight ? expected : change.old ? undefined : this.#expected.get(`${gvk} `)
    if (writing?.inFlight) return void writing.held.push(change)
    // A relist may have folded other changes into this one.
    const version = change.relisted ? undefined : change.next?.resourceVersion
    const isEcho = version !== undefined && expected?.versions.includes(version)
    if (expected) {
      expected.versions = version === undefined ? [] : expected.versions.filter((it) => isNewer(it, version))
      if (expected.versions.length === 0) this.#expected.delete(id)
    }
    if (!isEcho) this.#deliver(gvk, change)
  }

  /** Stops expecting the echoes that can no longer reach this key. */
  forget(unreachable: (gvk: string, key: string, version: string) => boolean): void {
    for (const [id, { inFlight, versions }] of this.#expected) {
      const space = id.indexOf(' ')
      if (inFlight === 0 && unreachable(id.slice(0, space), id.slice(space + 1), versions.at(-1) ?? ''))
        this.#expected.delete(id)
    }
  }

  #expect(id: string): Expected {
    let expected = this.#expected.get(id)
    if (!expected) this.#expected.set(id, (expected = { inFlight: 0, versions: [], held: [] }))
    return expected
  }
}
