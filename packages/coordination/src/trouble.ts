import { ApiError, ForbiddenError } from 'keelson/client'
import type { Logger } from 'keelson/watch-manager'
import type { LeaseRule } from './rules.ts'

/** A missing right, a missing namespace, or a refusal by admission: these stay until somebody acts. */
const LASTING = [400, 403, 404, 422]

/** What keeps a replica from using its Leases. Each trouble is logged once, however often it is met. */
export class Trouble {
  readonly #log: Logger
  readonly #purpose: string
  readonly #needs: string
  readonly #current = new Map<string, { message: string; lasting: boolean }>()

  constructor(log: Logger, purpose: string, namespace: string, rules: readonly LeaseRule[]) {
    this.#log = log
    this.#purpose = purpose
    this.#needs = `a Role in namespace ${namespace} with the rules ${JSON.stringify(rules)}`
  }

  get problems(): string[] {
    return [...new Set(this.#current.values().flatMap(({ lasting, message }) => (lasting ? [message] : [])))]
  }

  has(source: 'requests' | 'watch'): boolean {
    return this.#current.has(source)
  }

  /** Without an error, the source works again. */
  set(source: 'requests' | 'watch', error: Error | undefined): void {
    if (!error) {
      if (this.#current.delete(source) && this.#current.size === 0)
        this.#log.info(`${this.#purpose} has recovered`)
      return
    }
    const lasting = error instanceof ApiError && LASTING.includes(error.code)
    const cause =
      error instanceof ForbiddenError && error.missingRule
        ? `${error.user} lacks rights on Leases. Bind it to ${this.#needs}`
        : error.message
    const message = `${this.#purpose} is failing, and will keep trying: ${cause}`
    const isKnown = this.#current.values().some((known) => !lasting || known.message === message)
    this.#current.set(source, { message, lasting })
    if (!isKnown) this.#log[lasting ? 'error' : 'warn'](message)
  }
}
