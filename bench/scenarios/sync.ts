import { cachedKinds, type PopulationName } from '../data/population.ts'
import { counted, type Bench } from '../harness/bench.ts'
import type { Cluster } from '../harness/cluster.ts'
import { peerNames } from '../harness/peers.ts'
import { median, type Contender, type Measure, type Target } from '../harness/results.ts'
import { tenfold } from './scale.ts'

const targets: Record<number, Partial<Record<'memory' | 'cpu' | 'stall', Target[]>>> = {
  20_000: {
    memory: [
      { peer: 'controller-runtime', is: '≤', bound: 0.5 },
      { peer: 'kube-rs', is: '<', bound: 1 },
    ],
  },
  100_000: {
    memory: [
      { peer: 'controller-runtime', is: '≤', bound: 0.25 },
      { peer: 'kube-rs', is: '≤', bound: 0.5 },
    ],
    cpu: [
      { peer: 'controller-runtime', is: '≤', bound: 0.5 },
      { peer: 'kube-rs', is: '≤', bound: 1 },
    ],
    stall: [{ is: '<', bound: 50 }],
  },
}

/** client-node reads a whole list as one string, and 100,000 Pods are more than a string can hold. */
const clientNodeLimit = 50_000

/** Start, cache every object and reconcile each once. The data set grows from size to size. */
export async function sync(bench: Bench): Promise<void> {
  const sizes = bench.settings.sizes.toSorted((a, b) => a - b)
  for (const [kind, label] of cachedKinds) {
    // Servers that held both kinds at the largest size would need 17 GB.
    await using servers = new AsyncDisposableStack()
    const clusters: Cluster[] = []
    for (const lists of bench.settings.lists) clusters.push(servers.use(await bench.cluster(lists)))
    const measuresAt = (size: number): Measures => measuresOf(counted(bench.sized(size), label), size)
    for (const size of sizes) {
      for (const cluster of clusters) await cluster.population(kind).resize(bench.sized(size))
      // A size that is only there to be compared with its tenfold needs no peers.
      const peers = sizes.includes(size * 10) && !targets[size] ? (['keelson'] as const) : peerNames
      const contenders = peers
        .flatMap((peer) => clusters.map((cluster) => ({ peer, variant: cluster.address.lists, cluster })))
        .filter(
          ({ peer, variant }) =>
            peer !== 'client-node' || (variant === 'paged' && bench.sized(size) <= clientNodeLimit),
        )
      for (const turn of bench.turns(contenders, size > 50_000 ? 2 : 3)) {
        await syncOnce(bench, turn, kind, bench.sized(size), measuresAt(size))
      }
      if (sizes.includes(size / 10)) recordGrowth(bench, label, measuresAt(size / 10), measuresAt(size))
    }
    const sample = await clusters[0]!.population(kind).sample()
    const bytes = median(sample.map((object) => JSON.stringify(object).length))
    bench.notes.push(`The ${label} have a median of ${(bytes / 1000).toFixed(1)} kB on the wire.`)
  }
  bench.notes.push(
    `client-node has no streaming lists, and is run with at most ${counted(clientNodeLimit, 'objects')}.`,
  )
}

type Measures = Record<'memory' | 'cpu' | 'time' | 'stall', Measure>

function measuresOf(objects: string, size: number): Measures {
  return {
    memory: { name: `Peak RSS, ${objects}`, unit: 'MB', targets: targets[size]?.memory },
    cpu: { name: `CPU to sync, ${objects}`, unit: 's', targets: targets[size]?.cpu },
    time: { name: `Time to sync, ${objects}`, unit: 's' },
    stall: { name: `Longest event-loop stall, ${objects}`, unit: 'ms', targets: targets[size]?.stall },
  }
}

async function syncOnce(
  bench: Bench,
  turn: Contender & { cluster: Cluster },
  kind: PopulationName,
  count: number,
  measures: Measures,
): Promise<void> {
  await using operator = await bench.launch(turn.peer, ['read', kind, 'stall'], {
    cluster: turn.cluster,
    reportEvery: count,
  })
  await operator.number('reconciled', count)
  const { peakMB, cpuSeconds } = operator.usage()
  bench.record(turn, measures.time, operator.secondsAlive)
  bench.record(turn, measures.memory, peakMB)
  bench.record(turn, measures.cpu, cpuSeconds)
  await operator.stop()
  if (turn.peer === 'keelson') bench.record(turn, measures.stall, await operator.number('stall'))
}

function recordGrowth(bench: Bench, label: string, small: Measures, large: Measures): void {
  for (const what of ['time', 'memory'] as const)
    tenfold(bench, `${label}: ${what}`, small[what], large[what])
}
