import { once } from 'node:events'
import type { IncomingMessage } from 'node:http'
import { BlockList, isIP, type Socket } from 'node:net'
import { hostOf, parseUrl, portOf } from './endpoint.ts'

type Environment = Readonly<Record<string, string | undefined>>

export const parseProxyUrl = (text: string, what: string): URL =>
  parseUrl(text, what, ['http', 'https', 'socks5', 'socks5h'], 'http')

/** Whether `host` is the address, or in the CIDR range, that `range` gives. */
function inRange(host: string, range: string): boolean {
  const [address = '', bits] = range.split('/')
  const version = isIP(address)
  if (version === 0 || version !== isIP(host)) return false
  const [family, width] = version === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const)
  if (bits !== undefined && !(/^\d+$/.test(bits) && Number(bits) <= width)) return false
  const list = new BlockList()
  list.addSubnet(address, Number(bits ?? width), family)
  return list.check(host, family)
}

function exempts(entry: string, server: URL): boolean {
  const host = hostOf(server)
  if (entry === '*' || inRange(host, entry)) return true
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+))(?::(\d+))?$/.exec(entry) ?? []
  const name = (bracketed ?? plain)?.replace(/^\*\./, '.')
  if (!name || (port && Number(port) !== portOf(server))) return false
  if (isIP(host)) return inRange(host, name)
  return name.startsWith('.') ? host.endsWith(name) : host === name || host.endsWith(`.${name}`)
}

/** By Go's rules, which are kubectl's: loopback is never proxied, and NO_PROXY takes CIDR ranges. */
export function proxyFromEnvironment(server: URL, env: Environment = process.env): URL | undefined {
  const read = (name: string): string => env[name] || env[name.toLowerCase()] || ''
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY'
  const host = hostOf(server)
  if (!read(variable) || host === 'localhost' || inRange(host, '127.0.0.0/8') || inRange(host, '::1')) {
    return undefined
  }
  const entries = read('NO_PROXY').toLowerCase().split(',')
  if (entries.some((entry) => exempts(entry.trim(), server))) return undefined
  return parseProxyUrl(read(variable), variable)
}

/** A socket to `server` through `proxy`. `open` connects to the proxy itself. */
export async function tunnel(proxy: URL, server: URL, open: (url: URL) => Promise<Socket>): Promise<Socket> {
  const [userId, password] = [proxy.username, proxy.password].map(decodeURIComponent)
  const socket = await open(proxy)
  if (proxy.protocol.startsWith('socks')) {
    const { SocksClient } = await import('socks')
    await SocksClient.createConnection({
      command: 'connect',
      proxy: { type: 5, host: hostOf(proxy), port: portOf(proxy), userId, password },
      destination: { host: hostOf(server), port: portOf(server) },
      existing_socket: socket,
    })
    return socket
  }
  const { request } = await import('node:http')
  const authority = `${server.hostname}:${portOf(server)}`
  const basic = `Basic ${Buffer.from(`${userId}:${password}`).toString('base64')}`
  const asked = request({
    method: 'CONNECT',
    path: authority,
    headers: { host: authority, ...(userId && { 'proxy-authorization': basic }) },
    createConnection: () => socket,
  }).end()
  const [{ statusCode }] = (await once(asked, 'connect')) as [IncomingMessage]
  if (statusCode !== 200) throw new Error(`the proxy answered ${statusCode} to CONNECT`)
  return socket
}
