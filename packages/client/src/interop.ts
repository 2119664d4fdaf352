import { KubeConfig } from '@kubernetes/client-node'
import type { Credential } from './credentials.ts'
import { displayUrl, type Endpoint } from './endpoint.ts'
import { spellApart } from './repeated-headers.ts'

/** A `KubeConfig` that asks Keelson for its credentials on each request, so they rotate and are shared. */
export function toKubeConfig(endpoint: Endpoint, credential: () => Promise<Credential>): KubeConfig {
  const { server, ca, insecure = false, serverName, proxy, namespace, impersonation } = endpoint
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
      options.headers = Object.assign(
        options.headers ?? {},
        impersonation,
        authorization && { Authorization: authorization },
      )
      if (cert) Object.assign(options, { cert, key })
    },
  })
  // The generated API classes join a repeated header with commas, which would make one group of several.
  const apart = Object.fromEntries(spellApart(impersonation))
  const authenticate = config.applySecurityAuthentication.bind(config)
  config.applySecurityAuthentication = async (context) => {
    await authenticate(context)
    const dispatcher = context
      .getDispatcher()
      ?.compose(
        (dispatch) => (request, handler) =>
          dispatch({ ...request, headers: Object.assign({}, request.headers, apart) }, handler),
      )
    if (dispatcher) context.setDispatcher(dispatcher)
  }
  return config
}
