import type { X509Certificate } from 'node:crypto'
import { isIP } from 'node:net'
import type { KeyPair } from '../server.ts'
import { certificateOf } from './pair.ts'

// A certificate is trusted for a third of its life before it is served, served for a third, and trusted for
// a third more. So replicas and API servers need not change over at the same moment, or in any order.

export interface Certificates {
  readonly current: KeyPair
  readonly next: KeyPair
  /** The previous certificate, the current one and the next. */
  readonly bundle: string
}

export interface Needs {
  readonly hosts: readonly string[]
  /** In milliseconds. */
  readonly validity: number
}

/** A certificate is valid from this long before it was issued, for API servers whose clocks are behind. */
const BACKDATING = 3_600_000

export function toSecretData({ current, next, bundle }: Certificates): Record<string, string> {
  const files = {
    'tls.crt': current.cert,
    'tls.key': current.key,
    'next.crt': next.cert,
    'next.key': next.key,
    'ca.crt': bundle,
  }
  return Object.fromEntries(
    Object.entries(files).map(([name, text]) => [name, Buffer.from(text).toString('base64')]),
  )
}

/** `undefined` if anything is missing or damaged. */
export function fromSecretData(data: Readonly<Record<string, string>> = {}): Certificates | undefined {
  const file = (name: string): string => Buffer.from(data[name] ?? '', 'base64').toString()
  const [current, next] = ['tls', 'next'].map((it) => ({
    cert: file(`${it}.crt`),
    key: file(`${it}.key`),
  })) as [KeyPair, KeyPair]
  const bundle = file('ca.crt')
  try {
    return [current, next].every((pair) => certificateOf(pair) && bundle.includes(pair.cert))
      ? { current, next, bundle }
      : undefined
  } catch {
    return undefined
  }
}

function hostsOf({ subjectAltName = '' }: X509Certificate): string[] {
  return subjectAltName.split(', ').map((entry) => entry.slice(entry.indexOf(':') + 1))
}

const covers = (certificate: X509Certificate, host: string): boolean =>
  Boolean(isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host))

/** What should take the place of `held` now, or `held` itself. The certificate library loads only to issue. */
export async function renewed(
  held: Certificates | undefined,
  { hosts, validity }: Needs,
  now = Date.now(),
): Promise<Certificates> {
  const [current, next] = held ? [certificateOf(held.current), certificateOf(held.next)] : []
  // The hosts of other replicas stay, or each would replace the others' certificates for ever.
  const missing = hosts.filter((host) => !current || !covers(current, host))
  const issue = async (): Promise<KeyPair> =>
    (await import('./issue.ts')).issue(
      [...(current ? hostsOf(current) : []), ...missing],
      new Date(now - BACKDATING),
      new Date(now + validity),
    )
  const isEnding = ({ validFromDate, validToDate }: X509Certificate): boolean =>
    +validToDate - now < Math.min(validity, +validToDate - +validFromDate - BACKDATING) / 6
  const startAnew = !held || !current || !next || missing.length > 0 || isEnding(next)
  if (!startAnew && !isEnding(current) && now < +next.validFromDate + BACKDATING + validity / 3) return held
  const [serve, stage] = [startAnew ? await issue() : held.next, await issue()]
  return { current: serve, next: stage, bundle: (held?.current.cert ?? '') + serve.cert + stage.cert }
}
