import { join } from 'node:path'
import { Command, InvalidArgumentError, Option } from 'commander'
import { scenarios, type ScenarioName } from '../scenarios/index.ts'
import type { Settings } from './bench.ts'
import { listModes } from './cluster.ts'
import { peerNames } from './peers.ts'

export interface Flags extends Settings {
  scenarios: ScenarioName[]
  out: string
  build: boolean
  report?: boolean
  serve?: string
  cluster?: string
}

export function parseFlags(): Flags {
  return new Command('npm run bench --')
    .addOption(someOf('--scenarios <names>', Object.keys(scenarios)))
    .addOption(someOf('--peers <names>', peerNames))
    .addOption(someOf('--lists <modes>', listModes))
    .option(
      '--sizes <counts>',
      'objects of each kind in `sync`',
      (text) => text.split(',').map(positive),
      [10_000, 20_000, 100_000],
    )
    .option('--scale <factor>', 'multiplies every size, for a quick trial', positive, 1)
    .option('--rounds <count>', 'runs of each contender (default: 3, and 2 for the longest)', positive)
    .option('--churn-seconds <seconds>', 'how long `churn` lasts', positive, 20)
    .option(
      '--node-flags <flags>',
      "for Keelson's process, such as --node-flags=--cpu-prof",
      (text) => text.split(' '),
      [],
    )
    .option('--out <folder>', 'where results are saved', join(import.meta.dirname, '../results'))
    .option('--no-build', 'run what was built last')
    .option('--report', 'only report the saved results')
    .option('--serve <file>', 'keep loaded clusters running, and write their addresses to the file')
    .option('--cluster <file>', 'use the clusters of a --serve')
    .parse()
    .opts<Flags>()
}

function someOf(flag: string, choices: readonly string[]): Option {
  return new Option(flag, `some of ${choices.join(', ')}`).default(choices, 'all').argParser((text) => {
    const names = text.split(',')
    if (names.every((name) => choices.includes(name))) return names
    throw new InvalidArgumentError(`Choose from ${choices.join(', ')}.`)
  })
}

function positive(text: string): number {
  const value = Number(text)
  if (value > 0 && Number.isFinite(value)) return value
  throw new InvalidArgumentError('Expected a number above 0.')
}
