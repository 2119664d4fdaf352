import assert from 'node:assert/strict'
import { connect, defineKind, start } from 'keelson'
import { Namespace } from 'keelson/kinds'
import { eventually, faultProxy } from 'keelson/testing'
import { pino } from 'pino'
import { z } from 'zod'

export const Parent = defineKind({
  apiVersion: 'test.keelson.dev/v1',
  kind: 'Parent',
  spec: z.object({ value: z.string().default(''), children: z.array(z.string()).default([]) }),
  status: z.object({ seen: z.string(), other: z.string(), nested: z.record(z.string(), z.string()) }),
})

export const isWrite = ({ method }) => method !== 'GET'

export async function metric(operator, name, labels = {}) {
  const { values = [] } = (await operator.registry.getSingleMetric(name)?.get()) ?? {}
  return values
    .filter((sample) => Object.entries(labels).every(([label, value]) => sample.labels[label] === value))
    .reduce((sum, { value }) => sum + value, 0)
}

/** Holds a reconcile until the test opens it. */
export function gate() {
  const [reached, opened] = [Promise.withResolvers(), Promise.withResolvers()]
  const pass = () => (reached.resolve(undefined), opened.promise)
  return { pass, reached: reached.promise, open: () => opened.resolve(undefined) }
}

/** Waits until the operator's watches have told all that the server has, and it has nothing left to run. */
async function quiet(operator, admin) {
  const versions = (objects) => objects.map((it) => it.resourceVersion).sort()
  const look = async () => {
    for (const { cache } of operator.watches.open) {
      for (const { state, store, namespace } of cache.informers.all) {
        const isSpare = state.phase === 'synced' && !store.version
        if (state.phase === 'unavailable' || isSpare) continue
        assert.equal(state.phase, 'synced')
        const live = await admin.list(cache.kind, {
          namespace: namespace || undefined,
          labels: cache.narrowing.labels.text,
        })
        assert.deepEqual(versions([...store.confirmed()]), versions(live.map((it) => it.metadata)))
      }
    }
    assert.equal(
      (await metric(operator, 'workqueue_depth')) +
        (await metric(operator, 'controller_runtime_active_workers')),
      0,
    )
    return metric(operator, 'workqueue_adds_total')
  }
  await eventually(async () => (await look()) === (await look()), { timeout: 60_000 })
}

/** A namespace and a proxy for one test, and operators that work through them. All end with the test. */
export async function rig(t, cluster) {
  const namespace = (await cluster.client.create(Namespace, { metadata: { generateName: 't-' } })).metadata
    .name
  const stack = new AsyncDisposableStack()
  t.after(() => stack.disposeAsync())
  const client = stack.use(await connect({ kubeconfig: cluster.kubeconfig, namespace }))
  const proxy = stack.use(await faultProxy(cluster))
  const logs = []
  const logger = pino({ level: 'info' }, { write: (line) => logs.push(JSON.parse(line)) })
  let edits = 0
  return {
    namespace,
    client,
    proxy,
    logs,
    /** By default it watches only the test's namespace. */
    async operate(controllers, { kubeconfig = proxy.kubeconfig, ...options } = {}) {
      const through = stack.use(await connect({ kubeconfig, namespace }))
      const { signal } = new AbortController()
      const defaults = { name: 'test', client: through, http: false, namespaces: [namespace], logger, signal }
      const operator = await start({ ...defaults, controllers: [controllers].flat(), ...options })
      stack.defer(() => operator.stop().catch(() => {}))
      return Object.assign(operator, { quiet: () => quiet(operator, cluster.client) })
    },
    parent: (name, spec = {}, metadata = {}) =>
      client.create(Parent, { metadata: { name, ...metadata }, spec }),
    touch: (name, kind = Parent) =>
      client.patch(kind, name, { metadata: { annotations: { touched: String(++edits) } } }),
    exists: (kind, ref) => eventually(async () => (await client.get(kind, ref)) ?? null),
    gone: (kind, ref) => eventually(async () => !(await client.get(kind, ref))),
    names: async (kind) => (await client.list(kind, { namespace })).map(({ metadata }) => metadata.name),
    /** The object, once `check` holds of it. */
    until: (kind, ref, check, options = {}) =>
      eventually(async () => {
        const object = await client.get(kind, ref)
        assert.ok(object && check(object), `not yet: ${JSON.stringify(object)}`)
        return object
      }, options),
  }
}

export const conditionOf = (object, type = 'Synced') =>
  object.status?.conditions?.find((it) => it.type === type)

export const deployment = (cpu = '1', container = {}) => ({
  metadata: { name: 'child' },
  spec: {
    selector: { matchLabels: { app: 'a' } },
    template: {
      metadata: { labels: { app: 'a' } },
      spec: {
        containers: [{ name: 'main', image: 'image:1', resources: { requests: { cpu } }, ...container }],
      },
    },
  },
})
