import { jsonEqual, microTime } from 'keelson/decoder'
import type { Lease } from 'keelson/kinds'
import { SeriesSet } from 'keelson/metrics'
import type { Assignment, AssignmentListener, Environment } from 'keelson/reconciler'
import { LeaseLoop } from './lease-loop.ts'
import { durationOf, Leases } from './leases.ts'
import { electionRules } from './rules.ts'
import type { LeaseSettings } from './settings.ts'
import { LeaseLostError, now, Tenure } from './tenure.ts'
import { Trouble } from './trouble.ts'

const STATUS = {
  name: 'leader_election_master_status',
  help: 'Whether this replica is the leader of the named Lease: 1 if it is, 0 on standby.',
}

/**
 * Gives every key to the holder of one Lease, by client-go's protocol. It campaigns for as long as a
 * controller is subscribed. Losing the Lease is final.
 */
export class Election implements Assignment {
  readonly #environment: Environment
  readonly #settings: LeaseSettings
  readonly #leases: Leases
  readonly #displayName: string
  readonly #tenure: Tenure
  readonly #trouble: Trouble
  readonly #loop: LeaseLoop
  readonly #series: SeriesSet
  readonly #listeners = new Set<AssignmentListener>()
  #leading = false
  #closed = false
  #watch: Disposable | undefined
  /** As last seen. Absent if there is none. */
  #lease: Lease | undefined
  /** The last step left `#lease` known, and the watch or this replica's own writes keep it so. */
  #isCurrent = false
  /** Until when another replica may be working, counted from when its record was seen to change. */
  #takenUntil = 0
  /** A write has been sent that names this replica, whether or not it was answered. */
  #mayHold = false

  constructor(environment: Environment, settings: LeaseSettings, onLoss: (error: LeaseLostError) => void) {
    const { leaseName, renewDeadline } = settings
    this.#environment = environment
    this.#settings = settings
    this.#leases = new Leases(environment.client, settings)
    const { namespace } = this.#leases
    this.#displayName = `${namespace}/${leaseName}`
    this.#tenure = new Tenure(this.#displayName, renewDeadline, (error) => {
      void this.stop(false)
      for (const listener of this.#listeners) listener.lost(error)
      onLoss(error)
    })
    this.#trouble = new Trouble(environment.log, 'Leader election', namespace, electionRules(leaseName))
    this.#loop = new LeaseLoop(
      { step: (signal) => this.#step(signal), release: (signal) => this.#release(signal) },
      this.#trouble,
      settings,
    )
    this.#series = new SeriesSet(environment.registry, { name: leaseName })
    this.#series.gauge(STATUS, () => Number(this.#tenure.isValid))
  }

  claim(): boolean {
    return this.#tenure.isValid
  }

  release(): void {}

  owns(): boolean {
    return this.#leading
  }

  assertHeld(): void {
    if (!this.#tenure.isValid)
      throw new LeaseLostError(`This replica no longer holds the Lease ${this.#displayName}`)
  }

  /** Dispose the subscription only once the listener's runs have ended. */
  subscribe(listener: AssignmentListener): Disposable {
    this.#listeners.add(listener)
    if (!this.#closed) this.#loop.start()
    return {
      [Symbol.dispose]: () => {
        if (this.#listeners.delete(listener) && this.#listeners.size === 0) void this.#withdraw(true)
      },
    }
  }

  problems(): string[] {
    return this.#listeners.size > 0 ? this.#trouble.problems : []
  }

  /** Never rejects. `release`: all work has ended. */
  stop(release: boolean): Promise<void> {
    this.#closed = true
    this.#series[Symbol.dispose]()
    return this.#withdraw(release)
  }

  #withdraw(release: boolean): Promise<void> {
    this.#leading = this.#isCurrent = false
    this.#tenure.end()
    this.#stopWatching()
    return this.#loop.stop(release)
  }

  async #step(signal: AbortSignal): Promise<number> {
    const { leaseName, retryPeriod } = this.#settings
    const began = performance.now()
    let mustRead = !this.#isCurrent || this.#trouble.has('watch')
    this.#isCurrent = false
    for (; ; mustRead = true) {
      if (mustRead) this.#observe(await this.#leases.get(leaseName, signal))
      if (this.#leading && this.#lease && !this.#leases.isOurs(this.#lease)) {
        const holder = this.#lease.spec?.holderIdentity
        this.#tenure.lose(holder ? `${holder} holds it now` : 'somebody else has released it')
      }
      signal.throwIfAborted()
      if (performance.now() < this.#takenUntil) {
        this.#standBy()
        this.#isCurrent = true
        return Math.min(this.#takenUntil, began + retryPeriod)
      }
      if (await this.#hold(signal)) {
        this.#isCurrent = true
        return began + retryPeriod
      }
      // A second conflict in a row is unusual enough to wait for.
      if (mustRead) return performance.now() + Math.min(retryPeriod, 100)
    }
  }

  /** Takes or renews the Lease. Gives `false` if it has changed meanwhile. */
  async #hold(signal: AbortSignal): Promise<boolean> {
    const { log, watches } = this.#environment
    const sent = now()
    const metadata = this.#lease?.metadata ?? { name: this.#settings.leaseName }
    this.#mayHold = true
    const written = await this.#leases.write({ metadata, spec: this.#leases.heldSpec(this.#lease) }, signal)
    signal.throwIfAborted()
    if (!written) return false
    this.#observe(written)
    if (!this.#tenure.renew(sent)) return false
    if (this.#leading) return true
    this.#stopWatching()
    watches.catchUp()
    this.#leading = true
    log.info({ lease: this.#displayName, identity: this.#leases.identity }, 'Became the leader')
    for (const listener of this.#listeners) listener.changed(() => true)
    return true
  }

  /** Times are never compared across machines. The holder of a Lease that vanishes keeps its time. */
  #observe(lease: Lease | undefined): void {
    if (lease && !jsonEqual(lease.spec, this.#lease?.spec)) {
      const isFree = !lease.spec?.holderIdentity || this.#leases.isOurs(lease)
      this.#takenUntil = isFree ? 0 : performance.now() + durationOf(lease)
    }
    this.#lease = lease
  }

  #standBy(): void {
    if (this.#watch) return
    const leader = this.#lease?.spec?.holderIdentity
    this.#environment.log.info({ lease: this.#displayName, leader }, 'Standing by')
    const observe = (lease: Lease | undefined): void => {
      this.#observe(lease)
      this.#loop.wake()
    }
    this.#watch = this.#leases.watch(
      { fields: { 'metadata.name': this.#settings.leaseName } },
      {
        changed: observe,
        deleted: () => observe(undefined),
        failing: (it) => this.#trouble.set('watch', it),
      },
    )
  }

  #stopWatching(): void {
    this.#watch?.[Symbol.dispose]()
    this.#watch = undefined
  }

  async #release(signal: AbortSignal): Promise<void> {
    while (this.#mayHold) {
      const lease = await this.#leases.get(this.#settings.leaseName, signal)
      if (!lease || !this.#leases.isOurs(lease)) break
      const time = microTime()
      const spec = { holderIdentity: '', leaseDurationSeconds: 1, acquireTime: time, renewTime: time }
      if (await this.#leases.write({ ...lease, spec: { ...lease.spec, ...spec } }, signal)) {
        this.#environment.log.info({ lease: this.#displayName }, 'Released the Lease')
        break
      }
    }
    this.#mayHold = false
  }
}
