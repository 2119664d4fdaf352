import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { createSecureContext } from 'node:tls'
import { KeelsonError } from 'keelson/decoder'
import type { Logger } from 'keelson/watch-manager'
import type { KeyPair, WebhookServer } from '../server.ts'
import { certificateOf } from './pair.ts'

/** Files are polled, since a watch on them misses the swap of a symbolic link that updates a mounted Secret. */
export const MOUNT_INTERVAL = 1000

/** Serves the last good pair of `tls.crt` and `tls.key` in a folder. */
export class MountedCertificate {
  readonly #folder: string
  readonly #server: WebhookServer
  readonly #log: Logger
  #served: KeyPair | undefined
  #complaint: string | undefined

  constructor(folder: string, server: WebhookServer, log: Logger) {
    this.#folder = folder
    this.#server = server
    this.#log = log
  }

  /** Throws only while there has been no good pair. */
  async load(): Promise<void> {
    try {
      await this.#swap()
      this.#complaint = undefined
    } catch (error) {
      const complaint = `Cannot use tls.crt and tls.key in ${this.#folder}: ${(error as Error).message}`
      if (!this.#served)
        throw new KeelsonError(
          `${complaint}. Mount them there, or set "certDir" or "manage" in "webhookServer"`,
        )
      if (complaint !== this.#complaint) this.#log.warn(`${complaint}. The last good pair is still served`)
      this.#complaint = complaint
    }
  }

  async #swap(): Promise<void> {
    const read = async (name: string): Promise<string> =>
      new TextDecoder().decode(await readFile(join(this.#folder, name)))
    const pair = { cert: await read('tls.crt'), key: await read('tls.key') }
    if (pair.cert === this.#served?.cert && pair.key === this.#served.key) return
    const { validFromDate: from, validToDate: to } = certificateOf(pair)
    // This also reads the rest of the chain, which may be half written.
    createSecureContext(pair)
    const now = new Date()
    if (now < from || now > to) {
      const problem = `the certificate is valid only from ${from.toISOString()} to ${to.toISOString()}`
      if (this.#served) throw new KeelsonError(problem)
      this.#log.warn(`The API server will not call the webhooks: ${problem}`)
    }
    this.#server.use((this.#served = pair))
    this.#log.info({ expires: to }, 'Serving the mounted webhook certificate')
  }
}
