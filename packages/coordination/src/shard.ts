import type { Assignment, AssignmentListener } from 'keelson/reconciler'
import type { BodyShare } from './body-share.ts'
import { containing, slotOf, type Slots, slotsOf } from './slots.ts'
import { LeaseLostError, type Tenure } from './tenure.ts'

export interface ShardHost {
  readonly tenure: Tenure
  /** Disposed once the controller has stopped and its runs have ended. */
  join(shard: Shard): Disposable
  /** The last run in the slots that were given up has ended. */
  drained(): void
}

/** The keys of one controller that this replica has. */
export class Shard implements Assignment {
  readonly controller: string
  readonly bodies: BodyShare
  /** Its caches have been filled. */
  ready = false
  readonly #host: ShardHost
  /** How many runs each slot has in progress. */
  readonly #runs = new Map<number, number>()
  /** Slots that have been given up, whose runs may finish. No other run starts there. */
  readonly #draining = new Set<number>()
  #held: Slots = 0n
  #holds = containing(0n)
  #listener: AssignmentListener | undefined

  constructor(controller: string, bodies: BodyShare, host: ShardHost) {
    this.controller = controller
    this.bodies = bodies
    this.#host = host
  }

  get held(): Slots {
    return this.#held
  }

  /** The slots that have a run in progress, even an aborted one. */
  get busy(): Slots {
    return slotsOf(this.#runs.keys())
  }

  readonly needsBody = (name: string): boolean => this.bodies.includes(name)

  claim(name: string): boolean {
    if (!this.#holds(name) || !this.#host.tenure.isValid) return false
    const slot = slotOf(name)
    this.#runs.set(slot, (this.#runs.get(slot) ?? 0) + 1)
    return true
  }

  release(name: string): void {
    const slot = slotOf(name)
    const runs = this.#runs.get(slot)! - 1
    if (runs > 0) return void this.#runs.set(slot, runs)
    this.#runs.delete(slot)
    if (this.#draining.delete(slot) && this.#draining.size === 0) this.#host.drained()
  }

  owns(name: string): boolean {
    return this.#holds(name)
  }

  assertHeld(name: string): void {
    if (!this.#host.tenure.isValid || !(this.#holds(name) || this.#draining.has(slotOf(name))))
      throw new LeaseLostError(`This replica no longer has the key ${name} of controller ${this.controller}`)
  }

  subscribe(listener: AssignmentListener): Disposable {
    this.#listener = listener
    return this.#host.join(this)
  }

  /** Makes these the slots in which runs may start. */
  hold(slots: Slots): void {
    if (slots === this.#held) return
    const [gained, givenUp] = [slots & ~this.#held, this.#held & ~slots]
    for (const slot of this.#runs.keys()) if (givenUp & slotsOf([slot])) this.#draining.add(slot)
    this.#held = slots
    this.#holds = containing(slots)
    this.#listener?.changed(containing(gained))
  }

  lose(reason: Error): void {
    this.#listener?.lost(reason)
    this.hold(0n)
    this.#draining.clear()
  }
}
