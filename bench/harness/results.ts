import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Peer } from './peers.ts'

/** A bound on Keelson's median: on its ratio to the best median of `peer`, or with no `peer` on its value. */
export interface Target {
  peer?: Peer
  /** Compare with this variant of the peer, not its best. */
  variant?: string
  is: '<' | '≤' | '≥'
  bound: number
}

export interface Measure {
  name: string
  unit: string
  higherIsBetter?: boolean
  targets?: Target[]
}

/** Who was measured: a peer, in one of the ways it can be run. */
export interface Contender {
  peer: Peer
  variant?: string
}

export interface Series extends Contender {
  values: number[]
}

export interface Row extends Measure {
  series: Series[]
}

export interface ScenarioResult {
  scenario: string
  /** The machine, versions and settings. */
  conditions: string
  seconds: number
  notes: string[]
  rows: Row[]
}

export function record(rows: Row[], measure: Measure, { peer, variant }: Contender, value: number): void {
  if (!Number.isFinite(value)) throw new Error(`${peer} gave ${value} for "${measure.name}"`)
  let row = rows.find(({ name }) => name === measure.name)
  if (!row) rows.push((row = { ...measure, series: [] }))
  const series = row.series.find((other) => other.peer === peer && other.variant === variant)
  if (series) series.values.push(value)
  else row.series.push({ peer, variant, values: [value] })
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b)
  const middle = (sorted.length - 1) / 2
  return (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2
}

/** A peer's series in a row, the best first. */
export function ranked(row: Row, peer: Peer): Series[] {
  const sign = row.higherIsBetter ? -1 : 1
  return row.series
    .filter((series) => series.peer === peer)
    .sort((a, b) => sign * (median(a.values) - median(b.values)))
}

export function save(directory: string, result: ScenarioResult): void {
  mkdirSync(join(directory, 'scenarios'), { recursive: true })
  writeFileSync(join(directory, 'scenarios', `${result.scenario}.json`), JSON.stringify(result))
}

export function loadSaved(directory: string): ScenarioResult[] {
  const folder = join(directory, 'scenarios')
  if (!existsSync(folder)) throw new Error(`No results are saved in ${directory}: run a scenario first`)
  return readdirSync(folder).map(
    (file) => JSON.parse(readFileSync(join(folder, file), 'utf8')) as ScenarioResult,
  )
}
