import { cachedKinds } from '../data/population.ts'
import type { Bench } from '../harness/bench.ts'
import { atRate } from '../harness/pace.ts'
import { peerNames } from '../harness/peers.ts'
import type { Measure } from '../harness/results.ts'

const perSecond = 1000
/** V8 compiles the hot path during the first passes, so the first and the last are reported apart. */
const passes = 4

/** After a sync, change each object in turn at a steady rate. No two changes can fold into one reconcile. */
export async function events(bench: Bench): Promise<void> {
  const cluster = await bench.cluster()
  const count = bench.sized(4000)
  for (const [kind, label] of cachedKinds) {
    await cluster.population(kind).resize(count)
    const editor = await cluster.population(kind).editor()
    const measure = (when: string): Measure => ({
      name: `CPU per watch event, ${label}, ${when}`,
      unit: 'µs',
      targets: [{ peer: 'controller-runtime', is: '≤', bound: 0.5 }],
    })
    for (const turn of bench.turns(
      peerNames.map((peer) => ({ peer })),
      2,
    )) {
      await using operator = await bench.launch(turn.peer, ['read', kind], { cluster, reportEvery: count })
      await operator.number('reconciled', count)
      await operator.quiet(0.3)
      for (let pass = 1; pass <= passes; pass++) {
        const before = operator.usage()
        await atRate(count, perSecond, (index) => editor.put(index))
        await operator.number('reconciled', (pass + 1) * count)
        const microseconds = ((operator.usage().cpuSeconds - before.cpuSeconds) / count) * 1e6
        if (pass === 1) bench.record(turn, measure('first pass'), microseconds)
        if (pass === passes) bench.record(turn, measure('warm'), microseconds)
      }
    }
  }
  bench.notes.push(
    `${passes} passes of ${count} events, at up to ${perSecond} a second. The last pass is the warm one.`,
  )
}
