import { KubeConfig } from '@kubernetes/client-node'
import { connection } from '../protocol.ts'

/** What `loadFromCluster` builds in a Pod. */
export function kubeConfig(): KubeConfig {
  const { server, caFile, tokenFile } = connection
  const config = new KubeConfig()
  config.loadFromClusterAndUser(
    { name: 'bench', server, caFile, skipTLSVerify: false },
    { name: 'bench', authProvider: { name: 'tokenFile', config: { tokenFile } } },
  )
  return config
}
