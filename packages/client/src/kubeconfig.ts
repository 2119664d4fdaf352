import type { KubeConfig } from '@kubernetes/client-node'
import type { CredentialSource } from './credentials.ts'
import { customCredentials } from './custom-authenticator.ts'
import { authorityFile, checkAuthority, displayUrl, type Endpoint, parseUrl } from './endpoint.ts'
import { ConfigError } from './errors.ts'
import { execCredentials } from './exec-plugin.ts'
import { type Entry, MergedConfig } from './kubeconfig-file.ts'
import { oidcCredentials } from './oidc.ts'
import { parseProxyUrl, proxyFromEnvironment } from './proxy.ts'
import type { HeaderMap } from './repeated-headers.ts'
import { storedCredentials } from './stored-credentials.ts'

type Route = Omit<Endpoint, 'credentials' | 'namespace'>

export interface KubeconfigOptions {
  readonly context: string | undefined
  readonly pluginTimeout: number
  /** For a context that names none. */
  readonly namespace: string
}

function routeTo(cluster: Entry): Route {
  const address = cluster.text('server')
  if (!address) throw new ConfigError(`The ${cluster.origin} has no server`)
  const server = parseUrl(address, `The server of the ${cluster.origin}`, ['https', 'http'], 'https')
  const pem = cluster.data('certificate-authority-data')
  const file = cluster.path('certificate-authority')
  const insecure = cluster.flag('insecure-skip-tls-verify')
  if (insecure && (pem || file)) {
    throw new ConfigError(
      `The ${cluster.origin} has both a certificate authority and insecure-skip-tls-verify`,
    )
  }
  if (pem) checkAuthority(pem, `the ${cluster.origin}`)
  const proxy = cluster.text('proxy-url')
  return {
    server,
    insecure,
    ca: pem ? () => pem : file ? authorityFile(file) : undefined,
    serverName: cluster.text('tls-server-name'),
    proxy: proxy
      ? parseProxyUrl(proxy, `The proxy-url of the ${cluster.origin}`)
      : proxyFromEnvironment(server),
  }
}

function impersonationOf(user: Entry): HeaderMap {
  const headers: Record<string, string[]> = {}
  const add = (name: string, values: (string | undefined)[]): void => {
    // Header values are written as Latin-1, and the server reads UTF-8.
    for (const value of values)
      if (value) (headers[`impersonate-${name}`] ??= []).push(Buffer.from(value).toString('latin1'))
  }
  const extra = user.child('as-user-extra')
  add('group', user.texts('as-groups'))
  add('uid', [user.text('as-uid')])
  for (const key of Object.keys(extra?.raw() ?? {}))
    add(`extra-${encodeURIComponent(key).toLowerCase()}`, extra!.texts(key))
  if (Object.keys(headers).length > 0 && !user.text('as')) {
    throw new ConfigError(`The ${user.origin} impersonates, but names no user in "as"`)
  }
  add('user', [user.text('as')])
  return headers
}

function pluginCredentials(exec: Entry, cluster: Entry, route: Route, timeout: number): CredentialSource {
  const command = exec.text('command')
  const plugin = {
    // A bare name is looked up on PATH.
    command: /[/\\]/.test(command ?? '') ? exec.path('command') : command,
    apiVersion: exec.text('apiVersion'),
    args: exec.texts('args'),
    env: exec.children('env').map((it) => ({ name: it.text('name') ?? '', value: it.text('value') ?? '' })),
    installHint: exec.text('installHint'),
    provideClusterInfo: exec.flag('provideClusterInfo'),
    interactiveMode: exec.text('interactiveMode'),
  }
  const extension = cluster
    .children('extensions')
    .find((it) => it.text('name') === 'client.authentication.k8s.io/exec')
  const clusterInfo = {
    server: displayUrl(route.server),
    'tls-server-name': route.serverName,
    'insecure-skip-tls-verify': route.insecure,
    'certificate-authority-data': route.ca && Buffer.from(route.ca()).toString('base64'),
    'proxy-url': cluster.text('proxy-url'),
    config: extension?.raw()['extension'],
  }
  return execCredentials(plugin, clusterInfo, timeout)
}

function credentialsOf(user: Entry, cluster: Entry, route: Route, pluginTimeout: number): CredentialSource {
  const [exec, provider] = [user.child('exec'), user.child('auth-provider')]
  const fields = {
    token: user.text('token'),
    // client-node keeps a Pod's token file under a provider.
    tokenFile: user.path('tokenFile') ?? provider?.child('config')?.path('tokenFile'),
    username: user.text('username'),
    password: user.text('password'),
    cert: user.data('client-certificate-data'),
    certFile: user.path('client-certificate'),
    key: user.data('client-key-data'),
    keyFile: user.path('client-key'),
  }
  const stored = storedCredentials(fields, `the ${user.origin}`)
  // As for kubectl, a plugin does not run for a user who has other credentials.
  if (fields.token || fields.tokenFile || fields.username) return stored
  if (exec && !fields.cert && !fields.certFile) return pluginCredentials(exec, cluster, route, pluginTimeout)
  if (!provider) return stored
  const name = provider.text('name')
  if (name === 'oidc') return oidcCredentials(provider, stored, pluginTimeout)
  throw new ConfigError(
    `The ${user.origin} has the auth-provider "${name}", which kubectl has dropped too: use its exec plugin`,
  )
}

/** `source` is the files to merge, or client-node's object. */
export function endpointFromKubeconfig(
  source: readonly string[] | KubeConfig,
  options: KubeconfigOptions,
): Endpoint {
  const config = new MergedConfig()
  if ('exportConfig' in source) config.add(JSON.parse(source.exportConfig()))
  else for (const file of source) config.addFile(file)
  const name = options.context ?? config.currentContext
  if (!name) {
    throw new ConfigError(
      `There is no current-context in ${config.source}: set one, or pass { context }. It has ${config.names('context')}`,
    )
  }
  const context = config.entry('context', name)
  const cluster = config.entry('cluster', context.text('cluster') ?? '')
  const userName = context.text('user')
  const user = userName === undefined ? undefined : config.entry('user', userName)
  const route = routeTo(cluster)
  // kubectl sends no credentials over plain HTTP.
  const authenticates = user && route.server.protocol === 'https:'
  return {
    ...route,
    namespace: context.text('namespace') ?? options.namespace,
    impersonation: user && impersonationOf(user),
    credentials: authenticates
      ? (customCredentials(source, user.name) ?? credentialsOf(user, cluster, route, options.pluginTimeout))
      : storedCredentials({}, ''),
  }
}
