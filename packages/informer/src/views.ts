import {
  decode,
  decodeUnchecked,
  InvalidObjectError,
  type Kind,
  type KubeObject,
  type Unstructured,
} from 'keelson/decoder'
import { LRUCache } from 'lru-cache'
import type { Entry } from './entry.ts'

/** In bytes of JSON. Decoded, an object takes two to three times as much. */
const VIEW_BUDGET = 6 * 2 ** 20
const BODY_BUDGET = 16 * 2 ** 20

/** One entry's view under one schema, or under none. */
interface View {
  readonly conform: Kind['conform']
  readonly result: KubeObject | InvalidObjectError
}

/** What was decoded or fetched lately, within one budget for all the kinds that share it. */
export class Recent {
  readonly views = new LRUCache<Entry, { owner: object; views: View[] }>({
    maxSize: VIEW_BUDGET,
    sizeCalculation: ({ views }, entry) => entry.length * views.length,
  })
  /** The whole object, by the entry that holds only its metadata. */
  readonly bodies = new LRUCache<Entry, { owner: object; body: Entry }>({
    maxSize: BODY_BUDGET,
    sizeCalculation: ({ body }) => body.length + body.managedLength,
    dispose: ({ body }) => this.views.delete(body),
  })

  forget(entry: Entry): void {
    if (entry.partial) this.bodies.delete(entry)
    if (entry.reads > 0) this.views.delete(entry)
  }

  forgetAllOf(owner: object): void {
    for (const cache of [this.views, this.bodies]) {
      for (const entry of Array.from(cache.keys()))
        if (cache.peek(entry)?.owner === owner) cache.delete(entry)
    }
  }
}

export interface ViewsHost {
  readonly kind: Kind
  /** The size of all the kind's entries, as JSON. */
  bytes(): number
  invalid(error: InvalidObjectError): void
}

/** Decodes the entries of one kind: typed and unstructured views of the same bytes. */
export class Views {
  readonly #recent: Recent
  readonly #host: ViewsHost

  constructor(recent: Recent, host: ViewsHost) {
    this.#recent = recent
    this.#host = host
  }

  /** Throws `InvalidObjectError`. An entry without a body has nothing to check, and gives its metadata. */
  as<T extends KubeObject>(kind: Kind<T, KubeObject>, entry: Entry): T {
    const result = this.tryAs(kind, entry)
    if (result instanceof InvalidObjectError) throw result
    return result
  }

  tryAs<T extends KubeObject>(kind: Kind<T, KubeObject>, entry: Entry): T | InvalidObjectError {
    return this.#view(entry, kind.conform && !entry.partial ? kind : undefined) as T | InvalidObjectError
  }

  /** The object as it is stored. */
  raw(entry: Entry): Unstructured {
    return this.#view(entry, undefined) as Unstructured
  }

  #view(entry: Entry, checked: Kind | undefined): View['result'] {
    const conform = checked?.conform
    const known = entry.reads > 0 ? (this.#recent.views.get(entry)?.views ?? []) : []
    for (const view of known) if (view.conform === conform) return view.result
    const result = this.#decode(entry, checked)
    // One pass over a large kind would only flush the cache, and fill the old heap with dead views.
    if (entry.reads++ > 0 || this.#host.bytes() <= VIEW_BUDGET || result instanceof InvalidObjectError) {
      if (entry.live)
        this.#recent.views.set(entry, { owner: this.#host, views: [...known.slice(-3), { conform, result }] })
    }
    return result
  }

  #decode(entry: Entry, checked: Kind | undefined): View['result'] {
    try {
      return checked ? decode(checked, entry.text()) : decodeUnchecked(this.#host.kind, entry.text())
    } catch (error) {
      if (!(error instanceof InvalidObjectError)) throw error
      this.#host.invalid(error)
      return error
    }
  }
}
