import { fieldAt, type Kind, type KindFilter, type KindName, parseJson, WireError } from 'keelson/decoder'
import { abortable, sleep } from 'keelson/workqueue'
import type { Resource } from './api-call.ts'
import { Catalog, type DiscoveredGroup } from './catalog.ts'
import { type ApiError, GroupUnavailableError, NotFoundError } from './errors.ts'
import { Followers } from './followers.ts'
import type { Transport } from './transport.ts'

const ACCEPT = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json'
/** The least time between the starts of two refreshes, which bounds what a burst of misses costs. */
const SPACING = 100
/** Discovery lists a CRD a moment after it is created, so a kind's first miss looks more than once. */
const FIRST_MISS_LOOKS = 5
const MAX_REMEMBERED_MISSES = 1000

interface Waiting {
  signal?: AbortSignal | undefined
}

/** One of the two discovery documents. */
interface Root {
  readonly path: string
  catalog: Catalog
  etag?: string | undefined
}

/** Which kinds the cluster serves, and where. It needs no rights beyond those of every user. */
export class Discovery {
  readonly #transport: Transport
  readonly #core: Root = { path: '/api', catalog: new Catalog() }
  readonly #groups: Root = { path: '/apis', catalog: new Catalog() }
  readonly #missed = new Set<string>()
  readonly #followers: Followers
  /** The refresh that has not begun yet, and so will see all that has happened until now. */
  #next: Promise<void> | undefined
  #running: Promise<unknown> = Promise.resolve()
  #lastBegan = -Infinity

  constructor(transport: Transport) {
    this.#transport = transport
    this.#followers = new Followers(
      { refresh: () => this.refresh(), matching: (filter) => this.#matching(filter) },
      transport.closed,
    )
  }

  /** From the cache alone. */
  resolved(kind: KindName): Resource | undefined {
    return this.#catalogOf(kind).find(kind)
  }

  /** Throws `UnknownKindError` or `GroupUnavailableError`. */
  async resolve(kind: KindName, { signal }: Waiting = {}): Promise<Resource> {
    const found =
      this.resolved(kind) ??
      (await this.#lookFor(`${kind.apiVersion}/${kind.kind}`, () => this.resolved(kind), signal))
    if (found) return found
    throw this.#catalogOf(kind).explainMissing(kind, (kind as Partial<Kind>).definition?.plural)
  }

  /** The best version that serves a kind. Throws `GroupUnavailableError` where that cannot be told. */
  async best(group: string, kind: string, { signal }: Waiting = {}): Promise<Resource | undefined> {
    const root = group ? this.#groups : this.#core
    const find = (): Resource | undefined => root.catalog.serving(group, kind)[0]
    const found = find() ?? (await this.#lookFor(`${group}/${kind}`, find, signal))
    const stale = !found && root.catalog.staleVersion(group)
    if (stale) throw new GroupUnavailableError(stale)
    return found
  }

  /** The kinds that can be listed and watched now, each once, at its best version. */
  async matching(filter: KindFilter, options?: Waiting): Promise<Resource[]> {
    await this.refresh(options)
    return this.#matching(filter)
  }

  /** Calls `listener` with `matching(filter)` as soon as that is known, and again whenever it changes. */
  follow(
    filter: KindFilter,
    listener: (resources: Resource[]) => void,
    onError: (error: unknown) => void,
  ): Disposable {
    return this.#followers.add({ filter, listener, onError })
  }

  /** Reads discovery as it is now or later. Concurrent callers share the requests. */
  refresh({ signal }: Waiting = {}): Promise<void> {
    if (!this.#next) {
      this.#next = this.#refreshAfter(this.#running)
      this.#running = this.#next.catch(() => {})
    }
    return abortable(this.#next, signal)
  }

  /** What to throw for a 404 or 503 that is about a whole resource. */
  async explain(resource: Resource, error: ApiError, signal: AbortSignal | undefined): Promise<Error> {
    await this.refresh({ signal })
    const catalog = this.#catalogOf(resource)
    const explained = error.code === 404 || catalog.isStale(resource.apiVersion)
    return explained ? catalog.explainMissing(resource, resource.plural) : error
  }

  #catalogOf({ apiVersion }: KindName): Catalog {
    return (apiVersion.includes('/') ? this.#groups : this.#core).catalog
  }

  #matching(filter: KindFilter): Resource[] {
    return [...this.#core.catalog.matching(filter), ...this.#groups.catalog.matching(filter)]
  }

  async #lookFor(
    id: string,
    find: () => Resource | undefined,
    signal?: AbortSignal,
  ): Promise<Resource | undefined> {
    for (let looks = this.#missed.has(id) ? 1 : FIRST_MISS_LOOKS; looks > 0; looks--) {
      await this.refresh({ signal })
      const found = find()
      if (found) {
        this.#missed.delete(id)
        return found
      }
    }
    if (this.#missed.size >= MAX_REMEMBERED_MISSES) this.#missed.clear()
    this.#missed.add(id)
    return undefined
  }

  async #refreshAfter(earlier: Promise<unknown>): Promise<void> {
    await earlier
    try {
      const early = this.#lastBegan + SPACING - performance.now()
      if (early > 0) await sleep(early, this.#transport.closed)
    } finally {
      this.#next = undefined
    }
    this.#lastBegan = performance.now()
    // Both end before the next refresh begins, so an older answer never replaces a newer one.
    const outcomes = await Promise.allSettled([this.#read(this.#core), this.#read(this.#groups)])
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason
  }

  async #read(root: Root): Promise<void> {
    const url = this.#transport.server + root.path
    const request = {
      method: 'GET',
      path: this.#transport.prefix + root.path,
      headers: ['accept', ACCEPT, ...(root.etag ? ['if-none-match', root.etag] : [])],
      lane: 'request',
    } as const
    const { status, headers, body } = await this.#transport
      .request(request, `discover the kinds at ${url}`)
      .catch((error: unknown) => {
        // This 404 must not pass for an absent object.
        throw error instanceof NotFoundError ? notAggregated(url) : error
      })
    if (status === 304) return
    const list = String(headers['content-type']).includes('json') ? parseJson(body.toString()) : undefined
    if (fieldAt(list, 'kind') !== 'APIGroupDiscoveryList') throw notAggregated(url)
    root.catalog = new Catalog((fieldAt(list, 'items') ?? []) as DiscoveredGroup[], root.catalog)
    root.etag = headers['etag'] as string | undefined
  }
}

function notAggregated(url: string): WireError {
  return new WireError(
    `${url} does not serve aggregated discovery (apidiscovery.k8s.io/v2): ` +
      'check that it is the API server of Kubernetes 1.30 or later',
  )
}
