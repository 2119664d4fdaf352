// A namespace for one test, and replicas in it, each behind a proxy of its own.
import { spawn } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { connect, start } from 'keelson'
import { Lease, Namespace } from 'keelson/kinds'
import { eventually, faultProxy } from 'keelson/testing'
import { pino } from 'pino'
import { Widget } from './widget.ts'

export const isFullList = ({ verb, query, resource }) =>
  resource !== 'leases' && ((verb === 'list' && query.limit !== '1') || 'sendInitialEvents' in query)
export const LEASES = { resource: 'leases' }
/** No Lease expires or is polled within a test, so whatever happens sooner comes from a watch. */
export const PATIENT = { leaseDuration: '10m', renewDeadline: '8m', retryPeriod: '4m' }
/** Renews often, and survives a machine that is busy. */
export const STEADY = { leaseDuration: '60s', renewDeadline: '40s', retryPeriod: 200 }
export const BRIEF = { leaseDuration: '6s', renewDeadline: '4s', retryPeriod: 300 }

export const clock = () => Number(process.hrtime.bigint()) / 1e6

export async function stage(t, cluster) {
  const namespace = `test-${randomBytes(4).toString('hex')}`
  const { client } = cluster
  const cleanUp = new AsyncDisposableStack()
  t.after(() => cleanUp.disposeAsync())
  await client.create(Namespace, { metadata: { name: namespace } })
  const proxied = async (options?) => cleanUp.use(await faultProxy(cluster, options))

  return {
    namespace,
    proxied,
    ref: (name) => ({ name, namespace }),
    leases: () => client.list(Lease, { namespace }),
    holder: async () => (await client.get(Lease, { name: 'widgets', namespace }))?.spec.holderIdentity,
    create: (name, spec = {}) => client.create(Widget, { metadata: { name, namespace }, spec }),
    edit: (name, spec) => client.patch(Widget, { name, namespace }, { spec }),

    /** A replica in this process. */
    async operator(controllers, timings, { proxy, access, ...options } = {}) {
      proxy ??= await proxied()
      const logs = []
      const operator = await start({
        name: 'widgets',
        controllers,
        client: cleanUp.use(await connect(access ?? { kubeconfig: proxy.kubeconfig })),
        namespaces: [namespace],
        leaderElection: { namespace, ...timings },
        http: { port: 0 },
        logger: pino({}, { write: (line) => logs.push(JSON.parse(line)) }),
        signal: new AbortController().signal,
        ...options,
      })
      const failure = operator.done.catch((error) => error)
      cleanUp.defer(() => operator.stop().catch(() => {}))
      const metric = async (name) => {
        const found = await operator.registry.getSingleMetric(name)?.get()
        return found?.values.reduce((sum, { value }) => sum + value, 0)
      }
      return {
        operator,
        proxy,
        logs,
        failure,
        metric,
        leads: async () => (await metric('leader_election_master_status')) === 1,
        standsBy: () => eventually(() => proxy.count({ ...LEASES, verb: 'watch', status: 200 }) > 0),
        async readiness() {
          const response = await fetch(`${operator.url}/readyz`)
          return `${response.status} ${await response.text()}`.trim()
        },
      }
    },

    /** A replica in a process of its own. */
    async process(runOn, timings) {
      const proxy = await proxied()
      const program = [`${import.meta.dirname}/replica.ts`, JSON.stringify({ namespace, runOn, timings })]
      const child = spawn(process.execPath, ['--conditions=keelson-source', ...program], {
        env: { KUBECONFIG: proxy.kubeconfig },
        stdio: ['ignore', 'pipe', 'inherit'],
      })
      const events = []
      createInterface(child.stdout).on('line', (line) => events.push(JSON.parse(line)))
      const exited = once(child, 'close').then(([code]) => code)
      cleanUp.defer(async () => {
        child.kill('SIGKILL')
        await exited
      })
      const all = (type, fields = {}) =>
        events.filter((event) => Object.entries({ type, ...fields }).every(([key, it]) => event[key] === it))
      const reports = (type, fields?) =>
        eventually(() => all(type, fields)[0] ?? null, { timeout: 60_000, interval: 10 })
      return { child, proxy, events, exited, all, reports }
    },
  }
}
