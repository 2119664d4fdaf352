import { randomUUID } from 'node:crypto'
import { hostname } from 'node:os'
import {
  AlreadyExistsError,
  type ApiCall,
  type Client,
  ConflictError,
  NotFoundError,
  type Resource,
} from 'keelson/client'
import { declareKind, KeelsonError, microTime, parseJson, stringifyJson } from 'keelson/decoder'
import type { CacheSetting } from 'keelson/informer'
import type { Lease, LeaseSpec } from 'keelson/kinds'
import { type Logger, WatchManager } from 'keelson/watch-manager'
import { Timer } from 'keelson/workqueue'
import type { LeaseSettings } from './settings.ts'

const KIND = declareKind<Lease>({ apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' })
/** Spelt out, since discovery would queue behind other requests. */
const RESOURCE: Resource = {
  apiVersion: 'coordination.k8s.io/v1',
  group: 'coordination.k8s.io',
  version: 'v1',
  kind: 'Lease',
  plural: 'leases',
  namespaced: true,
  verbs: [],
  categories: [],
  subresources: [],
}
const SILENT: Logger = Object.freeze({ debug() {}, info() {}, warn() {}, error() {}, child: () => SILENT })

/** With the `uid` and `resourceVersion` that were read, or with neither for a new Lease. */
export interface LeaseBody {
  readonly metadata: Partial<Lease['metadata']> & { readonly name: string }
  readonly spec: LeaseSpec
}

export interface LeaseListener {
  changed(lease: Lease): void
  /** With its final state. */
  deleted(lease: Lease): void
  /** Why the watch is down, or nothing once it works. */
  failing(error: Error | undefined): void
}

/** How long after its last change a Lease has expired. */
export function durationOf({ spec }: Lease): number {
  return (spec?.leaseDurationSeconds ?? 0) * 1000
}

/** One replica's calls on the Leases of one namespace, over a connection that nothing else uses. */
export class Leases {
  readonly identity = `${hostname()}_${randomUUID()}`
  readonly namespace: string
  readonly #client: Client
  readonly #settings: LeaseSettings

  constructor(client: Client, settings: LeaseSettings) {
    this.namespace = settings.namespace ?? client.namespace
    this.#client = client
    this.#settings = settings
  }

  isOurs(lease: Lease): boolean {
    return lease.spec?.holderIdentity === this.identity
  }

  /** The spec that takes or renews a Lease, as client-go writes it. */
  heldSpec(lease: Lease | undefined): LeaseSpec {
    const [time, transitions] = [microTime(), lease?.spec?.leaseTransitions ?? 0]
    return {
      ...lease?.spec,
      ...(lease?.spec?.holderIdentity !== this.identity && {
        holderIdentity: this.identity,
        acquireTime: time,
        leaseTransitions: lease ? transitions + 1 : 0,
      }),
      leaseDurationSeconds: Math.ceil(this.#settings.leaseDuration / 1000),
      renewTime: time,
    }
  }

  async get(name: string, signal: AbortSignal): Promise<Lease | undefined> {
    try {
      return await this.#send<Lease>({ verb: 'get', name }, signal)
    } catch (error) {
      if (error instanceof NotFoundError) return undefined
      throw error
    }
  }

  /** Holds every write that was stored before the call. */
  async list(labelSelector: string, signal: AbortSignal): Promise<Lease[]> {
    return (await this.#send<{ items: Lease[] }>({ verb: 'list', query: { labelSelector } }, signal)).items
  }

  /** Gives nothing if the Lease has been changed, deleted or created since it was read. */
  async write(body: LeaseBody, signal: AbortSignal): Promise<Lease | undefined> {
    const { name, uid } = body.metadata
    const text = stringifyJson({ ...body, apiVersion: KIND.apiVersion, kind: KIND.kind })
    try {
      return await this.#send<Lease>({ verb: uid ? 'update' : 'create', name, body: text }, signal)
    } catch (error) {
      if (error instanceof ConflictError || error instanceof AlreadyExistsError) return undefined
      throw error
    }
  }

  /** Deletes exactly this version. Gives whether the Lease is gone. */
  async delete({ metadata: { name, uid, resourceVersion } }: Lease, signal: AbortSignal): Promise<boolean> {
    try {
      const body = stringifyJson({ preconditions: { uid, resourceVersion } })
      await this.#send({ verb: 'delete', name, body }, signal)
    } catch (error) {
      if (error instanceof ConflictError) return false
      if (!(error instanceof NotFoundError)) throw error
    }
    return true
  }

  /** Has a watch manager of its own, so that the operator's cache settings and watches play no part. */
  watch(selection: Pick<CacheSetting, 'labels' | 'fields'>, listener: LeaseListener): Disposable {
    const cache = [{ kind: KIND, namespaces: [this.namespace], ...selection }]
    const watches = new WatchManager(this.#client, { cache, logger: SILENT })
    const watch = watches.acquire(KIND)
    watch.state$.subscribe(({ error }) => listener.failing(error))
    watch.events$.subscribe((event) => {
      if (event.type === 'added' || event.type === 'modified') listener.changed(event.object)
      else if (event.type !== 'invalid') listener.deleted(event.object)
    })
    return watches
  }

  /** Gives up in time for another attempt before the renew deadline. */
  async #send<T>(call: Omit<ApiCall, 'resource'>, wanted: AbortSignal): Promise<T> {
    const [timeout, late] = [Math.ceil(this.#settings.renewDeadline / 2), new AbortController()]
    using _timer = new Timer(timeout, () =>
      late.abort(new KeelsonError(`Cannot ${call.verb} a Lease: no answer within ${timeout} ms`)),
    )
    const signal = AbortSignal.any([wanted, late.signal])
    const { namespace } = this
    const response = await this.#client.send({ ...call, resource: RESOURCE, namespace, urgent: true, signal })
    return parseJson(response.toString()) as T
  }
}
