import { once } from 'node:events'
import { connect as connectTcp, isIP, type Socket } from 'node:net'
import { checkServerIdentity, connect as connectTls, type ConnectionOptions } from 'node:tls'
import { abortable } from 'keelson/workqueue'
import type { Credential } from './credentials.ts'
import { displayUrl, type Endpoint, hostOf, portOf } from './endpoint.ts'
import { ConnectionError } from './errors.ts'
import { tunnel } from './proxy.ts'

const DIAL_TIMEOUT = 10_000
const KEEP_ALIVE_DELAY = 5000

const ADVICE: readonly (readonly [RegExp, string])[] = [
  [/ECONNREFUSED/, 'check that it is running, and its address and port'],
  [/ENOTFOUND|EAI_AGAIN/, 'check the host name and DNS'],
  [/ETIMEDOUT|UNREACH/, 'check the address, and any firewall, VPN or network policy on the way'],
  [/ALTNAME/, 'use a name that its certificate has, or set tls-server-name'],
  [/CERT_HAS_EXPIRED|NOT_YET_VALID/, "check the certificate's dates and this machine's clock"],
  [/ALERT/, 'check the client certificate'],
  [/CERT|SIGNATURE|ISSUER/, "check that the certificate authority (CA) is this cluster's"],
  [/WRONG_VERSION|PACKET_LENGTH/, 'check that this port speaks TLS'],
]

/** A library's error is not kept as the cause: some hold a proxy's password or the bytes of a response. */
export function connectionError(
  action: string,
  { server, proxy }: Endpoint,
  error: unknown,
): ConnectionError {
  const { code, message } = error as NodeJS.ErrnoException
  const advice = ADVICE.find(([pattern]) => pattern.test(code ?? ''))?.[1]
  const route = displayUrl(server) + (proxy ? ` through the proxy ${displayUrl(proxy)}` : '')
  const cause = message.trim() || code
  return new ConnectionError(
    `Cannot ${action}: the connection to the API server ${route} failed: ${cause}${advice ? `; ${advice}` : ''}`,
    displayUrl(server),
    code,
  )
}

export const timedOut = (message: string): Error => Object.assign(new Error(message), { code: 'ETIMEDOUT' })

/** Opens a socket that is ready for HTTP. `track` gets every socket as soon as it exists. */
export async function dial(
  endpoint: Endpoint,
  { cert, key }: Credential,
  track: (socket: Socket) => void,
  closed: AbortSignal,
): Promise<Socket> {
  const { server, proxy } = endpoint
  const sockets: Socket[] = []
  const expiry = new AbortController()
  const signal = AbortSignal.any([closed, expiry.signal])
  const timer = setTimeout(() => expiry.abort(timedOut('no answer within 10 s')), DIAL_TIMEOUT)

  const ready = async (socket: Socket, event: string): Promise<Socket> => {
    sockets.push(socket.on('error', () => {}))
    track(socket)
    await abortable(once(socket, event), signal)
    return socket.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_DELAY)
  }
  const open = (url: URL, options: ConnectionOptions = {}, name = hostOf(url)): Promise<Socket> => {
    const address = { host: hostOf(url), port: portOf(url) }
    if (url.protocol !== 'https:') return ready(connectTcp(address), 'connect')
    const socket = connectTls({
      ...address,
      ...options,
      servername: isIP(name) ? undefined : name,
      checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
    })
    return ready(socket, 'secureConnect')
  }

  try {
    const socket = proxy && (await abortable(tunnel(proxy, server, open), signal))
    if (socket && server.protocol === 'http:') return socket
    const options = {
      socket,
      cert,
      key,
      ca: endpoint.ca?.(),
      // Go trusts an intermediate that is given as the CA, and so must a client of the same kubeconfig.
      allowPartialTrustChain: true,
      rejectUnauthorized: !endpoint.insecure,
      ALPNProtocols: ['h2', 'http/1.1'],
    }
    return await open(server, options, endpoint.serverName)
  } catch (error) {
    for (const socket of sockets) socket.destroy()
    throw error
  } finally {
    clearTimeout(timer)
  }
}
