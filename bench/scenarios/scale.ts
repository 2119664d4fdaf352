import { counted, keelson, type Bench } from '../harness/bench.ts'
import type { Measure, Series } from '../harness/results.ts'

/** Parents that each read one ConfigMap, by name or by a label selector of their own, and ten times as many. */
export async function scale(bench: Bench): Promise<void> {
  const cluster = await bench.cluster()
  const ways = [
    ['name', 'parents'],
    ['selector', 'selectors'],
  ] as const
  const [small, large] = [bench.sized(2000), bench.sized(2000) * 10]
  const time = (count: number, things: string): Measure => ({
    name: `Time to reconcile ${counted(count, things)}`,
    unit: 's',
  })
  const memory = (count: number, things: string): Measure => ({
    name: `Peak RSS, ${counted(count, things)}`,
    unit: 'MB',
  })
  for (const count of [small, large]) {
    for (const kind of ['sites', 'configMaps'] as const) await cluster.population(kind).resize(count)
    for (const { by, things } of bench.turns(ways.map(([by, things]) => ({ ...keelson, by, things })))) {
      await using operator = await bench.launch('keelson', ['depend', by], { cluster, reportEvery: count })
      await operator.number('reconciled', count)
      bench.record(keelson, time(count, things), operator.secondsAlive)
      bench.record(keelson, memory(count, things), operator.usage().peakMB)
    }
  }
  for (const [, things] of ways) {
    tenfold(bench, `${things}: time`, time(small, things), time(large, things))
    tenfold(bench, `${things}: memory`, memory(small, things), memory(large, things))
  }
}

/** Records, round by round, how much more Keelson needed for `large` than for `small`. */
export function tenfold(bench: Bench, what: string, small: Measure, large: Measure): void {
  const ours = ({ name }: Measure): Series[] =>
    bench.rows.find((row) => row.name === name)?.series.filter(({ peer }) => peer === 'keelson') ?? []
  const growth: Measure = { name: `Ten times the ${what}`, unit: '×', targets: [{ is: '≤', bound: 12 }] }
  for (const series of ours(large)) {
    const before = ours(small).find(({ variant }) => variant === series.variant)!.values
    series.values.forEach((value, round) => bench.record(series, growth, value / before[round]!))
  }
}
