import { resources } from '../data/resources.ts'
import { controllerRuntime, counted, keelson, type Bench } from '../harness/bench.ts'
import { atRate } from '../harness/pace.ts'

const stepsPerSecond = 100

/** A steady number of Pods come, change and go. The operators run side by side, once, and see the same events. */
export async function churn(bench: Bench): Promise<void> {
  const cluster = await bench.cluster()
  const count = bench.sized(10_000)
  const { churnSeconds, peers } = bench.settings
  await cluster.population('pods').resize(count)
  const editor = await cluster.population('pods').editor()

  await using running = new AsyncDisposableStack()
  running.defer(() => cluster.clear(resources.pods))
  const operators = []
  for (const contender of [keelson, controllerRuntime].filter(({ peer }) => peers.includes(peer))) {
    const operator = running.use(await bench.launch(contender.peer, ['read', 'pods'], { cluster }))
    await operator.number('reconciled', count)
    bench.record(
      contender,
      { name: `RSS before churn, ${counted(count, 'Pods')}`, unit: 'MB' },
      operator.usage().rssMB,
    )
    operators.push({ contender, operator })
  }

  const steps = Math.ceil(churnSeconds * stepsPerSecond)
  await atRate(steps, stepsPerSecond, async (oldest) => {
    await editor.put(oldest + count)
    // A scattered survivor changes, so that memory is not freed in the order that it was filled.
    await editor.put(oldest + count - ((oldest * 7919) % Math.ceil(count / 2)))
    await editor.remove(oldest)
  })
  for (const { contender, operator } of operators) {
    await operator.number('reconciled', count + steps)
    const { rssMB, peakMB } = operator.usage()
    bench.record(contender, { name: `RSS after ${churnSeconds} s of churn`, unit: 'MB' }, rssMB)
    bench.record(contender, { name: 'Peak RSS under churn', unit: 'MB' }, peakMB)
  }
  bench.notes.push(`Each second, ${stepsPerSecond} Pods are created, as many changed and as many deleted.`)
}
