import {
  type Body,
  cached,
  type Context,
  controller,
  defineKind,
  index,
  kindsMatching,
  type ObjectOf,
  onDemand,
  start,
  task,
  unstructured,
  type Unstructured,
  type WatchManager,
} from 'keelson'
import { ConfigMap, Deployment, Pod, Secret } from 'keelson/kinds'
import { z } from 'zod'

/** Compiles only if the two types are the same. */
declare function same<Expected>(): <Actual>(
  value: Actual,
  ...mismatch: (<T>() => T extends Actual ? 1 : 2) extends <T>() => T extends Expected ? 1 : 2 ? [] : [never]
) => void

const Website = defineKind({
  apiVersion: 'example.com/v1',
  kind: 'Website',
  spec: z.object({ image: z.string(), replicas: z.int().default(1), hosts: z.array(z.string()).optional() }),
  status: z.object({ ready: z.int(), url: z.string() }),
})
const Plain = defineKind({ apiVersion: 'example.com/v1', kind: 'Plain', spec: z.object({}) })

function deploymentFor({ metadata: { name }, spec }: ObjectOf<typeof Website>): Body<typeof Deployment> {
  return {
    metadata: { name },
    spec: { template: { spec: { containers: [{ name, image: spec.image, args: spec.hosts }] } } },
  }
}

function report(ctx: Context<typeof Website>): void {
  ctx.setStatus({ ready: 1, url: undefined })
}

const byNode = index(Pod, (pod) => [pod.spec.nodeName])

const websites = controller(Website, {
  owns: [Deployment, Secret],
  when: (site) => site.spec.replicas > 0,
  changed: (old, next) => old.spec.image !== next.spec.image,
  finalizer: { name: 'example.com/dns', cleanup: (site, ctx) => ctx.log.info(site.spec.image) },
  async reconcile(site, ctx) {
    same<number>()(site.spec.replicas)
    same<number | undefined>()(site.status?.ready)
    same<readonly string[] | undefined>()(site.spec.hosts)
    report(ctx)
    const deployment = await ctx.apply(Deployment, deploymentFor(site))
    same<number | undefined>()(deployment.status.readyReplicas)
    same<Pod[]>()(await ctx.list(Pod, { labels: deployment.spec.selector, index: [byNode, 'n1'] }))
    same<ConfigMap | undefined>()(await ctx.get(ConfigMap, site.metadata))
    same<Secret>()(await ctx.ensure(Secret, 'password', () => ({ stringData: { password: 'x' } })))
    // Pieces of a read fit into a write.
    await ctx.apply(Deployment, {
      metadata: { name: 'copy', labels: site.metadata.labels },
      spec: deployment.spec,
    })
    await ctx.client.update(Website, 'other', (draft) => draft.spec.hosts?.push('x'))

    // @ts-expect-error a misspelt field of a read
    console.log(site.spec.imag)
    // @ts-expect-error reads are read-only
    site.spec.replicas = 2
    // @ts-expect-error at every depth
    site.spec.hosts?.push('x')
    // @ts-expect-error a misspelt field of a body
    await ctx.apply(Deployment, { metadata: { name: 'x' }, spec: { replica: 1 } })
    // @ts-expect-error deep in a body
    await ctx.apply(Deployment, { spec: { template: { spec: { containers: [{ name: 'x', imag: 'y' }] } } } })
    // @ts-expect-error a value of the wrong type
    await ctx.create(Website, { spec: { replicas: '1' } })
    // @ts-expect-error a misspelt field of the status
    ctx.setStatus({ redy: 1 })
    // @ts-expect-error what was read may be absent
    console.log((await ctx.get(ConfigMap, 'x')).data)
    // @ts-expect-error views have no managed fields
    console.log(site.metadata.managedFields)
  },
})

// @ts-expect-error a kind without a status takes none
controller(Plain, { reconcile: (_, ctx) => ctx.setStatus({}) })
// @ts-expect-error a misspelt option
controller(Plain, { reconcile() {}, own: [Pod] })
// @ts-expect-error a task has no status
task('tick', { run: (ctx) => ctx.setStatus({}) })

interface Manifest {
  apiVersion: string
  kind: string
  metadata: { name: string }
  spec: object
}
declare const manifests: (
  | Manifest
  | Unstructured
  | { apiVersion: string; kind: string; [field: string]: unknown }
)[]

const anything = controller(kindsMatching({ category: 'managed' }), {
  async reconcile(object, ctx) {
    same<unknown>()(object['spec'])
    ctx.setStatus({ any: 'field' })
    for (const manifest of manifests) same<Unstructured>()(await ctx.apply(unstructured(manifest), manifest))
    await ctx.apply(unstructured({ apiVersion: 'a.b/v1', kind: 'C' }), {
      metadata: { name: 'x' },
      spec: { size: 1 },
    })
  },
})

// Bodies on demand: a reconcile gets the whole object, and events, indexes and predicates its metadata.
controller(Secret, { when: (secret) => secret.metadata.name === 'x', reconcile: (secret) => secret.data })
// @ts-expect-error a predicate
controller(Secret, { when: (secret) => secret.type === 'Opaque', reconcile() {} })
// @ts-expect-error an index
index(onDemand(ConfigMap), (configMap) => [configMap.data?.['x']])
declare const watches: WatchManager
// @ts-expect-error an event
watches.acquire(Secret).events$.subscribe((event) => event.type === 'added' && event.object.data)
watches
  .acquire(Website)
  .events$.subscribe((event) => event.type === 'modified' && same<string>()(event.old.spec.image))

await using operator = await start({
  name: 'types',
  controllers: [websites, anything, task('tick', { every: '1m', run: (ctx) => ctx.list(Pod) })],
  cache: [
    { kind: onDemand(ConfigMap) },
    cached(Pod, {
      transform: (pod) => {
        delete pod.spec.volumes
      },
    }),
  ],
})
await operator.done

controller(Website, {
  async reconcile(site, { apply, setStatus }) {
    const { status } = await apply(Deployment, deploymentFor(site))
    setStatus({ ready: status.readyReplicas ?? 0 })
    // @ts-expect-error a method that is taken off ctx keeps its types
    setStatus({ redy: 1 })
  },
})
