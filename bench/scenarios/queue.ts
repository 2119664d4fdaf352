import { controllerRuntime, counted, keelson, type Bench } from '../harness/bench.ts'
import type { Measure } from '../harness/results.ts'

/** Fill a queue to a depth and let 16 workers drain it, over and over, with metrics on. */
export async function queue(bench: Bench): Promise<void> {
  for (const depth of [100, bench.sized(100_000)]) {
    const measure: Measure = {
      name: `Workqueue add/get/done, ${counted(depth, 'keys')} deep`,
      unit: 'keys/s',
      higherIsBetter: true,
      targets: [{ ...controllerRuntime, is: '≥', bound: 2 }],
    }
    for (const turn of bench.turns([keelson, controllerRuntime])) {
      await using program = await bench.launch(turn.peer, ['queue', depth, bench.sized(500_000)])
      bench.record(turn, measure, await program.number('rate'))
    }
  }
}
