import {
  type ApiCall,
  AlreadyExistsError,
  ApiError,
  ConflictError,
  ConnectionError,
  InvalidError,
  NotFoundError,
  type Resource,
} from 'keelson/client'
import { type Kind, stringifyJson, WireObject } from 'keelson/decoder'
import { type Entry, type KindCache, namespaceOf } from 'keelson/informer'
import type { Access } from './parent.ts'

const MOST_ATTEMPTS = 10

/** The object was not as the cache had it: it appeared, went, was replaced or has a newer version. */
function isStaleView(error: unknown): boolean {
  return (
    error instanceof ConflictError ||
    error instanceof AlreadyExistsError ||
    error instanceof NotFoundError ||
    (error instanceof InvalidError && /\buid\b/i.test(error.message))
  )
}

function mayHaveBeenStored(error: unknown, signal: AbortSignal): boolean {
  return error instanceof ConnectionError || signal.aborted || (error instanceof ApiError && error.code > 500)
}

export interface TargetWrite extends Pick<ApiCall, 'verb' | 'patchType' | 'query' | 'subresource'> {
  readonly body: object
  /** Whether the response's version is this write's doing. By default it is, as under a version guard. */
  readonly changed?: (response: WireObject) => boolean
}

/** One object that a run writes to. */
export class Target {
  readonly kind: Kind
  readonly resource: Resource
  readonly cache: KindCache
  readonly key: string
  readonly #access: Access

  constructor(access: Access, kind: Kind, resource: Resource, cache: KindCache, key: string) {
    this.#access = access
    this.kind = kind
    this.resource = resource
    this.cache = cache
    this.key = key
  }

  get namespace(): string {
    return namespaceOf(this.key)
  }

  /** Empty for an object whose name the server will choose. */
  get name(): string {
    return this.key.slice(this.key.indexOf('/') + 1)
  }

  toString(): string {
    return `${this.kind.kind} ${this.key.replace(/^\//, '')}`
  }

  /**
   * Runs `write` on the object as `believed`, and again on the live one whenever the server says that it
   * has changed. So each write must carry a guard for what was checked: a UID, a version, or create-only.
   */
  async withFreshView<T>(
    believed: Entry | undefined,
    write: (entry: Entry | undefined) => Promise<T>,
  ): Promise<T> {
    for (let entry = believed, attempt = 1; ; attempt++) {
      try {
        return await write(entry)
      } catch (error) {
        if (!isStaleView(error) || attempt === MOST_ATTEMPTS) throw error
        const live = await this.cache.fetch(this.key, this.#access.signal)
        if (live?.resourceVersion === entry?.resourceVersion) throw error
        entry = live
      }
    }
  }

  /** Sends a write, and keeps its echo from waking the writer. */
  async write({ body, changed, ...call }: TargetWrite): Promise<WireObject> {
    const { client, echoes, signal } = this.#access
    const { resource, namespace } = this
    const wrote = echoes.writing(this.kind.gvk, this.name && this.key)
    let made: Parameters<typeof wrote>[0]
    try {
      const name = call.verb === 'create' ? undefined : this.name
      const response = WireObject.whole(
        await client.send({ ...call, resource, namespace, name, signal, body: stringifyJson(body) }),
      )
      if (changed?.(response) ?? true)
        made = { key: `${namespace}/${response.name}`, resourceVersion: response.resourceVersion }
      return response
    } catch (error) {
      // Until the cache shows whether the object was made, a retry could make a second, or a cleanup miss it.
      if (mayHaveBeenStored(error, signal) && !this.cache.peek(this.key))
        this.cache.informers.holding(this.key)?.catchUp()
      throw error
    } finally {
      wrote(made)
    }
  }

  /** Deletes exactly this version of the object, so that it cannot have changed hands since it was checked. */
  async delete({ uid, resourceVersion }: Entry): Promise<void> {
    const body = {
      apiVersion: 'v1',
      kind: 'DeleteOptions',
      propagationPolicy: 'Background',
      preconditions: { uid, resourceVersion },
    }
    await this.write({ verb: 'delete', body, changed: () => false })
  }
}
