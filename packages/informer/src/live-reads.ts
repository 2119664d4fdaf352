import { type Client, NotFoundError, type Resource, type Write } from 'keelson/client'
import { decodeUnchecked, fieldAt, WireObject } from 'keelson/decoder'
import { abortable } from 'keelson/workqueue'
import { detachedEntry } from './arena.ts'
import { type Entry, keyOf, namespaceOf } from './entry.ts'
import type { InformerSet } from './informer-set.ts'
import type { InformerHost } from './informer.ts'
import type { Recent } from './views.ts'

/** Subresources whose response is the object itself. */
const WHOLE_OBJECT = [undefined, 'status', 'finalize', 'approval', 'resize', 'ephemeralcontainers']
/** Subresources that change the object and answer with something else. */
const CHANGES_OBJECT = ['scale', 'binding', 'eviction']
const DELETION_TIMESTAMP = Buffer.from('"deletionTimestamp"')

/** The UID of the object that a write has removed for good, if it has. */
function removedBy({ verb, resource, response }: Write, wire: WireObject): string | undefined {
  if (verb !== 'delete' && !response.includes(DELETION_TIMESTAMP)) return undefined
  const object = decodeUnchecked(resource, wire.text())
  if (!wire.uid) return fieldAt(object, 'details.uid') as string | undefined
  const { deletionTimestamp, deletionGracePeriodSeconds, finalizers = [] } = object.metadata
  if (!deletionTimestamp) return verb === 'delete' ? wire.uid : undefined
  const ownFinalizers = resource.plural === 'namespaces' && fieldAt(object, 'spec.finalizers.0') !== undefined
  return finalizers.length > 0 || deletionGracePeriodSeconds || ownFinalizers ? undefined : wire.uid
}

/** What a cache learns outside its watch: from the responses to writes, and by fetching single objects. */
export class LiveReads {
  readonly #host: InformerHost
  readonly #informers: InformerSet
  readonly #recent: Recent
  readonly #owner: object
  readonly #fetchingBodies = new Map<Entry, Promise<Entry | undefined>>()
  /** Fetches of objects that a write changed without showing them. */
  readonly #refreshing = new Set<Promise<unknown>>()

  /** `owner` marks the bodies that this puts in `recent`. */
  constructor(host: InformerHost, informers: InformerSet, recent: Recent, owner: object) {
    this.#host = host
    this.#informers = informers
    this.#recent = recent
    this.#owner = owner
  }

  /** What a read must wait for to see every write of this process. Nearly always nothing. */
  get unseenWrites(): Promise<unknown> | undefined {
    return this.#refreshing.size > 0 ? Promise.all(this.#refreshing) : undefined
  }

  /** Takes a write to any version of this kind. */
  wrote(write: Write): void {
    if (!WHOLE_OBJECT.includes(write.subresource) && !CHANGES_OBJECT.includes(write.subresource ?? '')) return
    const wire = WireObject.whole(write.response)
    const key = keyOf(write.resource.namespaced ? write.namespace : '', write.name || wire.name)
    const informer = this.#informers.holding(key)
    if (!informer) return
    const whole = WHOLE_OBJECT.includes(write.subresource)
    const removed = whole && removedBy(write, wire)
    if (removed) {
      informer.store.assumeDeleted(key, removed)
      // Only the server knows whether a namesake that is still shown came before that object or after it.
      if (informer.store.entries.has(key)) this.#refresh(key)
    } else if (whole && wire.uid && write.resource.version === this.#host.kind.version)
      this.#assume(key, wire)
    else this.#refresh(key)
  }

  /** The object as the server has it now, whole. The cache shows it too, if it belongs there. */
  async fetch(key: string, signal: AbortSignal = this.#host.closed): Promise<Entry | undefined> {
    const wire = await this.#fetch(key, signal)
    return wire && detachedEntry(wire)
  }

  /** The entry itself if it has a body, else that version or a later one. Nothing if it is gone. */
  async withBody(entry: Entry, signal: AbortSignal | undefined): Promise<Entry | undefined> {
    const known = entry.partial ? this.#recent.bodies.get(entry)?.body : entry
    if (known) return known
    let fetching = this.#fetchingBodies.get(entry)
    if (!fetching) {
      fetching = this.#fetch(entry.key, this.#host.closed)
        .then((wire) => wire && (this.#recent.bodies.get(entry)?.body ?? this.asStored(wire)))
        .finally(() => this.#fetchingBodies.delete(entry))
      this.#fetchingBodies.set(entry, fetching)
    }
    return abortable(fetching, signal)
  }

  /** If the fetch fails, the watch brings the change as it would anyone else's. */
  #refresh(key: string): void {
    const refresh: Promise<unknown> = this.#fetch(key, this.#host.closed)
      .catch(() => {})
      .finally(() => this.#refreshing.delete(refresh))
    this.#refreshing.add(refresh)
  }

  async #fetch(key: string, signal: AbortSignal): Promise<WireObject | undefined> {
    const store = this.#informers.holding(key)?.store
    const before = store?.entries.get(key)
    const wire = await get(this.#host.client, await this.#host.resolve(signal), key, signal)
    if (before && before.uid !== wire?.uid) store?.assumeDeleted(key, before.uid)
    if (wire) this.#assume(key, wire)
    return wire
  }

  #assume(key: string, wire: WireObject): void {
    const informer = this.#informers.holding(key)
    if (!informer || this.#host.closed.aborted) return
    informer.assume(wire)
    const shown = informer.store.entries.get(key)
    if (shown?.partial && shown.resourceVersion === wire.resourceVersion && !this.#recent.bodies.has(shown)) {
      const body = this.asStored(wire)
      body.live = true
      this.#recent.bodies.set(shown, { owner: this.#owner, body })
    }
  }

  /** The object as this cache would hold it, after its transform. */
  asStored(wire: WireObject): Entry {
    return detachedEntry(this.#host.intake.body(wire))
  }
}

async function get(
  client: Client,
  resource: Resource,
  key: string,
  signal: AbortSignal,
): Promise<WireObject | undefined> {
  const namespace = namespaceOf(key)
  try {
    const name = key.slice(namespace.length + 1)
    return WireObject.whole(await client.send({ resource, verb: 'get', namespace, name, signal }))
  } catch (error) {
    if (error instanceof NotFoundError) return undefined
    throw error
  }
}
