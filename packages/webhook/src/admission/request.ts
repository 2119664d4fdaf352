import type { Client } from 'keelson/client'
import {
  cloneJson,
  deepFreeze,
  InvalidObjectError,
  isKindSet,
  isSecret,
  type Kind,
  type KindSet,
  type KubeObject,
  type Ref,
  type Unstructured,
} from 'keelson/decoder'
import type { ListOptions } from 'keelson/informer'
import { type Environment, SecretValues } from 'keelson/reconciler'
import type { Logger } from 'keelson/watch-manager'
import type { AdmissionRequest, AdmissionWebhook, Operation, UserInfo } from './definition.ts'

export type Surroundings = Pick<Environment, 'client' | 'watches' | 'log'>

/** The `request` of an AdmissionReview. */
export interface WireRequest {
  readonly uid: string
  readonly operation: Operation
  readonly name?: string
  readonly namespace?: string
  readonly subResource?: 'status'
  readonly userInfo?: Partial<UserInfo>
  readonly dryRun?: boolean
  readonly options?: { readonly fieldManager?: string } | null
  readonly object?: Unstructured | null
  readonly oldObject?: Unstructured | null
}

export interface View {
  readonly object: Unstructured
  /** Set if the schema rejects the object, which is then as it came. */
  readonly invalid?: InvalidObjectError
}

/** The frozen view of a parsed object, which it takes over. */
export function viewOf(subject: Kind | KindSet, parsed: Unstructured): View {
  const { managedFields: _managed, ...metadata } = (parsed.metadata ?? {}) as { managedFields?: unknown }
  const object = Object.assign(parsed, { metadata })
  try {
    if (!isKindSet(subject)) subject.conform?.(object)
    return { object: deepFreeze(object) }
  } catch (error) {
    if (!(error instanceof InvalidObjectError)) throw error
    return { object: deepFreeze(object), invalid: error }
  }
}

/** One call of a handler. Whatever most handlers do not use is made when it is asked for. */
export class Call implements AdmissionRequest {
  readonly warnings: string[] = []
  readonly #webhook: AdmissionWebhook
  readonly #wire: WireRequest
  readonly #surroundings: Surroundings
  #old: View | undefined
  #abort: AbortController | undefined
  #secrets: SecretValues | undefined

  constructor(webhook: AdmissionWebhook, wire: WireRequest, surroundings: Surroundings) {
    this.#webhook = webhook
    this.#wire = wire
    this.#surroundings = surroundings
    for (const object of [wire.object, wire.oldObject])
      if (object && isSecret(object)) this.noteSecret(object)
  }

  /** For Keelson's own mutators, which need `managedFields`. */
  get wire(): WireRequest {
    return this.#wire
  }

  get operation(): Operation {
    return this.#wire.operation
  }

  get oldView(): View | undefined {
    const { oldObject } = this.#wire
    return oldObject ? (this.#old ??= viewOf(this.#webhook.subject, cloneJson(oldObject))) : undefined
  }

  get oldObject(): Unstructured | undefined {
    return this.oldView?.object
  }

  get user(): UserInfo {
    return deepFreeze({ username: '', groups: [], ...this.#wire.userInfo })
  }

  get dryRun(): boolean {
    return this.#wire.dryRun ?? false
  }

  get name(): string {
    return this.#wire.name ?? ''
  }

  get namespace(): string | undefined {
    return this.#wire.namespace || undefined
  }

  get subresource(): 'status' | undefined {
    return this.#wire.subResource || undefined
  }

  get signal(): AbortSignal {
    return (this.#abort ??= new AbortController()).signal
  }

  get client(): Client {
    return this.#surroundings.client.scoped({ signal: this.signal, onSecret: (it) => this.noteSecret(it) })
  }

  get log(): Logger {
    const { name, namespace, operation } = this
    return this.#surroundings.log.child({ webhook: this.#webhook.name, operation, namespace, name })
  }

  readonly warn = (message: string): void => {
    // The API server drops a warning that has a control character.
    this.warnings.push(String(message).replaceAll(/\p{Cc}+/gu, ' '))
  }

  readonly get = async <R extends KubeObject>(
    kind: Kind<R, KubeObject>,
    ref: Ref,
  ): Promise<R | undefined> => {
    using watch = this.#surroundings.watches.acquire(kind)
    const { name, namespace = this.namespace } = typeof ref === 'string' ? { name: ref } : ref
    const object = await watch.get({ name, namespace }, { signal: this.signal })
    if (object && isSecret(kind)) this.noteSecret(object)
    return object
  }

  readonly list = async <R extends KubeObject>(
    kind: Kind<R, KubeObject>,
    options: Omit<ListOptions, 'signal'> = {},
  ): Promise<R[]> => {
    using watch = this.#surroundings.watches.acquire(kind)
    const { namespace = this.namespace } = options
    const objects = await watch.list({ ...options, namespace, signal: this.signal })
    if (isSecret(kind)) for (const object of objects) this.noteSecret(object)
    return objects
  }

  abort(reason: Error): void {
    ;(this.#abort ??= new AbortController()).abort(reason)
  }

  noteSecret(secret: unknown): void {
    ;(this.#secrets ??= new SecretValues()).note(secret)
  }

  /** Without the values of the Secrets that this call has seen. */
  scrub(text: string): string {
    return this.#secrets?.scrub(text) ?? text
  }

  scrubError(error: unknown): unknown {
    return this.#secrets?.scrubError(error instanceof Error ? error : new Error(String(error))) ?? error
  }
}
