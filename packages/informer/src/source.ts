import { type ApiCall, type Client, errorFromStatus, type Resource, UnknownKindError } from 'keelson/client'
import {
  type ListMeta,
  ListReader,
  parseJson,
  WatchReader,
  type WireEventType,
  type WireObject,
} from 'keelson/decoder'
import type { Narrowing } from './cache-setting.ts'

export interface WatchCall {
  readonly query: Record<string, string>
  readonly signal: AbortSignal
  readonly metadataOnly?: boolean
  readonly onOpen?: () => void
  readonly onEvent: (type: Exclude<WireEventType, 'ERROR'>, object: WireObject) => void
}

export interface Probe {
  readonly version: string
  /** How many objects there are, where the server says. */
  readonly count: number | undefined
}

/** The requests for one selection of one resource. */
export class Source {
  readonly #client: Client
  readonly #call: Pick<ApiCall, 'resource' | 'namespace' | 'metadataOnly' | 'query'>

  constructor(
    client: Client,
    resource: Resource,
    namespace: string,
    { labels, fields, onDemand }: Narrowing,
  ) {
    this.#client = client
    this.#call = {
      resource,
      namespace: resource.namespaced ? namespace : '',
      metadataOnly: onDemand,
      query: { labelSelector: labels.text || undefined, fieldSelector: fields.text || undefined },
    }
  }

  async page(
    query: ApiCall['query'],
    signal: AbortSignal,
    onItem: (item: WireObject) => void,
    metadataOnly?: boolean,
  ): Promise<ListMeta> {
    const reader = new ListReader((item) => onItem(this.#inScope(item)))
    const call = this.#callFor('list', query, signal, metadataOnly)
    await this.#client.stream(call, { onChunk: (chunk) => reader.push(chunk) })
    return reader.finish()
  }

  /** Resolves when the server ends the watch, and rejects with the error of an ERROR event. */
  watch({ query, signal, metadataOnly, onOpen, onEvent }: WatchCall): Promise<void> {
    const call = this.#callFor('watch', query, signal, metadataOnly)
    const reader = new WatchReader((type, object) => {
      if (type === 'ERROR') throw errorFromStatus(parseJson(object.text()), call)
      if (!signal.aborted) onEvent(type, type === 'BOOKMARK' ? object : this.#inScope(object))
    })
    return this.#client.stream(call, { onOpen, onChunk: (chunk) => reader.push(chunk) })
  }

  /** Where the server is now, at the price of one object's metadata. */
  async probe(signal: AbortSignal): Promise<Probe> {
    let seen = 0
    const list = await this.page({ limit: '1' }, signal, () => seen++, true)
    const remaining = list.continue ? list.remainingItemCount : 0
    return {
      version: list.resourceVersion ?? '',
      count: remaining === undefined ? undefined : seen + remaining,
    }
  }

  /** Both scopes list at one URL, so only an object shows that discovery's answer is out of date. */
  #inScope(object: WireObject): WireObject {
    const { resource } = this.#call
    if (resource.namespaced === (object.namespace !== '')) return object
    throw new UnknownKindError(resource, [resource.version], 'its CRD has been made again with another scope')
  }

  #callFor(
    verb: 'list' | 'watch',
    query: ApiCall['query'],
    signal: AbortSignal,
    metadataOnly?: boolean,
  ): ApiCall {
    const call = this.#call
    return {
      ...call,
      verb,
      signal,
      query: { ...call.query, ...query },
      metadataOnly: metadataOnly ?? call.metadataOnly,
    }
  }
}
