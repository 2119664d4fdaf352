import { resources } from '../data/resources.ts'
import { controllerRuntime, counted, keelson, type Bench } from '../harness/bench.ts'
import type { Cluster } from '../harness/cluster.ts'
import type { Contender, Target } from '../harness/results.ts'

const children = [resources.configMaps, resources.services, resources.deployments]
/** Server-side apply does what `ctx.apply` does. CreateOrUpdate needs more care to write, and sends less. */
const variants = ['apply', 'create-or-update']
const against = (is: Target['is'], bound: number): Target[] =>
  variants.map((variant) => ({ ...controllerRuntime, variant, is, bound }))

/** Parents that each get three children and a status; then the same operator again, with nothing to do. */
export async function converge(bench: Bench): Promise<void> {
  const cluster = await bench.cluster()
  const count = bench.sized(2000)
  const parents = `${counted(count, 'parents')} × 3 children`
  for (const turn of bench.turns<Contender>(
    [keelson, ...variants.map((variant) => ({ ...controllerRuntime, variant }))],
    2,
  )) {
    await cluster.clear(resources.sites, ...children)
    await cluster.population('sites').resize(count)

    const first = await runToRest(bench, cluster, turn, count)
    bench.record(
      turn,
      { name: `CPU to converge, ${parents}`, unit: 's', targets: against('≤', 0.5) },
      first.cpuSeconds,
    )
    bench.record(
      turn,
      { name: 'Requests to converge', unit: 'requests', targets: against('<', 1) },
      first.requests,
    )
    bench.record(turn, { name: 'Time to converge', unit: 's', targets: against('≤', 1) }, first.seconds)

    const again = await runToRest(bench, cluster, turn, count)
    bench.record(
      turn,
      { name: 'Writes after a restart', unit: 'requests', targets: [{ is: '≤', bound: 0 }] },
      again.writes,
    )
    bench.record(turn, { name: 'Time after a restart', unit: 's', targets: against('≤', 0.5) }, again.seconds)
    bench.record(turn, { name: 'CPU after a restart', unit: 's' }, again.cpuSeconds)
  }
  await cluster.clear(resources.sites, ...children)
  bench.notes.push(
    'Time runs until every parent has had one successful reconcile; CPU and requests, until the operator is at rest.',
  )
}

async function runToRest(
  bench: Bench,
  cluster: Cluster,
  { peer, variant = 'apply' }: Contender,
  count: number,
): Promise<Record<'seconds' | 'cpuSeconds' | 'requests' | 'writes', number>> {
  await using operator = await bench.launch(peer, ['family', variant], { cluster, reportEvery: count })
  await operator.number('reconciled', count)
  const seconds = operator.secondsAlive
  const { cpuSeconds } = await operator.quiet()
  for (const child of children) {
    const made = await cluster.count(child)
    if (made !== count) throw new Error(`${peer} made ${made} ${child.plural}, not ${count}`)
  }
  const requests = await operator.metric('rest_client_requests_total')
  const writes = await operator.metric('rest_client_requests_total', /method="(?!GET)/)
  return { seconds, cpuSeconds, requests, writes }
}
