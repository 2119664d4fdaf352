import { X509Certificate } from 'node:crypto'
import { type CredentialSource, readConfigFile } from './credentials.ts'
import { ConfigError } from './errors.ts'
import type { HeaderMap } from './repeated-headers.ts'

/** Where the API server is, how to trust it, and whom to call it as. */
export interface Endpoint {
  readonly server: URL
  readonly namespace: string
  /** PEM. Asked for each connection, so that a rotated file is seen. Absent: the system's CAs. */
  readonly ca?: (() => string) | undefined
  readonly insecure?: boolean | undefined
  readonly serverName?: string | undefined
  readonly proxy?: URL | undefined
  readonly impersonation?: HeaderMap | undefined
  readonly credentials: CredentialSource
}

/** Without user, password or a last slash: fit for a message, and for putting a path behind. */
export function displayUrl({ protocol, host, pathname }: URL): string {
  return `${protocol}//${host}${pathname.replace(/\/+$/, '')}`
}

/** `host:port` alone gets `scheme`. The text is never quoted, since a URL can hold a password. */
export function parseUrl(text: string, what: string, schemes: readonly string[], scheme: string): URL {
  const url = URL.parse(text.includes('://') ? text : `${scheme}://${text}`)
  if (url?.hostname && schemes.includes(url.protocol.slice(0, -1))) return url
  throw new ConfigError(
    `${what} is not a URL that starts with ${schemes.map((it) => `${it}://`).join(' or ')}`,
  )
}

export const hostOf = (url: URL): string => url.hostname.replace(/^\[(.*)\]$/, '$1')
export const portOf = (url: URL): number =>
  Number(url.port) || (url.protocol === 'https:' ? 443 : url.protocol === 'http:' ? 80 : 1080)

export function checkAuthority(pem: string, origin: string): string {
  try {
    new X509Certificate(pem)
    return pem
  } catch {
    throw new ConfigError(`The certificate authority in ${origin} is not a PEM certificate`)
  }
}

/** Throws at once if the file is of no use. Later, the last good content outlasts a file in mid-rotation. */
export function authorityFile(path: string): () => string {
  const read = (): string => checkAuthority(readConfigFile(path, 'the certificate authority'), path)
  let last = read()
  return () => {
    try {
      return (last = read())
    } catch {
      return last
    }
  }
}
