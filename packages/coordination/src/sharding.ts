import { isKindSet } from 'keelson/decoder'
import { SeriesSet } from 'keelson/metrics'
import type { Assignment, Controller, Environment } from 'keelson/reconciler'
import { LRUCache } from 'lru-cache'
import { BodyShare, Refilter } from './body-share.ts'
import { type Claim, encodeClaims, GROUP_LABEL } from './claims.ts'
import { LeaseLoop } from './lease-loop.ts'
import { Leases } from './leases.ts'
import { MemberLease } from './member-lease.ts'
import { Peers } from './peers.ts'
import { shardingRules } from './rules.ts'
import type { LeaseSettings } from './settings.ts'
import { Shard } from './shard.ts'
import { shareOf, sizeOf, SLOTS, type Slots } from './slots.ts'
import { Trouble } from './trouble.ts'

const MEMBERS = { name: 'keelson_shard_members', help: 'Replicas that share the keys of a controller.' }
const SHARE = {
  name: 'keelson_shard_share',
  help: 'The part of the keys that this replica has, from 0 to 1.',
}
/** How often a controller that is starting looks at its caches. */
const STARTING_MILLISECONDS = 50

/**
 * Spreads the keys of sharded controllers over the replicas that run them.
 *
 * Hashing says which slots a member wants. To take one, it stores a claim in its own Lease, and then
 * lists the others' and finds none on that slot. Of two members that do so, the later sees the earlier.
 * A claim is withdrawn once the slot's runs have ended, or goes with a Lease that has expired.
 */
export class Sharding {
  readonly #environment: Environment
  readonly #leases: Leases
  readonly #own: MemberLease
  readonly #peers: Peers
  readonly #trouble: Trouble
  readonly #loop: LeaseLoop
  readonly #refilter: Refilter
  readonly #shards = new Map<Shard, Controller>()
  /** By the other members' names. */
  readonly #shares = new LRUCache<string, Slots>({ max: 64 })
  #watch: Disposable | undefined
  #loss: Error | undefined
  #closed = false

  constructor(environment: Environment, settings: LeaseSettings) {
    const { client, log, watches } = environment
    this.#environment = environment
    const leases = (this.#leases = new Leases(client, settings))
    const own = (this.#own = new MemberLease(leases, settings, (error) => this.#lost(error)))
    this.#peers = new Peers(leases, `${GROUP_LABEL}=${own.group}`, own.name, () => this.#loop.wake())
    this.#trouble = new Trouble(log, 'Sharding', leases.namespace, shardingRules())
    this.#loop = new LeaseLoop(
      { step: (signal) => this.#step(signal), release: (signal) => own.remove(signal) },
      this.#trouble,
      settings,
    )
    const shares = (): BodyShare[] => [...this.#shards.keys()].map(({ bodies }) => bodies)
    this.#refilter = new Refilter(watches, shares, settings.retryPeriod)
  }

  /** The replica is a member for as long as any of these is subscribed to. */
  assignmentFor(controller: Controller): Assignment {
    const shard = new Shard(controller.name, new BodyShare(), {
      tenure: this.#own.tenure,
      join: (it) => this.#join(it, controller),
      drained: () => this.#loop.wake(),
    })
    if (this.#watch) this.#planBodies(shard)
    return shard
  }

  problems(): string[] {
    if (this.#shards.size === 0) return []
    return this.#loss ? [this.#loss.message, ...this.#trouble.problems] : this.#trouble.problems
  }

  /** Never rejects. `release`: all work has ended. */
  stop(release: boolean): Promise<void> {
    this.#closed = true
    return this.#withdraw(release)
  }

  #join(shard: Shard, controller: Controller): Disposable {
    const series = new SeriesSet(this.#environment.registry, { controller: controller.name })
    series.gauge(MEMBERS, () => this.#others(shard, false).length + Number(shard.ready))
    series.gauge(SHARE, () => sizeOf(shard.held) / SLOTS)
    this.#shards.set(shard, controller)
    if (!this.#closed) this.#loop.start()
    this.#loop.wake()
    return {
      [Symbol.dispose]: () => {
        series[Symbol.dispose]()
        this.#shards.delete(shard)
        shard.hold(0n)
        if (this.#shards.size === 0) void this.#withdraw(true)
        else this.#loop.wake()
      },
    }
  }

  #withdraw(release: boolean): Promise<void> {
    this.#own.tenure.end()
    this.#refilter[Symbol.dispose]()
    this.#watch?.[Symbol.dispose]()
    this.#watch = undefined
    return this.#loop.stop(release)
  }

  #lost(error: Error): void {
    this.#loss = error
    this.#environment.log.warn(`${error.message}. Sharded controllers stop until this replica has rejoined`)
    for (const shard of this.#shards.keys()) shard.lose(error)
  }

  async #step(signal: AbortSignal): Promise<number> {
    const [own, peers] = [this.#own, this.#peers]
    if (!this.#watch) await this.#begin(signal)
    const claims = this.#plan()
    await own.publish(encodeClaims(new Map([...claims].map(([it, claim]) => [it.controller, claim]))), signal)
    if (own.tenure.isValid && this.#loss) {
      this.#loss = undefined
      this.#environment.log.info('Rejoined the shards')
    }
    if (this.#trouble.has('watch') || this.#free(claims).size > 0) {
      await peers.refresh(signal)
      signal.throwIfAborted()
      this.#take(this.#free(claims))
    }
    await peers.reap(signal)
    const isStarting = this.#shards.keys().some(({ ready }) => !ready)
    return Math.min(
      own.renewAt,
      peers.nextExpiry,
      isStarting ? performance.now() + STARTING_MILLISECONDS : Infinity,
    )
  }

  async #begin(signal: AbortSignal): Promise<void> {
    await this.#peers.refresh(signal)
    signal.throwIfAborted()
    this.#watch = this.#leases.watch(
      { labels: { [GROUP_LABEL]: this.#own.group } },
      {
        changed: (lease) => this.#peers.changed(lease),
        deleted: (lease) => this.#peers.deleted(lease),
        failing: (error) => this.#trouble.set('watch', error),
      },
    )
  }

  /** Gives up what is no longer wanted, and says what to claim. */
  #plan(): Map<Shard, Claim> {
    const claims = new Map<Shard, Claim>()
    for (const [shard, controller] of this.#shards) {
      this.#planBodies(shard)
      shard.ready ||= this.#isWarm(controller)
      const wanted = this.#wanted(shard)
      shard.hold(shard.held & wanted)
      claims.set(shard, { ready: shard.ready, slots: wanted | shard.busy })
    }
    return claims
  }

  /** A controller that is starting expects those that start with it to get their shares too. */
  #planBodies(shard: Shard): void {
    const starting = !shard.ready
    const when = shard.bodies.want(this.#shareAmong(this.#others(shard, starting)), starting)
    if (when) this.#refilter.request(when)
  }

  /** Until then its keys are better off where they are. */
  #isWarm({ name, subject }: Controller): boolean {
    return this.#environment.watches.open.every(({ holders, state, cache }) => {
      const isSubject = subject && !isKindSet(subject) && subject.gvk === cache.kind.gvk
      const isCold = state.phase === 'syncing' || (isSubject && state.phase === 'unavailable')
      return !isCold || !Object.hasOwn(holders, name)
    })
  }

  /** The slots that are claimed and wanted, and that nobody else is known to claim. */
  #free(claims: ReadonlyMap<Shard, Claim>): Map<Shard, Slots> {
    const free = new Map<Shard, Slots>()
    for (const [shard, claim] of claims) {
      if (!this.#shards.has(shard)) continue
      const slots = claim.slots & this.#wanted(shard) & ~shard.held & ~this.#peers.claimed(shard.controller)
      if (slots) free.set(shard, slots)
    }
    return free
  }

  #take(free: ReadonlyMap<Shard, Slots>): void {
    if (free.size === 0 || !this.#own.tenure.isValid) return
    const { watches, log } = this.#environment
    watches.catchUp()
    for (const [shard, slots] of free) {
      shard.hold(shard.held | slots)
      const members = this.#others(shard, false).length + 1
      log.info({ controller: shard.controller, members, share: sizeOf(shard.held) / SLOTS }, 'Took over keys')
    }
  }

  #wanted(shard: Shard): Slots {
    return shard.ready ? this.#shareAmong(this.#others(shard, false)) : 0n
  }

  #others({ controller }: Shard, orStarting: boolean): string[] {
    return this.#peers.running(controller, { orStarting })
  }

  #shareAmong(others: readonly string[]): Slots {
    const key = others.join()
    const share = this.#shares.get(key) ?? shareOf(this.#own.name, others)
    this.#shares.set(key, share)
    return share
  }
}
