import { type Client, NotFoundError, type Resource } from 'keelson/client'
import {
  fieldAt,
  type Kind,
  type KubeObject,
  parseJson,
  type PatchOperation,
  unstructured,
} from 'keelson/decoder'
import { CustomResourceDefinition } from 'keelson/kinds'
import { isConversion } from './conversion/definition.ts'
import {
  CONFIGURATION_KINDS,
  configurationsOf,
  conversionSetting,
  type ManifestOptions,
} from './manifests.ts'
import { webhookNames } from './names.ts'
import type { Webhook } from './options.ts'

/** Keeps the configurations and the CRDs' conversion settings as the handlers need them. */
export class Publisher {
  readonly #operator: string
  readonly #webhooks: readonly Webhook[]
  /** By object: what was last written there, and the version that this left. */
  readonly #written = new Map<string, { readonly patch: string; readonly version: string }>()
  readonly #removed = new Set<Kind>()

  constructor(operator: string, webhooks: readonly Webhook[]) {
    this.#operator = operator
    this.#webhooks = webhooks
  }

  /** Tells whether it changed anything. One object that cannot be written does not hold up the others. */
  async publish(client: Client, options: ManifestOptions): Promise<boolean> {
    const configurations = configurationsOf(this.#operator, this.#webhooks, options)
    const { configuration: name } = webhookNames(this.#operator)
    const outcomes = await Promise.allSettled([
      ...Object.values<Kind>(CONFIGURATION_KINDS).map((kind) => {
        const wanted = configurations.find((it) => it.kind === kind.kind)
        if (!wanted) return this.#remove(client, kind, name)
        return this.#keep(
          client,
          kind,
          name,
          { op: 'add', path: '/webhooks', value: wanted.webhooks },
          wanted,
        )
      }),
      ...this.#webhooks.filter(isConversion).map((it) => {
        const value = conversionSetting(it, options)
        return this.#keep(client, CustomResourceDefinition, it.crdName, {
          op: 'add',
          path: '/spec/conversion',
          value,
        })
      }),
    ])
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason
    return outcomes.some((outcome) => outcome.status === 'fulfilled' && outcome.value)
  }

  async #remove(client: Client, kind: Kind, name: string): Promise<boolean> {
    if (this.#removed.has(kind)) return false
    const existed = await client.delete(kind, name)
    this.#removed.add(kind)
    return existed
  }

  /**
   * Replaces one part whole, since an apply would leave beside it what kubectl has put there. An object
   * that is absent is made from `whole`, if there is one.
   */
  async #keep(
    client: Client,
    kind: Kind,
    name: string,
    operation: PatchOperation,
    whole?: object,
  ): Promise<boolean> {
    const id = `${kind.kind}/${name}`
    const patch = JSON.stringify(operation)
    const before = await versionOf(client, await client.discovery.resolve(kind), name)
    const last = this.#written.get(id)
    if (before === undefined ? !whole : before === last?.version && patch === last.patch) return false
    const { metadata }: KubeObject =
      before === undefined
        ? await client.apply(unstructured(kind), whole!, { force: true })
        : await client.patch(unstructured(kind), name, [operation], { type: 'json' })
    this.#written.set(id, { patch, version: metadata.resourceVersion })
    return metadata.resourceVersion !== before
  }
}

async function versionOf(client: Client, resource: Resource, name: string): Promise<string | undefined> {
  try {
    const response = await client.send({ resource, verb: 'get', name, metadataOnly: true })
    return fieldAt(parseJson(response.toString()), 'metadata.resourceVersion') as string
  } catch (error) {
    if (error instanceof NotFoundError) return undefined
    throw error
  }
}
