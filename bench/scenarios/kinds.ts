import { customResource, openCrd } from '../data/resources.ts'
import { counted, keelson, type Bench } from '../harness/bench.ts'
import { inParallel } from '../harness/pace.ts'
import { median } from '../harness/results.ts'

/** An idle operator that also watches many empty kinds: what they add to its memory and to a scrape. */
export async function kinds(bench: Bench): Promise<void> {
  const cluster = await bench.cluster()
  const count = bench.sized(300)
  const extras = Array.from({ length: count }, (_, index) => customResource(`Extra${index}`))
  const crds = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions'
  await inParallel(count, 8, (index) => cluster.request('POST', crds, openCrd(extras[index]!)))
  await inParallel(count, 32, (index) => cluster.caughtUp(extras[index]!))
  await cluster.population('sites').resize(1)

  const peakWith = async (watches: number): Promise<number> => {
    await using operator = await bench.launch('keelson', ['watches', watches], { cluster })
    await operator.number('watching', watches)
    const { peakMB } = await operator.quiet(0.5)
    const scrapes: number[] = []
    await inParallel(20, 1, async () => {
      const began = performance.now()
      await operator.scrape()
      scrapes.push(performance.now() - began)
    })
    bench.record(
      keelson,
      { name: `Metrics scrape, ${counted(watches, 'more kinds')}`, unit: 'ms' },
      median(scrapes),
    )
    return peakMB
  }
  for (const _ of bench.turns([keelson])) {
    const added = (await peakWith(count)) - (await peakWith(0))
    bench.record(
      keelson,
      {
        name: `Peak RSS added by ${counted(count, 'idle watches')}`,
        unit: 'MB',
        targets: [{ is: '<', bound: 30 }],
      },
      added,
    )
  }
  await inParallel(count, 8, (index) =>
    cluster.request('DELETE', `${crds}/${extras[index]!.plural}.bench.example.com`),
  )
}
