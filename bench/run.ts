import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { availableParallelism, cpus, totalmem } from 'node:os'
import { dirname, join } from 'node:path'
import { cachedKinds } from './data/population.ts'
import { Bench, type Settings } from './harness/bench.ts'
import { chart } from './harness/chart.ts'
import type { Address } from './harness/cluster.ts'
import { parseFlags } from './harness/flags.ts'
import { build, type Peer } from './harness/peers.ts'
import { loadSaved, save } from './harness/results.ts'
import { tables } from './harness/table.ts'
import { scenarios, type ScenarioName } from './scenarios/index.ts'

const flags = parseFlags()
if (flags.serve) {
  await serve(flags.serve, flags)
} else {
  if (!flags.report) await runScenarios()
  report(flags.out)
}

async function runScenarios(): Promise<void> {
  const skipped: string[] = []
  const isReady = (peer: Peer): boolean => {
    const { missing } = flags.build ? build(peer) : {}
    if (missing) skipped.push(`${peer} was skipped: ${missing} is not installed.`)
    return !missing
  }
  const clusters = flags.cluster ? (JSON.parse(readFileSync(flags.cluster, 'utf8')) as Address[]) : undefined
  const settings = { ...flags, peers: flags.peers.filter(isReady), clusters }
  for (const line of skipped) console.error(line)
  for (const name of flags.scenarios) await runScenario(name, settings, skipped)
}

async function runScenario(scenario: ScenarioName, settings: Settings, skipped: string[]): Promise<void> {
  console.error(scenario)
  const began = performance.now()
  await using bench = new Bench(settings)
  try {
    await scenarios[scenario](bench)
  } catch (error) {
    console.error(error)
    bench.notes.push(`**Incomplete:** ${String(error).split('\n')[0]}`)
    process.exitCode = 1
  }
  const machine = `${availableParallelism()} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GB`
  const nodeFlags = settings.nodeFlags.map((flag) => ` ${flag}`).join('')
  const scale = settings.scale === 1 ? '' : `, **sizes scaled by ${settings.scale}**`
  const conditions = [`${machine}, Node ${process.versions.node}${nodeFlags}${scale}.`, ...skipped].join(' ')
  const seconds = (performance.now() - began) / 1000
  save(flags.out, { scenario, conditions, seconds, notes: bench.notes, rows: bench.rows })
}

function report(directory: string): void {
  const saved = loadSaved(directory)
  const results = Object.keys(scenarios).flatMap((name) => saved.filter(({ scenario }) => scenario === name))
  writeFileSync(join(directory, 'results.json'), JSON.stringify(results, undefined, 2))
  writeFileSync(join(directory, 'results.svg'), chart(results))
  writeFileSync(join(directory, 'results.md'), tables(results))
  console.log(tables(results.filter(({ scenario }) => flags.scenarios.some((name) => name === scenario))))
  console.error(`All saved scenarios are in ${join(directory, 'results')}.{md,json,svg}`)
}

async function serve(file: string, settings: Settings): Promise<void> {
  await using bench = new Bench(settings)
  const addresses: Address[] = []
  for (const lists of settings.lists) {
    const cluster = await bench.cluster(lists)
    for (const [kind] of cachedKinds)
      await cluster.population(kind).resize(bench.sized(Math.max(...settings.sizes)))
    addresses.push(cluster.address)
  }
  mkdirSync(dirname(file), { recursive: true })
  writeFileSync(file, JSON.stringify(addresses, undefined, 2))
  console.error(`Serving as process ${process.pid}. Run with --cluster ${file}; stop with Ctrl-C.`)
  using _keepAlive = setInterval(() => {}, 60_000)
  await new Promise((resolve) => process.once('SIGINT', resolve).once('SIGTERM', resolve))
  rmSync(file)
}
