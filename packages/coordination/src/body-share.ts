import type { WatchManager } from 'keelson/watch-manager'
import { Timer } from 'keelson/workqueue'
import { ALL_SLOTS, containing, type Slots } from './slots.ts'

/** About what a list takes per object. */
const MILLISECONDS_PER_OBJECT = 0.1

/** The slots of one controller whose bodies are cached. Any other body is fetched when it is read. */
export class BodyShare {
  #wanted: Slots | undefined
  #kept: Slots | undefined
  #keeps = containing(0n)
  /** Some cache has been filled by what `includes` said. */
  #isInUse = false
  /** Some cache has been filled by answers that have changed since. */
  #isMixed = false
  /** Since the last list, some cache may have kept every body although it has objects of other slots. */
  #keptAll = false

  /** The caches should be listed again, for them to hold what is wanted. */
  get isStale(): boolean {
    return this.#isMixed || this.#kept !== this.#wanted
  }

  includes(name: string): boolean {
    this.#isInUse = true
    return this.#keeps(name)
  }

  /** Gives how soon a list would help. A list that is `underWay` follows the change from here on. */
  want(slots: Slots, underWay: boolean): 'now' | 'later' | undefined {
    if (slots === this.#wanted) return undefined
    const keptNothing = this.#wanted === undefined && this.#isInUse
    this.#wanted = slots
    if (underWay || !this.#isInUse) {
      this.#keptAll = this.settle() && this.#isInUse
      this.#isMixed = this.#isInUse
    }
    return keptNothing ? 'now' : 'later'
  }

  /** The caller lists the caches again. Tells whether that includes those that have dropped no body. */
  settle(): boolean {
    const keptAll = this.#keptAll || this.#kept === ALL_SLOTS
    this.#keptAll = false
    this.#kept = this.#wanted
    this.#keeps = containing(this.#wanted ?? 0n)
    this.#isMixed = false
    return keptAll
  }
}

/**
 * Lists the caches again when the shares have changed. It waits for them to stay as they are for about
 * as long as the lists will take, so that a rolling update does not cost a list for each of its steps.
 */
export class Refilter implements Disposable {
  readonly #watches: WatchManager
  readonly #shares: () => BodyShare[]
  readonly #shortestWait: number
  #timer: Timer | undefined

  constructor(watches: WatchManager, shares: () => BodyShare[], shortestWait: number) {
    this.#watches = watches
    this.#shares = shares
    this.#shortestWait = shortestWait
  }

  request(when: 'now' | 'later'): void {
    this[Symbol.dispose]()
    if (when === 'now') return this.#run()
    const objects = this.#watches.open.reduce(
      (sum, { cache }) => sum + (cache.filtersBodies ? cache.objects : 0),
      0,
    )
    this.#timer = new Timer(Math.max(this.#shortestWait, objects * MILLISECONDS_PER_OBJECT), () =>
      this.#run(),
    )
  }

  [Symbol.dispose](): void {
    this.#timer?.[Symbol.dispose]()
  }

  #run(): void {
    const stale = this.#shares().filter(({ isStale }) => isStale)
    if (stale.length === 0) return
    this.#watches.refilterBodies({ wholeToo: stale.map((share) => share.settle()).includes(true) })
  }
}
