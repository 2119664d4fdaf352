import { once } from 'node:events'
import type { Server } from 'node:http'
import type { AddressInfo } from 'node:net'
import { checkOptions, KeelsonError, UsageError } from 'keelson/decoder'

export interface Listening extends AsyncDisposable {
  readonly url: string
}

export function checkAddress(
  what: string,
  address: { readonly host?: string; readonly port?: number },
): void {
  checkOptions(what, address, ['host', 'port'])
  const { port = 0 } = address
  if (!Number.isInteger(port) || port < 0 || port > 65_535) {
    throw new UsageError(`The port of ${what} must be a number from 0 to 65535, not ${JSON.stringify(port)}`)
  }
}

/** Without a `host`, on all interfaces. `option` is the setting to name if the port cannot be had. */
export async function listen(
  server: Server,
  host: string | undefined,
  port: number,
  option: string,
): Promise<Listening> {
  try {
    await once(server.listen(port, host), 'listening')
  } catch (cause) {
    throw new KeelsonError(
      `Cannot listen on port ${port}: ${(cause as Error).message}. Set "${option}" to { port } or to false`,
      { cause },
    )
  }
  const { address, port: bound } = server.address() as AddressInfo
  const reachable = address === '::' || address === '0.0.0.0' ? '127.0.0.1' : address
  return {
    url: `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${bound}`,
    async [Symbol.asyncDispose]() {
      server.close().closeAllConnections()
      await once(server, 'close')
    },
  }
}
