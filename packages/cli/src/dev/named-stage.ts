import { mkdtempDisposableSync, writeFileSync } from 'node:fs'
import { homedir, tmpdir } from 'node:os'
import { delimiter, join, resolve } from 'node:path'
import { connect } from 'keelson/client'
import { CustomResourceDefinition } from 'keelson/kinds'
import { shellWord, warn } from '../terminal.ts'
import type { Stage } from './stage.ts'

export interface ClusterName {
  readonly kubeconfig?: string
  readonly context?: string
}

/** One of the user's clusters. It gets the operator's own CRDs, and nothing else. */
export async function namedStage({ kubeconfig, context }: ClusterName): Promise<Stage> {
  await using resources = new AsyncDisposableStack()
  const client = resources.use(await connect({ kubeconfig, context, fieldManager: 'keelson-dev' }))
  await client.discovery.refresh()
  console.log(`Using the cluster at ${client.server}`)
  const files = [
    kubeconfig ? resolve(kubeconfig) : process.env['KUBECONFIG'] || join(homedir(), '.kube', 'config'),
  ]
  if (context) {
    // The first file's choice wins, so whatever the module connects or runs reaches the same cluster.
    const choice = join(resources.use(mkdtempDisposableSync(join(tmpdir(), 'keelson-dev-'))).path, 'context')
    writeFileSync(choice, JSON.stringify({ apiVersion: 'v1', kind: 'Config', 'current-context': context }))
    files.unshift(choice)
  }
  const flags = Object.entries({ kubeconfig, context }).filter(([, value]) => value)
  const kept = resources.move()
  return {
    local: false,
    kubectl: ['kubectl', ...flags.map(([flag, value]) => `--${flag} ${shellWord(value!)}`)].join(' '),
    open: async () => files.join(delimiter),
    async prepare({ own, configuration }) {
      if (configuration) warn('Webhooks are off, since this cluster cannot call this machine')
      for (const crd of own) {
        if (crd.spec.versions.length > 1)
          warn(`The CRD ${crd.metadata.name} is not installed, since it needs its conversion webhook`)
        // Not forced: a CRD that was deployed from elsewhere is not changed under its objects.
        else await client.apply(CustomResourceDefinition, crd, { force: false })
      }
    },
    [Symbol.asyncDispose]: () => kept.disposeAsync(),
  }
}
