import { isNewer } from 'keelson/decoder'
import type { Lease } from 'keelson/kinds'
import { type Claims, CLAIMS_ANNOTATION, decodeClaims } from './claims.ts'
import { durationOf, type LeaseListener, type Leases } from './leases.ts'
import { ALL_SLOTS, type Slots } from './slots.ts'

interface Peer {
  readonly lease: Lease
  /** Absent if they cannot be read, and then it may be working on anything. */
  readonly claims: Claims | undefined
  /** When this version was first seen, on the monotonic clock. */
  readonly seenAt: number
  /** Its Lease has been deleted, which it may not know yet. So its claims stand until it would have expired. */
  gone: boolean
}

/** More than clocks ever differ by. Without this, replicas that crash before a Lease can expire would leave one each. */
const ABANDONED_MILLISECONDS = 10 * 60_000

const expiryOf = ({ seenAt, lease }: Peer): number => seenAt + durationOf(lease)
const claimsText = ({ metadata }: Lease): string | undefined => metadata.annotations?.[CLAIMS_ANNOTATION]

/** What one member knows of the others, from its watch and its lists. */
export class Peers implements Omit<LeaseListener, 'failing'> {
  readonly #leases: Leases
  readonly #selector: string
  readonly #self: string
  readonly #onChange: () => void
  /** By UID. */
  readonly #peers = new Map<string, Peer>()
  #hasListed = false

  /** `onChange` is not told of mere renewals. */
  constructor(leases: Leases, selector: string, self: string, onChange: () => void) {
    this.#leases = leases
    this.#selector = selector
    this.#self = self
    this.#onChange = onChange
  }

  get nextExpiry(): number {
    return Math.min(...this.#peers.values().map(expiryOf))
  }

  /** The names of the members that run the controller, sorted. */
  running(controller: string, { orStarting }: { orStarting: boolean }): string[] {
    return [...this.#peers.values()]
      .filter(
        ({ gone, claims }) =>
          !gone && (orStarting ? claims?.has(controller) : claims?.get(controller)?.ready),
      )
      .map(({ lease }) => lease.metadata.name)
      .sort()
  }

  claimed(controller: string): Slots {
    let slots = 0n
    for (const { claims } of this.#peers.values())
      slots |= claims ? (claims.get(controller)?.slots ?? 0n) : ALL_SLOTS
    return slots
  }

  changed(lease: Lease): void {
    const known = this.#peers.get(lease.metadata.uid)
    if (!known || isNewer(lease.metadata.resourceVersion, known.lease.metadata.resourceVersion))
      this.#see(lease)
  }

  deleted(lease: Lease): void {
    const known = this.#peers.get(lease.metadata.uid)
    if (!known) return
    // The deletion has a version of its own, and is no sign of life.
    if (lease.spec?.renewTime !== known.lease.spec?.renewTime) this.changed(lease)
    this.#peers.get(lease.metadata.uid)!.gone = true
    this.#onChange()
  }

  /** Afterwards, every claim that was stored before the call is known. */
  async refresh(signal: AbortSignal): Promise<void> {
    const began = performance.now()
    const listed = await this.#leases.list(this.#selector, signal)
    const uids = new Set(listed.map(({ metadata }) => metadata.uid))
    for (const [uid, peer] of this.#peers) if (!uids.has(uid) && peer.seenAt < began) peer.gone = true
    for (const lease of listed) {
      const known = this.#peers.get(lease.metadata.uid)
      // The watch may have overtaken the list. Otherwise the list is right, even if an etcd restore made it older.
      if (known && known.seenAt >= began) this.changed(lease)
      else if (known?.lease.metadata.resourceVersion !== lease.metadata.resourceVersion) this.#see(lease)
    }
    if (this.#hasListed) return
    this.#hasListed = true
    const isAbandoned = (lease: Lease): boolean =>
      Date.now() - Date.parse(lease.spec?.renewTime ?? '') > durationOf(lease) + ABANDONED_MILLISECONDS
    await Promise.all(listed.filter(isAbandoned).map((lease) => this.#leases.delete(lease, signal)))
  }

  /**
   * Forgets the members whose Leases have expired. Deleting the very version that was seen proves that
   * it was not renewed, however far behind the watch is.
   */
  async reap(signal: AbortSignal): Promise<void> {
    const expired = [...this.#peers].filter(([, peer]) => expiryOf(peer) <= performance.now())
    const reaped = await Promise.all(
      expired.map(
        async ([uid, { gone, lease }]) =>
          (gone || (await this.#leases.delete(lease, signal))) && this.#peers.delete(uid),
      ),
    )
    if (reaped.includes(false)) await this.refresh(signal)
  }

  #see(lease: Lease): void {
    const { uid, name } = lease.metadata
    if (name === this.#self) return
    const known = this.#peers.get(uid)
    const isRenewal = known && !known.gone && claimsText(known.lease) === claimsText(lease)
    const claims = isRenewal ? known.claims : decodeClaims(claimsText(lease))
    this.#peers.set(uid, { lease, claims, seenAt: performance.now(), gone: false })
    if (!isRenewal) this.#onChange()
  }
}
