import { eventually } from 'keelson/testing'
import type { Cluster } from '../harness/cluster.ts'
import { Etcd, type Write } from '../harness/etcd.ts'
import { inParallel } from '../harness/pace.ts'
import { siteConfigOf, siteOf, widgetOf, widgetShapes } from './manifests.ts'
import { pathOf, resources, type Resource } from './resources.ts'
import { jsonStamp, podStamp, type Stamp } from './stamps.ts'

const stampMakers = {
  pods: podStamp,
  widgets: jsonStamp(widgetOf, widgetShapes),
  sites: jsonStamp(siteOf),
  configMaps: jsonStamp(siteConfigOf),
}
export type PopulationName = keyof typeof stampMakers

/** The two kinds that the cache is measured with, and their names in a report. */
export const cachedKinds = [
  ['pods', 'Pods'],
  ['widgets', 'custom resources'],
] as const

/** The objects of one kind in a cluster, numbered from 0. An index always gives the same object. */
export class Population {
  readonly #cluster: Cluster
  readonly #name: PopulationName
  readonly #resource: Resource
  #stamp?: Promise<Stamp>

  constructor(cluster: Cluster, name: PopulationName) {
    this.#cluster = cluster
    this.#name = name
    this.#resource = resources[name]
  }

  /** Adds or removes the last objects, and waits until the API server's cache has seen that. */
  async resize(size: number): Promise<void> {
    const present = await this.#cluster.count(this.#resource)
    if (present === size) return
    const stamp = await this.#prepared()
    const [first, end] = [Math.min(present, size), Math.max(present, size)]
    await inParallel(Math.ceil((end - first) / Etcd.batchSize), 3, (batch) => {
      const start = first + batch * Etcd.batchSize
      const writes = Array.from({ length: Math.min(Etcd.batchSize, end - start) }, (_, offset): Write => {
        const write = stamp(start + offset, 0)
        return size > present ? write : [write[0]]
      })
      return this.#cluster.etcd.write(writes)
    })
    const loaded = await this.#cluster.count(this.#resource)
    if (loaded !== size) throw new Error(`The cluster has ${loaded} ${this.#name}, not ${size}`)
    await this.#cluster.caughtUp(this.#resource)
  }

  /** Gives functions that cause one watch event each. */
  async editor(): Promise<{ put(index: number): Promise<void>; remove(index: number): Promise<void> }> {
    const stamp = await this.#prepared()
    const { etcd } = this.#cluster
    let revision = Number(await etcd.newRevision())
    return {
      put: (index) => etcd.write([stamp(index, ++revision)]),
      remove: (index) => etcd.write([[stamp(index, 0)[0]]]),
    }
  }

  /** Up to 500 objects, as the API server sends them. */
  async sample(): Promise<object[]> {
    const list = () => this.#cluster.request('GET', `${pathOf(this.#resource)}?limit=500`)
    return ((await eventually(list)) as { items: object[] }).items
  }

  #prepared(): Promise<Stamp> {
    return (this.#stamp ??= stampMakers[this.#name](this.#cluster, this.#resource))
  }
}
