import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { eventually, startControlPlane } from 'keelson/testing'
import { Agent, request } from 'undici'
import { Population, type PopulationName } from '../data/population.ts'
import { namespaceCount, namespaceOf } from '../data/random.ts'
import { openCrd, pathOf, resources, type Resource } from '../data/resources.ts'
import { Etcd } from './etcd.ts'
import { inParallel } from './pace.ts'

/** `streaming` is a server with streaming lists and no watch cache; `paged` has the cache and refuses them. */
export const listModes = ['streaming', 'paged'] as const
export type ListMode = (typeof listModes)[number]

/** All that another process needs in order to use a cluster. */
export interface Address {
  lists: ListMode
  server: string
  etcd: string
  caFile: string
  keyFile: string
  tokenFile: string
}

/** A control plane as the harness uses it. None of the SDK's code is between the two. */
export class Cluster implements AsyncDisposable {
  readonly address: Address
  readonly etcd: Etcd
  readonly #agent: Agent
  readonly #token: string
  readonly #owned?: AsyncDisposable
  readonly #populations = new Map<PopulationName, Population>()

  /** `owned` is disposed with this. */
  constructor(address: Address, owned?: AsyncDisposable) {
    this.address = address
    this.etcd = new Etcd(address.etcd)
    this.#agent = new Agent({ connect: { ca: readFileSync(address.caFile) } })
    this.#token = readFileSync(address.tokenFile, 'utf8')
    this.#owned = owned
  }

  static async start(lists: ListMode): Promise<Cluster> {
    const plane = await startControlPlane({
      crds: [resources.widgets, resources.sites].map(openCrd),
      watchCache: lists === 'paged',
      apiServerFlags: [`--feature-gates=WatchList=${lists === 'streaming'}`],
      controllerManager: false,
    })
    const { server, caFile, keyFile, tokenFile } = plane
    const log = readFileSync(join(plane.directory, 'etcd.log'), 'utf8')
    const etcd = /http:\/\/127\.0\.0\.1:\d{5}/.exec(log)?.[0]
    if (!etcd) throw new Error("etcd's log does not name its address")
    const cluster = new Cluster({ lists, server, etcd, caFile, keyFile, tokenFile }, plane)
    await inParallel(namespaceCount, 16, (index) =>
      cluster.request('POST', '/api/v1/namespaces', { metadata: { name: namespaceOf(index) } }),
    )
    return cluster
  }

  population(name: PopulationName): Population {
    if (!this.#populations.has(name)) this.#populations.set(name, new Population(this, name))
    return this.#populations.get(name)!
  }

  /** A PATCH is a merge patch. Throws unless the request succeeds. */
  async request(method: string, path: string, body?: object): Promise<unknown> {
    const response = await request(this.address.server + path, {
      method,
      dispatcher: this.#agent,
      body: body && JSON.stringify(body),
      headers: {
        authorization: `Bearer ${this.#token}`,
        'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
      },
    })
    const text = await response.body.text()
    if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${response.statusCode} ${text}`)
    return JSON.parse(text)
  }

  /** Counts the objects in the benchmark's namespaces. */
  count(resource: Resource): Promise<number> {
    return this.etcd.count(`${resource.prefix}team-`)
  }

  /** Removes the objects in the benchmark's namespaces. */
  async clear(...kinds: Resource[]): Promise<void> {
    for (const { prefix } of kinds) await this.etcd.clear(`${prefix}team-`)
    await Promise.all(kinds.map((kind) => this.caughtUp(kind)))
  }

  /** Waits until the API server's cache of a kind holds all that etcd does. */
  async caughtUp(resource: Resource): Promise<void> {
    // The cache reaches a transaction's own revision with the first of its objects.
    const query = `resourceVersionMatch=NotOlderThan&resourceVersion=${await this.etcd.newRevision()}`
    await eventually(() => this.request('GET', `${pathOf(resource, 'empty')}?${query}`), {
      timeout: 300_000,
      interval: 200,
    })
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#agent.destroy()
    await this.#owned?.[Symbol.asyncDispose]()
  }
}
