import { existsSync } from 'node:fs'
import { delimiter, dirname } from 'node:path'
import { type Crd, UsageError } from 'keelson/decoder'
import { MutatingWebhookConfiguration, Namespace, ValidatingWebhookConfiguration } from 'keelson/kinds'
import { type Cluster, startCluster } from 'keelson/testing'
import { shellWord } from '../terminal.ts'
import type { Needs } from './messages.ts'
import type { Stage } from './stage.ts'

/** A control plane on loopback. It starts once the CRDs are known, as its garbage collector is slow to notice more. */
export class LocalStage implements Stage {
  readonly local = true
  readonly #paths: readonly string[]
  #cluster: Cluster | undefined
  #configuration: string | undefined

  /** `paths` hold the real CRDs of the kinds that are not the operator's own. */
  constructor(paths: readonly string[]) {
    const missing = paths.find((path) => !existsSync(path))
    if (missing !== undefined) throw new UsageError(`--crds names ${missing}, which does not exist`)
    this.#paths = paths
  }

  get kubectl(): string {
    const { kubeconfig, kubectlPath } = this.#cluster!
    const folder = dirname(kubectlPath)
    const isOnPath = process.env['PATH']?.split(delimiter).includes(folder)
    return `export KUBECONFIG=${shellWord(kubeconfig)}${isOnPath ? '' : ` PATH="$PATH":${shellWord(folder)}`}`
  }

  async open(needs: Needs): Promise<string> {
    if (this.#cluster) return this.#cluster.kubeconfig
    console.log('Starting etcd and kube-apiserver on loopback')
    // If it is one of the module's CRDs that was refused, `prepare` will say so, and a save can mend it.
    this.#cluster = await startCluster({ crds: [...this.#paths, ...this.#crdsOf(needs)] }).catch(() =>
      startCluster({ crds: this.#paths }),
    )
    return this.#cluster.kubeconfig
  }

  async prepare(needs: Needs): Promise<void> {
    const { client } = this.#cluster!
    // Webhooks that are no longer served would refuse every write.
    if (this.#configuration && this.#configuration !== needs.configuration) {
      for (const kind of [MutatingWebhookConfiguration, ValidatingWebhookConfiguration])
        await client.delete(kind, this.#configuration)
    }
    this.#configuration = needs.configuration
    for (const name of needs.namespaces)
      if (!(await client.get(Namespace, name))) await client.create(Namespace, { metadata: { name } })
    await this.#cluster!.install(...this.#crdsOf(needs))
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#cluster?.stop()
  }

  #crdsOf({ own, foreign }: Needs): Crd[] {
    return this.#paths.length > 0 ? own : [...own, ...foreign]
  }
}
