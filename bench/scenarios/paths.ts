import { resources } from '../data/resources.ts'
import { counted, keelson, type Bench } from '../harness/bench.ts'

/** The cost of single calls inside a reconcile. */
export async function paths(bench: Bench): Promise<void> {
  const cluster = await bench.cluster()
  await cluster.population('sites').resize(1)
  for (const count of [bench.sized(1000), bench.sized(20_000)]) {
    await cluster.population('pods').resize(count)
    for (const _ of bench.turns([keelson])) {
      await using operator = await bench.launch('keelson', ['lists'], { cluster })
      for (const by of ['label', 'index']) {
        const call = `ctx.list by ${by}, ${counted(count, 'Pods')}`
        bench.record(keelson, { name: call, unit: 'µs a call' }, await operator.number(by))
        bench.record(
          keelson,
          { name: `${call}, per match`, unit: 'µs' },
          await operator.number(`${by}-match`),
        )
      }
    }
  }
  for (const _ of bench.turns([keelson])) {
    await cluster.clear(resources.deployments)
    await using operator = await bench.launch('keelson', ['reapply'], { cluster })
    for (const size of ['small', 'large']) {
      bench.record(
        keelson,
        { name: `Skipped ctx.apply, ${size} Deployment`, unit: 'µs a call' },
        await operator.number(size),
      )
    }
    const writes = await operator.metric('rest_client_requests_total', /method="(?!GET)/)
    if (writes > 10) throw new Error(`Repeated applies were not skipped: ${writes} writes`)
  }
  await cluster.clear(resources.deployments)
  bench.notes.push(
    'Lists take each label or node in turn. The small Deployment has 2 environment variables and the large one 200.',
  )
}
