import { readFileSync } from 'node:fs'
import { ConfigError } from './errors.ts'

/** What proves who is calling. It goes on the wire and nowhere else. */
export interface Credential {
  /** The value of the `Authorization` header. */
  readonly authorization?: string | undefined
  /** Other headers: names and values, in turn. */
  readonly headers?: readonly string[] | undefined
  /** PEM. */
  readonly cert?: string | undefined
  readonly key?: string | undefined
  /** When to get a new one, as `Date.now()` counts. */
  readonly expires: number
}

export type CredentialSource = (context: {
  /** Aborts when the client closes. */
  signal: AbortSignal
  /** The server has refused the last credential. */
  rejected: boolean
}) => Promise<Credential>

/** Holds the current credential. However many calls need a new one, the source is asked once. */
export class Credentials {
  readonly #source: CredentialSource
  readonly #signal: AbortSignal
  #current: Credential | undefined
  #loading: Promise<Credential> | undefined
  #rejected = false

  constructor(source: CredentialSource, signal: AbortSignal) {
    this.#source = source
    this.#signal = signal
  }

  /** The credential, if there is no need to `load` one. */
  get fresh(): Credential | undefined {
    return this.#current && Date.now() < this.#current.expires ? this.#current : undefined
  }

  load(): Promise<Credential> {
    return (this.#loading ??= this.#source({ signal: this.#signal, rejected: this.#rejected })
      .then((credential) => {
        this.#rejected = false
        return (this.#current = credential)
      })
      .finally(() => (this.#loading = undefined)))
  }

  /** Forgets a credential that got a 401, unless a newer one has replaced it. */
  reject(credential: Credential): void {
    if (this.#current !== credential) return
    this.#current = undefined
    this.#rejected = true
  }
}

/** `what` names the file in the error. A byte-order mark is dropped. */
export function readConfigFile(path: string, what: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path))
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException
    const cause =
      code === 'ERR_ENCODING_INVALID_ENCODED_DATA' ? 'it is not UTF-8 text; save it as UTF-8' : code
    throw new ConfigError(`Cannot read ${what} ${path}: ${cause}`)
  }
}

/** `origin` names where the token is from. It is checked here, as an HTTP library's error might quote it. */
export function bearer(token: unknown, origin: string): string {
  if (typeof token === 'string' && /^[ -~]+$/.test(token.trim())) return `Bearer ${token.trim()}`
  throw new ConfigError(`The token from ${origin} is empty, or is not one line of ASCII text`)
}
