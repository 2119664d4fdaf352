import { resources } from '../data/resources.ts'
import { keelson, type Bench } from '../harness/bench.ts'

const sizes = [
  { label: '100 B', bytes: 100, objects: 200 },
  { label: '100 kB', bytes: 100_000, objects: 40 },
]

/** Live calls on ConfigMaps, one at a time. */
export async function verbs(bench: Bench): Promise<void> {
  const cluster = await bench.cluster()
  for (const { label, bytes, objects } of sizes) {
    for (const turn of bench.turns([keelson, { peer: 'client-node' }] as const)) {
      await cluster.clear(resources.configMaps)
      const count = bench.sized(objects)
      await using program = await bench.launch(turn.peer, ['verbs', count, bytes], { cluster })
      for (const verb of ['create', 'get', 'list', 'patch', 'delete']) {
        const name = `${verb}${verb === 'list' ? ` of ${count}` : ''}, ${label}`
        bench.record(turn, { name: `Time of ${name}`, unit: 'ms' }, await program.number(verb))
        bench.record(turn, { name: `CPU of ${name}`, unit: 'ms' }, await program.number(`${verb}-cpu`))
      }
    }
  }
}
