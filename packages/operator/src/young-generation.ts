import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'

/** Twice the size at which V8 starts it. */
const SMALL_BYTES = 4 * 2 ** 20

/**
 * Takes V8's young generation back to its first size, and keeps it there. V8 doubles it whenever many
 * objects survive, as modules and a cache's entries do, to well over 100 MB that an operator has no use
 * for. This holds for the whole process, so a program that has chosen a size with `--max-semi-space-size`
 * keeps its choice.
 */
export function keepYoungGenerationSmall(): void {
  const flags = [...process.execArgv, process.env['NODE_OPTIONS']].join(' ')
  if (/semi[-_]space/.test(flags)) return
  setFlagsFromString('--semi-space-growth-factor=1')
  const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space')
  // Its limit is fixed at start-up, and only this flavour of collection shrinks it.
  if (young && young.space_size > SMALL_BYTES)
    (globalThis.gc ?? borrowCollector())({ type: 'major', execution: 'sync', flavor: 'last-resort' })
}

function borrowCollector(): NodeJS.GCFunction {
  setFlagsFromString('--expose-gc')
  const collect = runInNewContext('gc') as NodeJS.GCFunction
  setFlagsFromString('--no-expose-gc')
  return collect
}
