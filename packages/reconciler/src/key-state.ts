import { isKindSet, isNewer } from 'keelson/decoder'
import type { Change, KindCache } from 'keelson/informer'
import type { Normalised } from 'keelson/ownership'
import { Dependencies, type Dependent, Echoes, type Holder } from 'keelson/watch-manager'
import type { Controller } from './controller.ts'
import type { Environment } from './environment.ts'

export interface KeyHost {
  readonly environment: Environment
  readonly holder: Holder
  isOwn(key: string, gvk: string, change: Change): boolean
  /** A change that is not the echo of the key's own write, or none if the kind has become available. */
  deliver(key: string, gvk: string, change: Change | undefined): void
}

interface Started {
  /** What it reconciles, and the UID of the object that asked for it. */
  readonly identity: string
  readonly running: Disposable
  wanted: boolean
}

/** What is kept for one key from run to run. A key that touches nothing but its own object has none. */
export class KeyState implements Dependent, Disposable {
  readonly dependencies: Dependencies
  readonly echoes: Echoes
  /** The UID of the object, if it was seen being deleted with its children orphaned. */
  orphaning: string | undefined
  /** The object has left a narrowed cache with our finalizer. */
  departed = false
  /** A digest of a status and of a patch that left it as it was, since the server fills in or drops fields. */
  idleStatusPatch: string | undefined
  lastFailure: { readonly message: string; readonly loggedAt: number } | undefined
  readonly #key: string
  readonly #host: KeyHost
  #normalised: Normalised | undefined
  #started: Map<string, Started> | undefined

  constructor(key: string, host: KeyHost) {
    this.#key = key
    this.#host = host
    this.dependencies = new Dependencies(host.environment.watches, host.holder, this)
    this.echoes = new Echoes((gvk, change) => host.deliver(key, gvk, change))
  }

  get normalised(): Normalised {
    return (this.#normalised ??= new Map())
  }

  get isEmpty(): boolean {
    return (
      this.dependencies.isEmpty &&
      this.echoes.isEmpty &&
      !this.orphaning &&
      !this.departed &&
      !this.idleStatusPatch &&
      !this.lastFailure &&
      !this.#started?.size
    )
  }

  wake(gvk: string, change: Change | undefined): void {
    if (!change) this.#host.deliver(this.#key, gvk, undefined)
    // The key's own object reaches it through its feed, and one echo must not be counted twice.
    else if (!this.#host.isOwn(this.#key, gvk, change)) this.echoes.filter(gvk, change)
  }

  keepRunning(controller: Controller, askedBy: string): void {
    const { name, subject: kinds } = controller
    const identity = `${askedBy} ${isKindSet(kinds) ? JSON.stringify(kinds) : (kinds?.gvk ?? '')}`
    const started = (this.#started ??= new Map<string, Started>()).get(name)
    if (started?.identity === identity) return void (started.wanted = true)
    started?.running[Symbol.dispose]()
    this.#started.delete(name)
    this.#started.set(name, { identity, running: this.#host.environment.add(controller), wanted: true })
  }

  /** A run that succeeded replaces what the key holds; any other adds to it. `own` is the object's cache. */
  endRun(succeeded: boolean, own: KindCache | undefined): void {
    this.dependencies.endRun(succeeded)
    this.echoes.forget((gvk, key, version) => {
      const cache = gvk === own?.kind.gvk ? own : this.dependencies.cacheOf(gvk)
      return !isNewer(version, cache?.informers.holding(key)?.store.version ?? version)
    })
    for (const [name, started] of this.#started ?? []) {
      if (succeeded && !started.wanted) {
        started.running[Symbol.dispose]()
        this.#started?.delete(name)
      }
      started.wanted = false
    }
  }

  [Symbol.dispose](): void {
    this.dependencies[Symbol.dispose]()
    for (const { running } of this.#started?.values() ?? []) running[Symbol.dispose]()
    this.#started = undefined
  }
}
