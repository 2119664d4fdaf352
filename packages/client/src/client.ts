import type { KubeConfig } from '@kubernetes/client-node'
import {
  type BodyOf,
  checkKind,
  checkOptions,
  type Draft,
  fieldAt,
  isRecord,
  isSecret,
  type Kind,
  type KubeObject,
  type MergePatch,
  type PatchOperation,
  type Ref,
  stringifyJson,
  toMilliseconds,
  UsageError,
} from 'keelson/decoder'
import type { Registry } from 'prom-client'
import { type ApiCall, isWrite, type Resource, type StreamConsumer, type Write } from './api-call.ts'
import { identifyBody } from './apply-body.ts'
import { type Channel, eitherSignal, nestScopes, type Scope } from './channel.ts'
import type { Discovery } from './discovery.ts'
import type { Endpoint } from './endpoint.ts'
import { NotFoundError, UnknownKindError } from './errors.ts'
import { prepareList } from './list.ts'
import {
  APPLY_OPTIONS,
  type ApplyOptions,
  type Created,
  DELETE_OPTIONS,
  type DeleteOptions,
  GET_OPTIONS,
  type GetOptions,
  LIST_OPTIONS,
  type ListOptions,
  PATCH_OPTIONS,
  type PatchOptions,
  type Through,
  WRITE_OPTIONS,
  type WriteOptions,
} from './options.ts'
import { sendPatch } from './patch.ts'
import { Target, textOf } from './target.ts'
import { updateObject } from './update.ts'

type Subresource = string | undefined

/** A merge or strategic patch of a `T`. Any object will do for an unstructured kind. */
export type PatchOf<T> = string extends keyof T ? object : MergePatch<T>

/** Live calls to one cluster, as one user. Made by `connect`. */
export class Client implements AsyncDisposable {
  readonly #channel: Channel
  readonly #endpoint: Endpoint
  readonly #scope: Scope

  constructor(channel: Channel, endpoint: Endpoint, scope: Scope) {
    this.#channel = channel
    this.#endpoint = endpoint
    this.#scope = scope
  }

  /** The Pod's or the context's namespace, else `default`. A ref or body without one gets this. */
  get namespace(): string {
    return this.#endpoint.namespace
  }

  /** The API server's URL. */
  get server(): string {
    return this.#channel.transport.server
  }

  get discovery(): Discovery {
    return this.#channel.discovery
  }

  /** `undefined` if the object is absent. A kind that is absent is an `UnknownKindError`. */
  async get<T extends KubeObject, const S extends Subresource = undefined>(
    kind: Kind<T, KubeObject>,
    ref: Ref,
    options: GetOptions<S> = {},
  ): Promise<Through<T, S> | undefined> {
    checkOptions('get()', options, GET_OPTIONS)
    return this.#at(kind, ref, options, async (target) => {
      const response = await unlessAbsent(target.read())
      return response && target.view(textOf(response))
    })
  }

  /** Every match, from one snapshot. Without a `namespace`, in all of them. */
  async list<T extends KubeObject>(kind: Kind<T, KubeObject>, options: ListOptions = {}): Promise<T[]> {
    checkOptions('list()', options, LIST_OPTIONS)
    return this.#with(kind, options, prepareList(kind, options, this.stream.bind(this)))
  }

  async create<T extends KubeObject, const S extends Subresource = undefined>(
    kind: Kind<T, KubeObject>,
    body: BodyOf<NoInfer<Through<T, S>>>,
    options: WriteOptions<S> = {},
  ): Promise<Created<T, S>> {
    checkOptions('create()', options, WRITE_OPTIONS)
    return this.#at(kind, fieldAt(body, 'metadata'), options, async (target) => {
      const text = stringifyJson(identifyBody(target.bodyKind, body))
      return target.viewWritten('create', await target.write('create', text))
    })
  }

  /**
   * Reads the object, lets `edit` change a draft, and sends only those changes. If someone else writes
   * in between, it starts again, so `edit` may run more than once.
   */
  async update<T extends KubeObject, const S extends Subresource = undefined>(
    kind: Kind<T, KubeObject>,
    ref: Ref,
    edit: (draft: Draft<NoInfer<Through<T, S>>>) => unknown,
    options: WriteOptions<S> = {},
  ): Promise<Through<T, S>> {
    checkOptions('update()', options, WRITE_OPTIONS)
    if (typeof edit !== 'function')
      throw new UsageError('update() takes a kind, a ref and a function that edits a draft')
    const signal = (): AbortSignal | undefined => eitherSignal(this.#scope.signal, options.signal)
    return this.#at(kind, ref, options, (target) => updateObject(target, edit, signal))
  }

  /** Server-side apply: creates the object, or makes this field manager's fields exactly those of `body`. */
  async apply<T extends KubeObject, const S extends Subresource = undefined>(
    kind: Kind<T, KubeObject>,
    body: BodyOf<NoInfer<Through<T, S>>>,
    options: ApplyOptions<S> = {},
  ): Promise<Through<T, S>> {
    checkOptions('apply()', options, APPLY_OPTIONS)
    return this.#at(kind, fieldAt(body, 'metadata'), options, (target) =>
      sendPatch(target, body, { type: 'apply', force: options.force }),
    )
  }

  /** A merge patch, unless `type` says otherwise. A JSON patch is a list of operations. */
  async patch<T extends KubeObject, const S extends Subresource = undefined>(
    kind: Kind<T, KubeObject>,
    ref: Ref,
    patch: PatchOf<NoInfer<Through<T, S>>> | readonly PatchOperation[],
    options: PatchOptions<S> = {},
  ): Promise<Through<T, S>> {
    checkOptions('patch()', options, PATCH_OPTIONS)
    return this.#at(kind, ref, options, (target) => sendPatch(target, patch, options))
  }

  /** Resolves to whether the object existed. Finalizers may keep it for a while. */
  async delete(kind: Kind, ref: Ref, options: DeleteOptions = {}): Promise<boolean> {
    checkOptions('delete()', options, DELETE_OPTIONS)
    const { propagation = 'Background', uid, resourceVersion, gracePeriod } = options
    const body = stringifyJson({
      propagationPolicy: propagation,
      preconditions: { uid, resourceVersion },
      gracePeriodSeconds:
        gracePeriod === undefined ? undefined : Math.ceil(toMilliseconds(gracePeriod, 'gracePeriod') / 1000),
    })
    return this.#at(
      kind,
      ref,
      options,
      async (target) => (await unlessAbsent(target.write('delete', body))) !== undefined,
    )
  }

  /** The whole body of a successful response, undecoded. */
  send(call: ApiCall): Promise<Buffer> {
    const { aroundWrite } = this.#scope
    return aroundWrite && isWrite(call)
      ? aroundWrite(call, () => this.#channel.call(call, this.#scope))
      : this.#channel.call(call, this.#scope)
  }

  /** Hands on a response as it arrives. Resolves when it ends cleanly, and rejects otherwise. */
  async stream(call: ApiCall, consumer: StreamConsumer): Promise<void> {
    await this.#channel.call(call, this.#scope, consumer)
  }

  /** A view on the same connections. It keeps this view's signal and hooks, and adds its own. */
  scoped(scope: Scope): Client {
    checkOptions('scoped()', scope, [
      'signal',
      'fieldManager',
      'beforeWrite',
      'onWrite',
      'onSecret',
      'aroundWrite',
    ])
    return new Client(this.#channel, this.#endpoint, nestScopes(this.#scope, scope))
  }

  /** Tells `listener` of each stored write, through any view, before the writer's promise resolves. */
  onWrite(listener: (write: Write) => void): Disposable {
    return this.#channel.onWrite(listener)
  }

  /** Keeps client-go's request metrics on `registry`, until every such hold is disposed. */
  reportTo(registry: Registry): Disposable {
    return this.#channel.transport.metrics.reportTo(registry)
  }

  /** The same server and identity for `@kubernetes/client-node`: exec, logs, port-forward. */
  async kubeConfig(): Promise<KubeConfig> {
    const { toKubeConfig } = await import('./interop.ts')
    return toKubeConfig(this.#endpoint, () => this.#channel.transport.credential())
  }

  /** Ends every call and connection, of all views. */
  close(): Promise<void> {
    return this.#channel.transport.close()
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  /** `Result` is what the verb's signature promises: wire data has no static type of its own. */
  #at<Result>(
    kind: Kind,
    ref: unknown,
    options: WriteOptions,
    act: (target: Target) => Promise<unknown>,
  ): Promise<Result> {
    const sender = { namespace: this.namespace, send: this.send.bind(this), warn: this.#channel.warn }
    return this.#with(kind, options, (resource) =>
      act(new Target(sender, kind, resource, ref, options)),
    ) as Promise<Result>
  }

  async #with<Result>(
    kind: Kind,
    options: GetOptions,
    act: (resource: Resource) => Promise<Result>,
  ): Promise<Result> {
    checkKind(kind, 'The first argument')
    const { discovery } = this
    const { subresource } = options
    let resource = discovery.resolved(kind)
    if (!resource || (subresource !== undefined && !resource.subresources.includes(subresource))) {
      const signal = eitherSignal(this.#scope.signal, options.signal)
      if (resource) await discovery.refresh({ signal })
      resource = await discovery.resolve(kind, { signal })
      // The server's 404 for this looks like that for an absent object.
      if (subresource !== undefined && !resource.subresources.includes(subresource)) {
        const known = resource.subresources.join(', ') || 'none'
        throw new UsageError(`${kind.kind} has no subresource "${subresource}"; it has ${known}`)
      }
    }
    try {
      const result = await act(resource)
      if (isSecret(kind))
        for (const secret of [result].flat().filter(isRecord)) this.#scope.onSecret?.(secret)
      return result
    } catch (error) {
      // The CRD may have been made again, with another scope or plural.
      const current = error instanceof UnknownKindError && discovery.resolved(kind)
      if (!current || current === resource) throw error
      return act(current)
    }
  }
}

async function unlessAbsent(response: Promise<Buffer>): Promise<Buffer | undefined> {
  try {
    return await response
  } catch (error) {
    if (error instanceof NotFoundError) return undefined
    throw error
  }
}
