import { eventually } from 'keelson/testing'
import { pathOf, resources } from '../data/resources.ts'
import { counted, keelson, type Bench } from '../harness/bench.ts'
import type { Cluster } from '../harness/cluster.ts'
import type { Subject } from '../harness/subject.ts'

const waitMilliseconds = 10
const configMaps = pathOf(resources.configMaps, 'default')
const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0)

/** One replica against three. Once the shards have settled, one edit wakes every object for a slow reconcile. */
export async function sharding(bench: Bench): Promise<void> {
  const cluster = await bench.cluster()
  const count = bench.sized(30_000)
  await cluster.population('widgets').resize(count)
  for (const _ of bench.turns([keelson], 2)) {
    const one = await runReplicas(bench, cluster, 1, count)
    const three = await runReplicas(bench, cluster, 3, count)
    for (const [replicas, { rate }] of [
      ['1 replica', one],
      ['3 replicas', three],
    ] as const) {
      bench.record(
        keelson,
        {
          name: `Throughput, ${replicas}, ${counted(count, 'objects')}`,
          unit: 'reconciles/s',
          higherIsBetter: true,
        },
        rate,
      )
    }
    bench.record(
      keelson,
      {
        name: 'Throughput of 3 replicas over 1',
        unit: '×',
        higherIsBetter: true,
        targets: [{ is: '≥', bound: 2.5 }],
      },
      three.rate / one.rate,
    )
    bench.record(
      keelson,
      { name: 'Largest share of the reconciles', unit: '%', targets: [{ is: '<', bound: 45 }] },
      (100 * Math.max(...three.runs)) / sum(three.runs),
    )
    bench.record(
      keelson,
      { name: "Largest cache, of a lone replica's", unit: '%', targets: [{ is: '<', bound: 60 }] },
      (100 * Math.max(...three.bytes)) / sum(one.bytes),
    )
    bench.notes.push(
      `Reconciles by replica: ${three.runs.join(', ')}. Cache bytes: ${three.bytes.join(', ')}; alone, ${sum(one.bytes)}. CPU seconds: ${three.cpuSeconds.toFixed(1)} in all; alone, ${one.cpuSeconds.toFixed(1)}.`,
    )
  }
  bench.notes.push(`Each reconcile waits ${waitMilliseconds} ms.`)
}

async function runReplicas(
  bench: Bench,
  cluster: Cluster,
  size: number,
  count: number,
): Promise<{ rate: number; cpuSeconds: number; runs: number[]; bytes: number[] }> {
  // A new name, so that the Leases of earlier runs do not count as members.
  const name = `shards-${Date.now()}`
  await using running = new AsyncDisposableStack()
  const replicas: Subject[] = []
  while (replicas.length < size)
    replicas.push(running.use(await bench.launch('keelson', ['shards', name], { cluster })))
  const each = (metric: string): Promise<number[]> =>
    Promise.all(replicas.map((replica) => replica.metric(metric)))
  const totals = (): Promise<number[]> => each('controller_runtime_reconcile_total')
  const patience = { timeout: 300_000, interval: 100 }

  await eventually(async () => {
    const shares = await each('keelson_shard_share')
    return Math.min(...shares) > 0 && sum(shares) === 1 && sum(await totals()) >= count
  }, patience)
  // Longer than a replica waits before it lists again to drop the others' bodies.
  await Promise.all(replicas.map((replica) => replica.quiet(3 + count / 10_000)))

  const cpu = (): number => sum(replicas.map((replica) => replica.usage().cpuSeconds))
  const cpuBefore = cpu()
  const [before, began] = [await totals(), performance.now()]
  await cluster.request('POST', configMaps, { metadata: { name }, data: { wait: String(waitMilliseconds) } })
  const runs = await eventually(async () => {
    const since = (await totals()).map((total, replica) => total - before[replica]!)
    return sum(since) >= count && since
  }, patience)
  return {
    rate: count / ((performance.now() - began) / 1000),
    cpuSeconds: cpu() - cpuBefore,
    runs,
    bytes: await each('keelson_cache_bytes'),
  }
}
