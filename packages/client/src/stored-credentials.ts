import { createSecureContext } from 'node:tls'
import { bearer, type Credential, type CredentialSource, readConfigFile } from './credentials.ts'
import { ConfigError } from './errors.ts'

/** Credentials that are in a kubeconfig, or in files that something else may rotate. */
export interface StoredCredentials {
  readonly token?: string | undefined
  readonly tokenFile?: string | undefined
  readonly username?: string | undefined
  readonly password?: string | undefined
  readonly cert?: string | undefined
  readonly certFile?: string | undefined
  readonly key?: string | undefined
  readonly keyFile?: string | undefined
}

const REREAD_AFTER = 2000

export function checkKeyPair({ cert, key }: Pick<Credential, 'cert' | 'key'>, origin: string): void {
  if (!cert && !key) return
  if (!cert || !key) throw new ConfigError(`A client certificate and its key go together; ${origin} has one`)
  try {
    createSecureContext({ cert, key })
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException
    throw new ConfigError(
      `The client certificate and key from ${origin} are not a matching PEM pair (${code})`,
    )
  }
}

function authorizationOf(stored: StoredCredentials, origin: string): string | undefined {
  const { token, tokenFile, username, password = '' } = stored
  if (tokenFile) {
    try {
      return bearer(readConfigFile(tokenFile, 'the token file'), tokenFile)
    } catch (error) {
      // As for kubectl, the file comes first and an inline token stands in for it.
      if (!token) throw error
    }
  }
  if (token) return bearer(token, origin)
  return username ? `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}` : undefined
}

function read(stored: StoredCredentials, origin: string, last?: Credential): Credential {
  const { tokenFile, certFile, keyFile } = stored
  const cert = stored.cert ?? (certFile && readConfigFile(certFile, 'the client certificate'))
  const key = stored.key ?? (keyFile && readConfigFile(keyFile, 'the client key'))
  if (cert !== last?.cert || key !== last?.key) checkKeyPair({ cert, key }, origin)
  const expires = tokenFile || certFile || keyFile ? Date.now() + REREAD_AFTER : Infinity
  return { authorization: authorizationOf(stored, origin), cert, key, expires }
}

/** Throws at once if they cannot be read. Later, the last good ones outlast a file in mid-rotation. */
export function storedCredentials(stored: StoredCredentials, origin: string): CredentialSource {
  let last = read(stored, origin)
  return async () => {
    try {
      return (last = read(stored, origin, last))
    } catch {
      return { ...last, expires: Date.now() + REREAD_AFTER }
    }
  }
}
