import { existsSync } from 'node:fs'
import { isIPv6 } from 'node:net'
import { homedir } from 'node:os'
import { delimiter, join, resolve } from 'node:path'
import type { KubeConfig } from '@kubernetes/client-node'
import { checkOptions, type Duration, toMilliseconds, UsageError } from 'keelson/decoder'
import { pathSegment } from './api-call.ts'
import { Channel } from './channel.ts'
import { Client } from './client.ts'
import { readConfigFile } from './credentials.ts'
import { authorityFile, type Endpoint, parseUrl } from './endpoint.ts'
import { ConfigError } from './errors.ts'
import { proxyFromEnvironment } from './proxy.ts'
import { storedCredentials } from './stored-credentials.ts'
import { Transport } from './transport.ts'

export interface ConnectOptions {
  /** A path, or client-node's object. Default: `KUBECONFIG`, then the Pod's account, then `~/.kube/config`. */
  kubeconfig?: string | KubeConfig | undefined
  /** Default: the kubeconfig's current one. */
  context?: string | undefined
  /** The API server's URL, instead of a kubeconfig. */
  server?: string | undefined
  caFile?: string | undefined
  /** Read again as it rotates. */
  tokenFile?: string | undefined
  /** Replaces the Pod's or the context's namespace. */
  namespace?: string | undefined
  /** Default: `keelson`. */
  fieldManager?: string | undefined
  /** For each attempt at a request other than a watch. Default: 70 s, just over the server's own. */
  timeout?: Duration | undefined
  /** For one run of a credential plugin. Default: 30 s, or 5 min at a terminal, where it may ask to log in. */
  pluginTimeout?: Duration | undefined
  userAgent?: string | undefined
  /** Gets the server's warnings, as of a deprecated API. Default: each is a process warning, once. */
  onWarning?: ((message: string) => void) | undefined
}

const TEXT_OPTIONS = [
  'context',
  'server',
  'caFile',
  'tokenFile',
  'namespace',
  'fieldManager',
  'userAgent',
] as const
const OPTIONS = ['kubeconfig', ...TEXT_OPTIONS, 'timeout', 'pluginTimeout', 'onWarning']
const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount'
const MAX_REMEMBERED_WARNINGS = 1000

/** Whether this process runs in a Kubernetes Pod. */
export function inPod(): boolean {
  return Boolean(process.env['KUBERNETES_SERVICE_HOST'] && process.env['KUBERNETES_SERVICE_PORT'])
}

function ownNamespace(): string {
  if (!inPod()) return 'default'
  const file = join(ACCOUNT, 'namespace')
  return (
    process.env['POD_NAMESPACE'] ||
    (existsSync(file) && readConfigFile(file, 'the namespace').trim()) ||
    'default'
  )
}

function directEndpoint(address: string, { caFile, tokenFile }: ConnectOptions): Endpoint {
  const server = parseUrl(address, 'The server', ['https', 'http'], 'https')
  if (tokenFile && server.protocol === 'http:')
    throw new UsageError('A token is only sent to an https:// server')
  return {
    server,
    namespace: ownNamespace(),
    ca: caFile ? authorityFile(resolve(caFile)) : undefined,
    proxy: proxyFromEnvironment(server),
    credentials: storedCredentials({ tokenFile: tokenFile && resolve(tokenFile) }, 'tokenFile'),
  }
}

function podEndpoint(): Endpoint {
  const { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port } = process.env
  return directEndpoint(`${isIPv6(host) ? `[${host}]` : host}:${port}`, {
    caFile: join(ACCOUNT, 'ca.crt'),
    tokenFile: join(ACCOUNT, 'token'),
  })
}

/** The kubeconfigs to merge, or `undefined` for the Pod's own account. */
function defaultFiles(context: string | undefined): string[] | undefined {
  const listed = (process.env['KUBECONFIG'] ?? '').split(delimiter).filter(Boolean)
  if (listed.length > 0) {
    const present = listed.filter((file) => existsSync(file))
    // Going on to the next source could reach another cluster than the one that was meant.
    if (present.length === 0)
      throw new ConfigError(`KUBECONFIG names no file that exists: ${listed.join(', ')}`)
    return present
  }
  if (inPod() && context === undefined && existsSync(join(ACCOUNT, 'token'))) return undefined
  const home = join(homedir(), '.kube', 'config')
  if (existsSync(home)) return [home]
  const pod = inPod()
    ? `this Pod has no token in ${ACCOUNT} (see automountServiceAccountToken)`
    : 'this is not a Pod'
  throw new ConfigError(
    `Found no cluster to connect to: KUBECONFIG is not set, ${pod}, and there is no ${home}`,
  )
}

async function findEndpoint(options: ConnectOptions): Promise<Endpoint> {
  const { kubeconfig, context, server, caFile, tokenFile } = options
  const pluginTimeout = toTimeout(
    options.pluginTimeout ?? (process.stderr.isTTY ? '5m' : '30s'),
    'pluginTimeout',
  )
  if (server !== undefined) {
    if (kubeconfig === undefined && context === undefined) return directEndpoint(server, options)
    throw new UsageError('connect() takes a server or a kubeconfig and context, not both')
  }
  if (caFile || tokenFile) throw new UsageError('connect() takes caFile and tokenFile only with a server')
  const isPath = typeof kubeconfig === 'string'
  if (isPath ? !kubeconfig : kubeconfig !== undefined && typeof kubeconfig?.exportConfig !== 'function') {
    throw new UsageError('kubeconfig must be a path or a KubeConfig')
  }
  // The text would be quoted as a file that cannot be read.
  if (isPath && /[\n{]/.test(kubeconfig) && !existsSync(kubeconfig)) {
    throw new UsageError("kubeconfig must be a file's path, not its content")
  }
  const source = isPath ? [kubeconfig] : (kubeconfig ?? defaultFiles(context))
  if (!source) return podEndpoint()
  const { endpointFromKubeconfig } = await import('./kubeconfig.ts')
  return endpointFromKubeconfig(source, { context, pluginTimeout, namespace: ownNamespace() })
}

function toTimeout(duration: Duration, what: string): number {
  const milliseconds = toMilliseconds(duration, what)
  if (milliseconds === 0) throw new UsageError(`${what} must be above 0`)
  return Math.min(milliseconds, 2 ** 31 - 1)
}

function warnOnce(): (message: string) => void {
  const seen = new Set<string>()
  return (message) => {
    if (seen.has(message)) return
    if (seen.size >= MAX_REMEMBERED_WARNINGS) seen.clear()
    seen.add(message)
    process.emitWarning(message, 'KubernetesWarning')
  }
}

/** Reads the configuration and gives a client. It makes no request, and runs no credential plugin yet. */
export async function connect(options: ConnectOptions = {}): Promise<Client> {
  checkOptions('connect()', options, OPTIONS)
  for (const option of TEXT_OPTIONS) {
    const value = options[option]
    if (value !== undefined && (typeof value !== 'string' || !/^\P{Cc}+$/u.test(value))) {
      throw new UsageError(`${option} must be one line of text, and not empty`)
    }
  }
  const { fieldManager, userAgent = 'keelson', onWarning = warnOnce() } = options
  if (!/^[ -~]+$/.test(userAgent)) throw new UsageError('userAgent must be ASCII text')
  if (typeof onWarning !== 'function') throw new UsageError('onWarning must be a function')
  const timeout = toTimeout(options.timeout ?? '70s', 'timeout')
  const found = await findEndpoint(options)
  const endpoint = { ...found, namespace: options.namespace ?? found.namespace }
  pathSegment(endpoint.namespace, 'namespace')
  return new Client(new Channel(new Transport(endpoint, { timeout, userAgent }), onWarning), endpoint, {
    fieldManager,
  })
}
