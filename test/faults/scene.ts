import { randomUUID } from 'node:crypto'
import { connect, defineKind, start, WatchManager } from 'keelson'
import { Namespace } from 'keelson/kinds'
import { eventually, faultProxy } from 'keelson/testing'
import { pino } from 'pino'
import { Registry } from 'prom-client'
import { z } from 'zod'

export const Widget = defineKind({
  apiVersion: 'faults.example.com/v1',
  kind: 'Widget',
  spec: z.object({ size: z.int().default(1), color: z.string().optional() }),
  status: z.object({ size: z.int() }),
  selectableFields: ['.spec.color'],
})

export const names = (objects) => objects.map(({ metadata }) => metadata.name)
export const times = (length, make) => Promise.all(Array.from({ length }, (_, at) => make(at)))

/**
 * A namespace, a proxy and a log for one test, so that tests can share a cluster at the same time.
 * `client` goes through the proxy and `admin` does not; both default to the namespace.
 */
export async function scene(t, cluster, { proxyOptions, connectOptions } = {}) {
  const namespace = `test-${randomUUID().slice(0, 8)}`
  const resources = new AsyncDisposableStack()
  t.after(() => resources.disposeAsync())
  await cluster.client.create(Namespace, { metadata: { name: namespace } })
  const proxy = resources.use(await faultProxy(cluster, proxyOptions))
  const through = (await connectOptions?.(proxy, namespace)) ?? { kubeconfig: proxy.kubeconfig }
  const client = resources.use(await connect({ ...through, namespace }))
  const admin = resources.use(await connect({ kubeconfig: cluster.kubeconfig, namespace }))
  const logs = []
  const logger = pino({ level: 'debug' }, { write: (line) => logs.push(JSON.parse(line)) })
  const registry = new Registry()
  const shared = { namespaces: [namespace], logger, registry }
  const { signal } = new AbortController()
  return {
    namespace,
    proxy,
    client,
    admin,
    logs,
    registry,
    complaints: () => logs.filter(({ level }) => level >= 40).map(({ msg }) => msg),
    watches: (options) => resources.use(new WatchManager(client, { ...shared, ...options })),
    operate: async (controllers, options) =>
      resources.use(
        await start({ name: 'test', controllers, client, http: false, signal, ...shared, ...options }),
      ),
    /** Waits until the proxy carries exactly one established watch of the resource. */
    watching: (resource) => eventually(() => proxy.open({ verb: 'watch', resource, status: 200 }) === 1),
    /** How many times a resource was listed from the start, in pages or as a stream. */
    lists: (resource) =>
      proxy.count(
        ({ verb, query, ...request }) =>
          request.resource === resource &&
          (verb === 'list' ? query.limit !== '1' && !query.continue : !!query.sendInitialEvents),
      ),
  }
}

/** The events of a watch from now on, and as text such as `added a`. */
export function record(watch) {
  const events = []
  watch.events$.subscribe((event) => events.push(event))
  return { events, told: () => events.map(({ type, object }) => `${type} ${object.metadata.name}`) }
}
