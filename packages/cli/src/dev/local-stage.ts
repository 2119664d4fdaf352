import { delimiter, dirname } from 'node:path'
import { InvalidError } from 'keelson/client'
import { type Crd, KeelsonError } from 'keelson/decoder'
import {
  CustomResourceDefinition,
  MutatingWebhookConfiguration,
  Namespace,
  ValidatingWebhookConfiguration,
} from 'keelson/kinds'
import { type Cluster, startCluster } from 'keelson/testing'
import { shellWord } from '../terminal.ts'
import type { Needs } from './messages.ts'
import type { Stage } from './stage.ts'

/** What the server does not let an update of a CRD change: its scope, its kind, and a version that was stored. */
const FIXED_FIELD = /^(spec\.scope|spec\.names\.kind|status\.storedVersions)/

function needsNewCluster(error: unknown): error is InvalidError {
  return error instanceof InvalidError && error.causes.some(({ field = '' }) => FIXED_FIELD.test(field))
}

/** A control plane on loopback. It starts once the CRDs are known, as its garbage collector is slow to notice more. */
export class LocalStage implements Stage {
  readonly local = true
  readonly #given: readonly object[]
  #cluster: Cluster | undefined
  #configuration: string | undefined

  /** `given` are the real CRDs of the kinds that are not the operator's own. */
  constructor(given: readonly object[]) {
    this.#given = given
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
    this.#cluster = await startCluster({ crds: [...this.#given, ...this.#crdsOf(needs)] }).catch(() =>
      startCluster({ crds: this.#given }),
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
    for (const crd of this.#crdsOf(needs)) await this.#check(crd)
    await this.#cluster!.install(...this.#crdsOf(needs))
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#cluster?.stop()
  }

  /** Throws if the server would refuse the CRD. Replacing it would delete its objects, so that is left to the user. */
  async #check(crd: Crd): Promise<void> {
    try {
      await this.#cluster!.client.apply(CustomResourceDefinition, crd, {
        fieldManager: 'keelson-dev',
        force: true,
        dryRun: true,
      })
    } catch (cause) {
      if (!needsNewCluster(cause)) throw cause
      throw new KeelsonError(
        `${cause.message}\nAn installed CRD cannot change this way. Undo the change, or press Ctrl-C and run keelson dev again for an empty cluster`,
        { cause },
      )
    }
  }

  #crdsOf({ own, foreign }: Needs): Crd[] {
    return this.#given.length > 0 ? own : [...own, ...foreign]
  }
}
