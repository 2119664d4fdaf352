import { join } from 'node:path'
import { cachePath, fillOnce } from './cache.ts'
import { installFromConda } from './conda.ts'
import { installFromEnvtest } from './envtest.ts'
import { which } from './which.ts'

const kubernetes = '1.34'

export interface Binaries {
  etcd: string
  apiServer: string
  controllerManager?: string
  kubectl?: string
}

/** Looks in KUBEBUILDER_ASSETS, then PATH, then the cache, which it fills from conda-forge or envtest. */
export async function findBinaries(env: NodeJS.ProcessEnv = process.env): Promise<Binaries> {
  if (env.KUBEBUILDER_ASSETS) return requireIn(env.KUBEBUILDER_ASSETS, 'KUBEBUILDER_ASSETS', env)
  const entry = cachePath(`kubernetes-${kubernetes}`, env)
  const found = lookIn(env.PATH, env) ?? lookIn(join(entry, 'bin'), env)
  if (found) return found
  const installers = {
    'conda-forge': (prefix: string) =>
      installFromConda(
        prefix,
        [`kubernetes-server=${kubernetes}`, `kubernetes-client=${kubernetes}`, 'etcd'],
        env,
      ),
    envtest: (prefix: string) => installFromEnvtest(prefix, `v${kubernetes}.1`, env),
  }
  const failures = []
  for (const [source, install] of Object.entries(installers)) {
    try {
      await fillOnce(entry, async (prefix) => {
        await install(prefix)
        requireIn(join(prefix, 'bin'), 'The download', env)
      })
      return requireIn(join(entry, 'bin'), 'The cache', env)
    } catch (error) {
      failures.push(`  ${source}: ${(error as Error).message}`)
    }
  }
  throw new Error(
    `Cannot get etcd and kube-apiserver. Put them on PATH, or set KUBEBUILDER_ASSETS to their folder.\n${failures.join('\n')}`,
  )
}

function lookIn(folders: string | undefined, env: NodeJS.ProcessEnv): Binaries | undefined {
  const [etcd, apiServer] = [which('etcd', folders), which('kube-apiserver', folders)]
  const optional = (name: string): string | undefined => which(name, folders) ?? which(name, env.PATH)
  if (!etcd || !apiServer) return undefined
  return {
    etcd,
    apiServer,
    controllerManager: optional('kube-controller-manager'),
    kubectl: optional('kubectl'),
  }
}

function requireIn(folder: string, label: string, env: NodeJS.ProcessEnv): Binaries {
  const found = lookIn(folder, env)
  if (!found) throw new Error(`${label} (${folder}) must hold both etcd and kube-apiserver`)
  return found
}
