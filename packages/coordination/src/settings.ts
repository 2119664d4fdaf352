import { checkOptions, type Duration, toMilliseconds, UsageError } from 'keelson/decoder'
import { checkNamespaces } from 'keelson/informer'
import { digest } from 'keelson/ownership'

export interface LeaseOptions {
  /** Where the Leases are. Default: the client's namespace, which in a Pod is the Pod's. */
  readonly namespace?: string | undefined
  /** Replicas work together if this is the same. Default: the operator's name. */
  readonly leaseName?: string | undefined
  /** How long the others wait for a replica that has fallen silent. Default: 15 s. */
  readonly leaseDuration?: Duration | undefined
  /** How long a replica works on without a renewal. Default: two thirds of `leaseDuration`. */
  readonly renewDeadline?: Duration | undefined
  /** How often it renews. Default: a fifth of `renewDeadline`. */
  readonly retryPeriod?: Duration | undefined
}

/** Checked `LeaseOptions`, in milliseconds. */
export interface LeaseSettings {
  readonly namespace: string | undefined
  readonly leaseName: string
  readonly leaseDuration: number
  readonly renewDeadline: number
  readonly retryPeriod: number
}

const OPTIONS = ['namespace', 'leaseName', 'leaseDuration', 'renewDeadline', 'retryPeriod']
const SUBDOMAIN = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/
const LONGEST_LEASE = 24 * 3_600_000

const isName = (name: unknown, longest: number): boolean =>
  typeof name === 'string' && name.length <= longest && SUBDOMAIN.test(name)

/** `name` if an object may be called that, else what is left of it and a digest that keeps it distinct. */
export function objectName(name: string, longest: number): string {
  if (isName(name, longest)) return name
  const suffix = digest(name)
  const start = name.toLowerCase().slice(0, longest - suffix.length - 1)
  return [...(start.match(/[a-z0-9]+/g) ?? []), suffix].join('-')
}

export function leaseSettings(operator: string, options: LeaseOptions): LeaseSettings {
  checkOptions('"leaderElection"', options, OPTIONS)
  const { namespace, leaseName = objectName(operator, 253) } = options
  if (namespace !== undefined) checkNamespaces([namespace], '"leaderElection.namespace"')
  if (!isName(leaseName, 253)) {
    throw new UsageError(
      `"leaderElection.leaseName" must be lower-case letters, digits, "-" and ".", not ${JSON.stringify(leaseName)}`,
    )
  }
  const timing = (option: 'leaseDuration' | 'renewDeadline' | 'retryPeriod', otherwise: number): number =>
    toMilliseconds(options[option] ?? otherwise, `"leaderElection.${option}"`)
  const leaseDuration = timing('leaseDuration', 15_000)
  const renewDeadline = timing('renewDeadline', (leaseDuration * 2) / 3)
  const retryPeriod = timing('retryPeriod', renewDeadline / 5)
  if (leaseDuration < 1000 || leaseDuration > LONGEST_LEASE)
    throw new UsageError(`"leaderElection.leaseDuration" must be from 1 s to 24 h, not ${leaseDuration} ms`)
  if (!(leaseDuration > renewDeadline && renewDeadline > retryPeriod && retryPeriod > 0)) {
    throw new UsageError(
      `"leaderElection" needs leaseDuration > renewDeadline > retryPeriod > 0, but they are ${leaseDuration}, ${Math.round(renewDeadline)} and ${Math.round(retryPeriod)} ms`,
    )
  }
  return { namespace, leaseName, leaseDuration, renewDeadline, retryPeriod }
}
