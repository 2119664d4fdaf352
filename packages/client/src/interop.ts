import { KubeConfig } from '@kubernetes/client-node'
import type { Credential } from './credentials.ts'
import { displayUrl, type Endpoint } from './endpoint.ts'

/** A `KubeConfig` that asks Keelson for its credentials on each request, so they rotate and are shared. */
export function toKubeConfig(endpoint: Endpoint, credential: () => Promise<Credential>): KubeConfig {
  const { server, ca, insecure = false, serverName, proxy, namespace, impersonation = [] } = endpoint
  const name = 'keelson'
  const config = new KubeConfig()
  config.loadFromOptions({
    clusters: [
      {
        name,
        server: displayUrl(server),
        caData: ca && Buffer.from(ca()).toString('base64'),
        // client-node refuses plain HTTP without this.
        skipTLSVerify: insecure || server.protocol === 'http:',
        tlsServerName: serverName,
        proxyUrl: proxy?.href,
      },
    ],
    users: [{ name }],
    contexts: [{ name, cluster: name, user: name, namespace }],
    currentContext: name,
  })
  config.addAuthenticator({
    isAuthProvider: () => true,
    async applyAuthentication(_, options) {
      const { authorization, cert, key } = await credential()
      const headers = (options.headers ??= {}) as Record<string, string | string[]>
      if (authorization) headers['Authorization'] = authorization
      if (cert) Object.assign(options, { cert, key })
      const named = Map.groupBy(
        impersonation.keys().filter((at) => at % 2 === 0),
        (at) => impersonation[at]!,
      )
      for (const [header, places] of named) {
        const values = places.map((at) => impersonation[at + 1]!)
        headers[header] = values.length === 1 ? values[0]! : values
      }
    },
  })
  return config
}
