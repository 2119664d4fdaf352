import { escapeForApply, isRecord, parseJson, stringifyJson, UsageError } from 'keelson/decoder'
import {
  type ApiCall,
  describeCall,
  headersOf,
  isWrite,
  METHODS,
  pathOf,
  type StreamConsumer,
  type Write,
} from './api-call.ts'
import { isConfidential, WITHHELD } from './confidential.ts'
import { LARGEST_BODY } from './connection.ts'
import { Discovery } from './discovery.ts'
import { ApiError } from './errors.ts'
import type { HttpResponse } from './exchange.ts'
import { isResourceMissing } from './status.ts'
import type { Transport } from './transport.ts'

/** What a view of a client adds to each of its calls. */
export interface Scope {
  /** Aborts every call of the view. A function is asked for each call's own. */
  readonly signal?: AbortSignal | (() => AbortSignal | undefined) | undefined
  /** For writes that name none. */
  readonly fieldManager?: string | undefined
  /** Runs just before each attempt at a write goes on the wire. Throwing refuses the write. */
  readonly beforeWrite?: (() => void) | undefined
  /** Told of each stored write of the view, before its promise resolves. */
  readonly onWrite?: ((write: Write) => void) | undefined
  /** Told of each Secret that a verb of the view returns, so that its values can be kept out of reports. */
  readonly onSecret?: ((secret: unknown) => void) | undefined
  /** Stands around each write of the view: it must call `send`, and pass on what comes of that. */
  readonly aroundWrite?: ((call: ApiCall, send: () => Promise<Buffer>) => Promise<Buffer>) | undefined
}

export function eitherSignal(first: Scope['signal'], second: Scope['signal']): AbortSignal | undefined {
  const a = typeof first === 'function' ? first() : first
  const b = typeof second === 'function' ? second() : second
  return a && b && a !== b ? AbortSignal.any([a, b]) : (a ?? b)
}

function both<Args extends unknown[]>(
  outer: ((...args: Args) => void) | undefined,
  inner: ((...args: Args) => void) | undefined,
): ((...args: Args) => void) | undefined {
  if (!outer || !inner) return outer ?? inner
  return (...args) => {
    outer(...args)
    inner(...args)
  }
}

/** A hook that returns a promise would refuse the write only after it was sent. */
function immediate(beforeWrite: (() => unknown) | undefined): (() => void) | undefined {
  if (!beforeWrite) return undefined
  return () => {
    const outcome = beforeWrite()
    if (!(outcome instanceof Promise)) return
    outcome.catch(() => {})
    throw new UsageError('beforeWrite must be synchronous; to wait before a write, use aroundWrite')
  }
}

export function nestScopes(outer: Scope, inner: Scope): Scope {
  const [{ signal: a, aroundWrite: outside }, { signal: b, aroundWrite: inside }] = [outer, inner]
  const perCall = typeof a === 'function' || typeof b === 'function'
  return {
    signal: perCall ? () => eitherSignal(a, b) : eitherSignal(a, b),
    fieldManager: inner.fieldManager ?? outer.fieldManager,
    beforeWrite: both(outer.beforeWrite, immediate(inner.beforeWrite)),
    onWrite: both(outer.onWrite, inner.onWrite),
    onSecret: both(outer.onSecret, inner.onSecret),
    aroundWrite:
      outside && inside ? (call, send) => outside(call, () => inside(call, send)) : (outside ?? inside),
  }
}

function bodyOf({ verb, patchType, body, query }: ApiCall): string | undefined {
  if (patchType === 'apply') return body && escapeForApply(body)
  // The server ignores the query of a delete that has a body, which would turn a dry run into a deletion.
  if (verb !== 'delete' || body === undefined || !query?.['dryRun']) return body
  const options = parseJson(body)
  return stringifyJson({ ...(isRecord(options) && options), dryRun: [query['dryRun']] })
}

function checkSize(call: ApiCall, body = ''): void {
  const bytes = Buffer.byteLength(body)
  if (bytes <= LARGEST_BODY) return
  throw new UsageError(
    `Cannot ${describeCall(call)}: its body is ${(bytes / 2 ** 20).toFixed(1)} MiB, and the API server takes 3 MiB at most`,
  )
}

const isDryRun = ({ verb, body, query }: ApiCall): boolean =>
  Boolean(query?.['dryRun']) || (verb === 'delete' && /"dryRun"\s*:\s*\[\s*"/.test(body ?? ''))

/** What all views of a client share: it turns calls into requests, and tells listeners of writes. */
export class Channel {
  readonly transport: Transport
  readonly discovery: Discovery
  readonly warn: (message: string) => void
  readonly #listeners = new Set<{ listener: (write: Write) => void }>()

  constructor(transport: Transport, onWarning: (message: string) => void) {
    this.transport = transport
    this.discovery = new Discovery(transport)
    this.warn = (message) => {
      // A handler that throws must not make a stored write look failed.
      Promise.try(onWarning, message).catch(() => {})
    }
  }

  onWrite(listener: (write: Write) => void): Disposable {
    const entry = { listener }
    this.#listeners.add(entry)
    return { [Symbol.dispose]: () => void this.#listeners.delete(entry) }
  }

  async call(call: ApiCall, scope: Scope, consumer?: StreamConsumer): Promise<Buffer> {
    const { transport } = this
    const watch = call.verb === 'watch'
    const writes = isWrite(call)
    const signal = eitherSignal(scope.signal, call.signal)
    const request = {
      method: METHODS[call.verb],
      path: transport.prefix + pathOf(call, scope.fieldManager ?? 'keelson'),
      headers: headersOf(call),
      body: bodyOf(call),
      lane: watch ? 'watch' : call.urgent ? 'urgent' : 'request',
      signal,
      consumer: watch && consumer ? this.#counted(consumer) : consumer,
      lifetime: watch ? Number(call.query?.['timeoutSeconds'] ?? 0) * 1000 : undefined,
      beforeSend: writes ? scope.beforeWrite : undefined,
    } as const
    checkSize(call, request.body)
    let response: HttpResponse
    try {
      response = await transport.request(request, call)
    } catch (error) {
      const aboutResource =
        error instanceof ApiError && (isResourceMissing(error) || (error.code === 503 && !error.reason))
      if (!aboutResource) throw error
      throw await this.#explain(call, error, signal)
    }
    const { warning } = response.headers
    if (warning) this.#passOn(String(warning), call)
    if (writes && !isDryRun(call)) this.#announce(call, response.body, scope)
    return response.body
  }

  async #explain(call: ApiCall, error: ApiError, signal: AbortSignal | undefined): Promise<Error> {
    const { resource, verb } = call
    // A kind that stores nothing, such as TokenReview, has no URL for one object.
    if (error.code === 404 && !resource.verbs.includes('get') && !resource.verbs.includes(verb))
      return new UsageError(`Cannot ${describeCall(call)}: that kind takes only ${resource.verbs.join(', ')}`)
    try {
      return await this.discovery.explain(resource, error, signal)
    } catch (failure) {
      // A 404 that cannot be explained must not pass for an absent object.
      if (error.code === 404 || signal?.aborted) throw failure
      return error
    }
  }

  #counted(consumer: StreamConsumer): StreamConsumer {
    return {
      onOpen: () => {
        this.transport.metrics.record('GET', 200)
        consumer.onOpen?.()
      },
      onChunk: consumer.onChunk.bind(consumer),
    }
  }

  #passOn(header: string, call: ApiCall): void {
    // Header values arrive as Latin-1, and the server writes UTF-8.
    for (const [, quoted = ''] of Buffer.from(header, 'latin1')
      .toString()
      .matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g)) {
      this.warn(
        isConfidential(call) ? `${describeCall(call)}: ${WITHHELD}` : quoted.replaceAll(/\\(.)/g, '$1'),
      )
    }
  }

  #announce(call: ApiCall, response: Buffer, scope: Scope): void {
    const { resource, verb, name = '', subresource } = call
    const namespace = (resource.namespaced && call.namespace) || ''
    const write = { resource, verb, namespace, name, subresource, response }
    for (const { listener } of this.#listeners) this.#tell(listener, write, call)
    if (scope.onWrite) this.#tell(scope.onWrite, write, call)
  }

  #tell(listener: (write: Write) => void, write: Write, call: ApiCall): void {
    Promise.try(listener, write).catch((error: unknown) => {
      this.warn(`An onWrite listener threw after ${describeCall(call)}: ${String(error)}`)
    })
  }
}
