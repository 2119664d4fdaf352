import { randomBytes } from 'node:crypto'
import { KeelsonError } from 'keelson/decoder'
import type { Lease } from 'keelson/kinds'
import { CLAIMS_ANNOTATION, encodeClaims, GROUP_LABEL } from './claims.ts'
import type { Leases } from './leases.ts'
import { type LeaseSettings, objectName } from './settings.ts'
import { type LeaseLostError, now, Tenure } from './tenure.ts'

/** The Lease by which one replica shows that it is alive, and says which slots it claims. */
export class MemberLease {
  readonly name: string
  readonly group: string
  readonly tenure: Tenure
  readonly #leases: Leases
  readonly #retryPeriod: number
  /** As last read or written. */
  #lease: Lease | undefined
  /** The claims that are certain to be stored. */
  #stored: string | undefined
  #mayExist = false
  #renewAt = 0

  constructor(leases: Leases, settings: LeaseSettings, onLoss: (error: LeaseLostError) => void) {
    this.group = objectName(settings.leaseName, 63)
    this.name = `${this.group}-shard-${randomBytes(6).toString('hex')}`
    this.tenure = new Tenure(`${leases.namespace}/${this.name}`, settings.renewDeadline, onLoss)
    this.#leases = leases
    this.#retryPeriod = settings.retryPeriod
  }

  get renewAt(): number {
    return this.#renewAt
  }

  /** Writes if the claims have changed or a renewal is due. Resolves once they are stored. */
  async publish(claims: string, signal: AbortSignal): Promise<void> {
    if (claims === this.#stored && performance.now() < this.#renewAt && this.tenure.isValid) return
    const sent = now()
    await this.#write(claims, signal)
    signal.throwIfAborted()
    this.#renewAt = this.tenure.renew(sent) ? sent.monotonic + this.#retryPeriod : 0
  }

  /** Withdraws its claims first, since those of a Lease that is merely deleted stand until it expires. */
  async remove(signal: AbortSignal): Promise<void> {
    if (!this.#mayExist) return
    await this.#leases.delete(await this.#write(encodeClaims(new Map()), signal), signal)
    this.#lease = this.#stored = undefined
    this.#mayExist = false
  }

  async #write(claims: string, signal: AbortSignal): Promise<Lease> {
    this.#stored = undefined
    this.#mayExist = true
    for (let attempt = 0; attempt < 3; attempt++) {
      const known = this.#lease?.metadata
      const metadata = {
        ...known,
        name: this.name,
        labels: { ...known?.labels, [GROUP_LABEL]: this.group },
        annotations: { ...known?.annotations, [CLAIMS_ANNOTATION]: claims },
      }
      const written = await this.#leases.write({ metadata, spec: this.#leases.heldSpec(this.#lease) }, signal)
      if (written) {
        this.#stored = claims
        return (this.#lease = written)
      }
      this.#lease = await this.#leases.get(this.name, signal)
      if (!this.#lease) this.tenure.lose('it has been deleted')
    }
    throw new KeelsonError(`Somebody else keeps writing the Lease ${this.name}`)
  }
}
