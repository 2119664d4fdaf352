import { randomUUID } from 'node:crypto'
import { after } from 'node:test'
import { connect, controller, defineKind, start, unstructured, WatchManager } from 'keelson'
import { ClusterRole, ClusterRoleBinding, Namespace, Role, RoleBinding } from 'keelson/kinds'
import { eventually, faultProxy, startCluster } from 'keelson/testing'
import { pino } from 'pino'
import { Registry } from 'prom-client'
import { z } from 'zod'

export const Widget = defineKind({
  apiVersion: 'faults.example.com/v1',
  kind: 'Widget',
  spec: z.object({ size: z.int().default(1), color: z.string().optional(), total: z.number().optional() }),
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
    watching: (resource) =>
      eventually(async () => {
        // A streaming list that the server is about to refuse looks like one too.
        const syncing = /state="syncing"} 1/.test(await registry.metrics())
        return !syncing && proxy.open({ verb: 'watch', resource, status: 200 }) === 1
      }),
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

/** A server with its watch cache, which informers list in pages, and one without, which streams its lists. */
export async function bothServers({ apiServerFlags = [], ...options }) {
  const [paged, streaming] = await Promise.all(
    [true, false].map((watchCache) => {
      const flags = [...apiServerFlags, `--feature-gates=WatchList=${!watchCache}`]
      return startCluster({ ...options, controllerManager: false, watchCache, apiServerFlags: flags })
    }),
  )
  after(() => Promise.all([paged.stop(), streaming.stop()]))
  return Object.entries({ 'with the watch cache': paged, 'without the watch cache': streaming })
}

/** A controller that copies each Widget's size to its status, after `also`. */
export const sizer = (also?, options?) =>
  controller(Widget, {
    ...options,
    async reconcile(widget, ctx) {
      await also?.(widget, ctx)
      ctx.setStatus({ size: widget.spec.size })
    },
  })

/** Gives a Widget a size, and waits until `sizer` has seen to it. */
export async function resize(admin, name, size, timeout?) {
  await admin.apply(Widget, { metadata: { name }, spec: { size } })
  await eventually(async () => (await admin.get(Widget, name)).status?.size === size, {
    timeout,
    interval: 100,
  })
}

const AccessReview = unstructured({ apiVersion: 'authorization.k8s.io/v1', kind: 'SubjectAccessReview' })

/** Gives a ServiceAccount these rules in its namespace or across the cluster, and waits until they count. */
export async function grant(admin, account, rules, { clusterWide = false } = {}) {
  const [role, binding] = clusterWide ? [ClusterRole, ClusterRoleBinding] : [Role, RoleBinding]
  const { metadata } = await admin.create(role, { metadata: { generateName: 'granted-' }, rules })
  const bound = await admin.create(binding, {
    metadata: { name: metadata.name },
    roleRef: { apiGroup: role.group, kind: role.kind, name: metadata.name },
    subjects: [{ kind: 'ServiceAccount', ...account }],
  })
  const [{ apiGroups, resources, verbs }] = rules
  const spec = {
    user: `system:serviceaccount:${account.namespace}:${account.name}`,
    resourceAttributes: {
      namespace: metadata.namespace,
      group: apiGroups[0],
      resource: resources[0],
      verb: verbs.at(-1),
    },
  }
  await eventually(async () => (await admin.create(AccessReview, { spec })).status.allowed)
  return bound
}

export const SIZER_RULES = [
  { apiGroups: [Widget.group], resources: ['widgets'], verbs: ['get', 'list', 'watch'] },
  { apiGroups: [Widget.group], resources: ['widgets/status'], verbs: ['patch'] },
]
