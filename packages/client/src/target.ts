import {
  decode,
  decodeUnchecked,
  deepFreeze,
  InvalidObjectError,
  isRecord,
  type Kind,
  type KindName,
  parseJson,
  UsageError,
  WireObject,
} from 'keelson/decoder'
import { type ApiCall, describeCall, type Resource, type Verb } from './api-call.ts'
import type { WriteOptions } from './options.ts'

/** What the verbs need of a client. */
export interface Sender {
  readonly namespace: string
  send(call: ApiCall): Promise<Buffer>
  warn(message: string): void
}

/** The JSON of a response, without `managedFields`. */
export const textOf = (response: Buffer): string => WireObject.within(response, 0, response.length).text()

/** One object, or one subresource of it, as a verb addresses it. */
export class Target {
  readonly resource: Resource
  readonly subresource: string | undefined
  readonly name: string | undefined
  readonly namespace: string | undefined
  /** The kind of what is sent, which is the parent's unless the subresource has its own. */
  readonly bodyKind: KindName
  readonly #sender: Sender
  readonly #kind: Kind
  readonly #options: WriteOptions

  /** `ref` is a name, or anything with a name and a namespace. */
  constructor(sender: Sender, kind: Kind, resource: Resource, ref: unknown, options: WriteOptions) {
    const { name, namespace } = (isRecord(ref) ? ref : { name: ref }) as { name?: string; namespace?: string }
    const { subresource, dryRun } = options
    if (dryRun !== undefined && typeof dryRun !== 'boolean')
      throw new UsageError('dryRun must be true or false')
    if (resource.namespaced && (namespace === '' || namespace === '*')) {
      throw new UsageError(
        `"${namespace}" is not a namespace: name one, or leave it out for "${sender.namespace}"`,
      )
    }
    this.resource = resource
    this.subresource = subresource
    this.name = name
    this.namespace = resource.namespaced ? (namespace ?? sender.namespace) : undefined
    this.bodyKind = (subresource && resource.subresourceKinds?.[subresource]) || kind
    this.#sender = sender
    this.#kind = kind
    this.#options = options
  }

  /** Whether the server would drop what a write to this target says under `status`. */
  get dropsStatus(): boolean {
    return (
      this.subresource !== 'status' &&
      this.bodyKind === this.#kind &&
      this.resource.subresources.includes('status')
    )
  }

  call(verb: Verb): ApiCall {
    const { resource, name, namespace, subresource } = this
    return { resource, verb, name, namespace, subresource, signal: this.#options.signal }
  }

  read(): Promise<Buffer> {
    return this.#sender.send(this.call('get'))
  }

  write(
    verb: Verb,
    body: string,
    { patchType, force }: Pick<ApiCall, 'patchType'> & { force?: boolean } = {},
  ): Promise<Buffer> {
    const { dryRun, fieldManager } = this.#options
    const query = {
      dryRun: dryRun ? 'All' : undefined,
      fieldManager: verb === 'delete' ? undefined : fieldManager,
      force: force ? 'true' : undefined,
    }
    return this.#sender.send({ ...this.call(verb), body, patchType, query })
  }

  /** Throws `InvalidObjectError`. */
  view(text: string): object {
    return this.bodyKind === this.#kind ? decode(this.#kind, text) : deepFreeze(parseJson(text) as object)
  }

  /** A write has happened whatever its response holds, so one that fails the schema is returned as stored. */
  viewWritten(verb: Verb, response: Buffer): object {
    const text = textOf(response)
    try {
      return this.view(text)
    } catch (error) {
      if (!(error instanceof InvalidObjectError)) throw error
      this.#sender.warn(`The server accepted ${describeCall(this.call(verb))}, but ${error.message}`)
      return decodeUnchecked(this.#kind, text)
    }
  }
}
