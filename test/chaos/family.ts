// The operator under test, and what is done to its objects.
import { setTimeout as sleep } from 'node:timers/promises'
import { controller, defineKind, index } from 'keelson'
import { ConfigMap, Secret } from 'keelson/kinds'
import { z } from 'zod'

export const NAMESPACES = ['chaos-a', 'chaos-b']
export const PARTS = ['a', 'b', 'c', 'd']
export const SOURCES = ['s0', 's1', 's2']
const PARENTS = ['p0', 'p1', 'p2', 'p3', 'p4', 'p5']

export const Family = defineKind({
  apiVersion: 'chaos.example.com/v1',
  kind: 'Family',
  plural: 'families',
  spec: z.object({ parts: z.array(z.string()), source: z.string(), value: z.int().default(0) }),
  status: z.object({ value: z.string() }),
})
export const bySource = index(Family, ({ spec }) => [spec.source])
export const byOwner = index(
  ConfigMap,
  ({ metadata }) => metadata.ownerReferences?.map(({ name }) => name) ?? [],
)

export const valueFor = ({ spec }, source) => `${spec.value} ${source?.data.value ?? 'none'}`

/** Each Family has a ConfigMap for each part, filled from its spec and a Secret. */
export function familyController(tally) {
  const running = new Set()
  const alone = (work) => async (family, ctx) => {
    const key = `${family.metadata.namespace}/${family.metadata.name}`
    if (running.has(key)) tally.overlaps.push(key)
    running.add(key)
    try {
      await sleep(tally.runs++ % 20)
      await work(family, ctx)
    } finally {
      running.delete(key)
    }
  }
  return controller(Family, {
    backoff: { max: '2s' },
    finalizer: { name: 'chaos.example.com/cleanup', cleanup: alone(() => {}) },
    reconcile: alone(async (family, ctx) => {
      const value = valueFor(family, await ctx.get(Secret, family.spec.source))
      for (const part of family.spec.parts) {
        const metadata = { name: `${family.metadata.name}-${part}`, labels: { part } }
        await ctx.apply(ConfigMap, { metadata, data: { value } })
      }
      await ctx.prune()
      ctx.setStatus({ value })
    }),
  })
}

/** One random write, as a user or another program would make it. */
export function disturb(client, { below, pick, some }) {
  const namespace = pick(NAMESPACES)
  const parent = { namespace, name: pick(PARENTS) }
  const child = { namespace, name: `${parent.name}-${pick(PARTS)}` }
  const source = { namespace, name: pick(SOURCES) }
  const spec = { parts: some(PARTS), source: source.name, value: below(1000) }
  const value = String(below(1000))
  const applyParent = () => client.apply(Family, { metadata: parent, spec }, { force: true })
  return pick([
    applyParent,
    applyParent,
    applyParent,
    () => client.delete(Family, parent),
    async () => {
      await client.patch(Family, parent, { metadata: { finalizers: null } })
      await client.delete(Family, parent)
      await applyParent()
    },
    () => client.patch(Family, parent, { status: { value } }, { subresource: 'status' }),
    () => client.apply(Secret, { metadata: source, stringData: { value } }),
    () => client.delete(Secret, source),
    () => client.patch(ConfigMap, child, { data: { value } }),
    () => client.patch(ConfigMap, child, { metadata: { labels: { part: spec.parts[0] ?? null } } }),
    () => client.delete(ConfigMap, child),
  ])()
}
