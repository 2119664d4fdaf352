import { siteOf } from '../data/manifests.ts'
import { pathOf, resources } from '../data/resources.ts'
import { counted, keelson, type Bench } from '../harness/bench.ts'
import type { Cluster } from '../harness/cluster.ts'
import { atRate } from '../harness/pace.ts'

/** How soon a change is acted on, among many parents: at rest, and while the first reconciles are queued. */
export async function latency(bench: Bench): Promise<void> {
  const cluster = await bench.cluster()
  const count = bench.sized(10_000)
  for (const kind of ['sites', 'configMaps'] as const) await cluster.population(kind).resize(count)
  for (const _ of bench.turns([keelson])) {
    bench.record(
      keelson,
      {
        name: `Child event to parent's reconcile, p99, ${counted(count, 'parents')}`,
        unit: 'ms',
        targets: [{ is: '<', bound: 5 }],
      },
      await childEventDelay(bench, cluster, count),
    )
    bench.record(
      keelson,
      {
        name: 'Live edit to its reconcile, during the initial backlog',
        unit: 'ms',
        targets: [{ is: '≤', bound: 100 }],
      },
      await liveEditDelay(bench, cluster, count),
    )
  }
  bench.notes.push(
    "A child event is timed from the watch's `events$`. A live edit is timed from before its request is sent, while each reconcile waits 10 ms.",
  )
}

async function childEventDelay(bench: Bench, cluster: Cluster, count: number): Promise<number> {
  const edits = Math.ceil(count / 10)
  const editor = await cluster.population('configMaps').editor()
  await using operator = await bench.launch('keelson', ['depend', 'name', 'timed'], { cluster })
  await operator.number('reconciled', count)
  await operator.quiet(0.3)
  await atRate(edits, 400, (edit) => editor.put(edit * 10))
  await operator.number('reconciled', count + edits)
  await operator.stop()
  return operator.number('p99')
}

async function liveEditDelay(bench: Bench, cluster: Cluster, count: number): Promise<number> {
  const { name, namespace } = siteOf(count - 1, 0).metadata
  const mark = Date.now()
  await using operator = await bench.launch('keelson', ['backlog'], { cluster })
  await operator.number('reconciled', 1)
  const began = performance.now()
  await Promise.all([
    cluster.request('PATCH', `${pathOf(resources.sites, namespace)}/${name}`, {
      spec: { image: `edited:${mark}` },
    }),
    operator.number('edited', mark),
  ])
  const delay = performance.now() - began
  if ((await operator.number('reconciled')) >= count)
    bench.notes.push('A live edit ran only after the backlog.')
  return delay
}
