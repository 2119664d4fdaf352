// An operator in a process of its own. The arguments are a kubeconfig, a namespace and a key of `controllers`.
import { TLSSocket } from 'node:tls'
import { getHeapSpaceStatistics, queryObjects } from 'node:v8'
import { connect, controller, start, unstructured } from 'keelson'
import { Entry, KindCache } from 'keelson/informer'
import { ConfigMap, Endpoints } from 'keelson/kinds'

const [kubeconfig, namespace, scenario] = process.argv.slice(2)
const Watched = unstructured({ apiVersion: 'v1', kind: 'ServiceAccount' })
let runs = 0

const controllers = {
  requeue: controller(ConfigMap, {
    reconcile(_, ctx) {
      ctx.requeueAfter('1h')
      ctx.log.info('Reconciled')
    },
  }),
  stuck: controller(ConfigMap, {
    reconcile(_, ctx) {
      ctx.log.info('Reconciled')
      return new Promise(() => {})
    },
  }),
  churn: controller(ConfigMap, {
    reads: [Watched],
    async reconcile({ metadata: { name } }, ctx) {
      await ctx.get(Watched, name)
      await ctx.list(Watched, { labels: { for: name } })
      ctx.requeueAfter('1h')
      runs++
    },
  }),
}

const operator = await start({
  name: 'subject',
  controllers: [controllers[scenario]],
  client: await connect({ kubeconfig }),
  namespaces: [namespace],
  idleTimeout: 0,
  http: { port: 0 },
  ...(scenario === 'stuck' && { shutdownTimeout: '1s' }),
})

const commands = {
  progress: () => ({ runs, objects: operator.watches.list().map(({ objects }) => objects) }),
  async startAndStopWatch() {
    {
      using watch = operator.watches.acquire(Endpoints)
      watch.events$.subscribe()
      // The first attempt may meet a connection that has just been cut.
      await watch.synced.catch(() => watch.synced)
      await watch.list({ labels: { a: 'b' } })
    }
    while (operator.watches.list().length > 2) await new Promise((resolve) => setTimeout(resolve))
  },
  async measure() {
    const series = (await operator.registry.metrics())
      .split('\n')
      .filter((line) => /^(keelson|workqueue|controller)_/.test(line))
    // Each of these collects garbage first.
    const [entries, caches] = [Entry, KindCache].map((type) => queryObjects(type, { format: 'count' }))
    return {
      entries,
      caches,
      series: series.filter((line) => !line.includes('reason=')).length,
      sockets: queryObjects(TLSSocket, { format: 'count' }),
      timers: process.getActiveResourcesInfo().filter((type) => type === 'Timeout').length,
      bytes: getHeapSpaceStatistics()
        .filter(({ space_name }) => /^(old|large_object)_space/.test(space_name))
        .reduce((sum, { space_used_size }) => sum + space_used_size, process.memoryUsage().arrayBuffers),
    }
  },
}
if (process.send)
  process.on(
    'message',
    (command) => void Promise.try(commands[command]).then((result) => process.send({ result })),
  )
process.on('disconnect', () => process.exit())
await operator.done
