import { randomBytes } from 'node:crypto'
import { hostname } from 'node:os'
import { type Client, ForbiddenError, NotFoundError } from 'keelson/client'
import { declareKind, type KubeObject, microTime, stringifyJson } from 'keelson/decoder'
import type { Logger } from 'keelson/watch-manager'
import { LRUCache } from 'lru-cache'
import type { EventRecord } from './context.ts'
import { RateLimit } from './rate-limit.ts'

const Event = declareKind({ apiVersion: 'events.k8s.io/v1', kind: 'Event' })
/** A repeat updates its event's count at most this often. */
const SERIES_MILLISECONDS = 30_000
const WRITE_MILLISECONDS = 5000

interface Series {
  readonly name: string
  count: number
  writtenAt: number
  writing: Promise<void> | undefined
}

/** Cuts at a character, since the server refuses a longer text rather than cutting it. */
export function truncateBytes(text: string, most: number): string {
  if (text.length * 3 <= most) return text.toWellFormed()
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(most))
  return text.slice(0, read).toWellFormed()
}

/** Records Kubernetes events. Repeats become a count, and no object can flood the server with them. */
export class EventRecorder {
  readonly #operator: string
  readonly #log: Logger
  readonly #series = new LRUCache<string, Series>({
    maxSize: 2 ** 20,
    sizeCalculation: (_, id) => id.length + 100,
  })
  readonly #perObject = new RateLimit(25, 12_000)
  readonly #complaints = new RateLimit(1, 600_000)

  constructor(operator: string, log: Logger) {
    this.#operator = operator
    this.#log = log
  }

  /** Never rejects. */
  async record(client: Client, controller: string, object: KubeObject, event: EventRecord): Promise<void> {
    const { type = 'Normal', reason, message = '' } = event
    const note = truncateBytes(message, 1024)
    const id = [controller, object.metadata.uid, type, reason, note].join('\n')
    const series = this.#series.get(id) ?? {
      name: eventName(object),
      count: 0,
      writtenAt: 0,
      writing: undefined,
    }
    this.#series.set(id, series)
    const count = ++series.count
    if (count > 2 && performance.now() - series.writtenAt < SERIES_MILLISECONDS) return
    if (!this.#perObject.allows(`${object.metadata.uid} ${type}`)) return
    series.writtenAt = performance.now()
    const before = series.writing
    series.writing = (async (): Promise<void> => {
      await before
      await this.#write(client, series.name, count, object, {
        type,
        reason: truncateBytes(reason, 128),
        note,
        action: truncateBytes(controller, 128),
      })
    })().catch((error: unknown) => this.#complain(error))
    return series.writing
  }

  async #write(
    client: Client,
    name: string,
    count: number,
    object: KubeObject,
    fields: object,
  ): Promise<void> {
    const signal = AbortSignal.timeout(WRITE_MILLISECONDS)
    const { apiVersion, kind, metadata } = object
    const call = {
      resource: await client.discovery.resolve(Event, { signal }),
      namespace: metadata.namespace ?? 'default',
      signal,
    }
    const series = count > 1 ? { count, lastObservedTime: microTime() } : undefined
    try {
      if (series) {
        await client.send({ ...call, verb: 'patch', name, body: stringifyJson({ series }) })
        return
      }
    } catch (error) {
      if (!(error instanceof NotFoundError)) throw error
    }
    const body = stringifyJson({
      ...fields,
      series,
      metadata: { name },
      eventTime: microTime(),
      regarding: { apiVersion, kind, name: metadata.name, namespace: metadata.namespace, uid: metadata.uid },
      reportingController: `keelson.dev/${this.#operator}`,
      reportingInstance: truncateBytes(hostname(), 128),
    })
    await client.send({ ...call, verb: 'create', body })
  }

  #complain(error: unknown): void {
    const namespaceIsGoing =
      error instanceof NotFoundError || (error instanceof ForbiddenError && !error.missingRule)
    if (namespaceIsGoing || !this.#complaints.allows('')) return
    this.#log.warn(`Cannot record an event: ${error instanceof Error ? error.message : String(error)}`)
  }
}

/** An object's name, such as an RBAC one with colons, need not be a valid name for an event. */
function eventName({ metadata }: KubeObject): string {
  const words = metadata.name
    .toLowerCase()
    .slice(0, 200)
    .match(/[a-z0-9]+/g) ?? ['object']
  return `${words.join('-')}.${randomBytes(8).toString('hex')}`
}
