import { cachedKinds } from '../data/population.ts'
import type { Bench } from '../harness/bench.ts'
import { atRate } from '../harness/pace.ts'
import { peerNames } from '../harness/peers.ts'
import type { Measure } from '../harness/results.ts'

const perSecond = 1000

/** After a sync, change each object once at a steady rate. No two changes can fold into one reconcile. */
export async function events(bench: Bench): Promise<void> {
  const cluster = await bench.cluster()
  const count = bench.sized(4000)
  for (const [kind, label] of cachedKinds) {
    await cluster.population(kind).resize(count)
    const editor = await cluster.population(kind).editor()
    const measure: Measure = {
      name: `CPU per watch event, ${label}`,
      unit: 'µs',
      targets: [{ peer: 'controller-runtime', is: '≤', bound: 0.5 }],
    }
    for (const turn of bench.turns(
      peerNames.map((peer) => ({ peer })),
      2,
    )) {
      await using operator = await bench.launch(turn.peer, ['read', kind], { cluster, reportEvery: count })
      await operator.number('reconciled', count)
      const before = await operator.quiet(0.3)
      await atRate(count, perSecond, (index) => editor.put(index))
      await operator.number('reconciled', 2 * count)
      bench.record(turn, measure, ((operator.usage().cpuSeconds - before.cpuSeconds) / count) * 1e6)
    }
  }
  bench.notes.push(`${count} events a run, at up to ${perSecond} a second.`)
}
