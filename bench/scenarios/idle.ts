import type { Bench } from '../harness/bench.ts'
import { peerNames } from '../harness/peers.ts'

/** An operator with one object. It is ready when it has reconciled that. */
export async function idle(bench: Bench): Promise<void> {
  const cluster = await bench.cluster()
  await cluster.population('sites').resize(1)
  for (const turn of bench.turns(peerNames.map((peer) => ({ peer })))) {
    await using operator = await bench.launch(turn.peer, ['read', 'sites'], { cluster })
    await operator.number('reconciled', 1)
    bench.record(
      turn,
      { name: 'Start to first reconcile', unit: 's', targets: [{ is: '≤', bound: 0.5 }] },
      operator.secondsAlive,
    )
    const { peakMB } = await operator.quiet(0.5)
    bench.record(turn, { name: 'Peak RSS, idle', unit: 'MB', targets: [{ is: '<', bound: 90 }] }, peakMB)
  }
}
