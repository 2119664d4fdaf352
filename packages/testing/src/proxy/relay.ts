import { once } from 'node:events'
import { connect, createServer, type Socket } from 'node:net'
import { onFreePort } from '../ports.ts'

/** One client's TCP connection, piped to the TLS server behind the relay. */
export class Link {
  readonly id: number
  readonly #client: Socket
  readonly #server: Socket
  #stalls = 0

  constructor(id: number, client: Socket, port: number) {
    this.id = id
    this.#client = client
    const server = (this.#server = connect({ port, host: '127.0.0.1', noDelay: true }))
    client.on('error', () => {}).pipe(server, { end: false })
    server.on('error', () => {}).pipe(client, { end: false })
    // A stalled connection never acknowledges the client's goodbye.
    client.on('end', () => (this.#stalls ? server.destroy() : server.end()))
    client.on('close', () => server.destroy())
    server.on('close', () => this.#passOnClose())
  }

  get open(): boolean {
    return this.#client.readable
  }

  /** The port that the TLS server sees this connection come from. */
  get port(): number | undefined {
    return this.#server.localPort
  }

  stall(): void {
    this.#stalls++
    this.#client.cork()
    this.#server.cork()
  }

  resume(): void {
    this.#stalls--
    this.#client.uncork()
    this.#server.uncork()
    this.#passOnClose()
  }

  cut(): void {
    // A socket that is already shutting down cannot be reset.
    if (this.#client.writable) this.#client.resetAndDestroy()
    else this.#client.destroy()
    this.#server.destroy()
  }

  #passOnClose(): void {
    if (this.#server.destroyed && !this.#stalls) this.#client.destroySoon()
  }
}

/** The proxy's public port. It works below TLS, so that a stall silences pings too. */
export class Relay {
  readonly links: Set<Link> = new Set()
  readonly #listener = createServer({ allowHalfOpen: true, noDelay: true }, (client) => this.#accept(client))
  #port = 0
  #target = 0
  #attempts = 0
  #refusals = 0
  #closures = 0

  get port(): number {
    return this.#port
  }

  get attempts(): number {
    return this.#attempts
  }

  async listen(target: number): Promise<void> {
    this.#target = target
    await onFreePort((port) => once(this.#listener.listen((this.#port = port), '127.0.0.1'), 'listening'))
  }

  /** Returns the function that ends the refusal. */
  refuse(closePort: boolean): () => void {
    this.cut()
    this.#refusals++
    if (closePort && this.#closures++ === 0) this.#listener.close()
    return () => {
      this.#refusals--
      if (closePort && --this.#closures === 0) this.#listener.listen(this.#port, '127.0.0.1')
    }
  }

  cut(): void {
    for (const link of this.links) link.cut()
  }

  #accept(client: Socket): void {
    this.#attempts++
    if (this.#refusals) return void client.resetAndDestroy()
    const link = new Link(this.#attempts, client, this.#target)
    this.links.add(link)
    client.on('close', () => this.links.delete(link))
  }
}
