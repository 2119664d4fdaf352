import { setFlagsFromString } from 'node:v8'

/**
 * Stops V8's young generation from growing. V8 doubles it whenever many objects survive, as a cache's
 * entries do, to well over 100 MB that an operator has no use for. This holds for the whole process, so a
 * program that has chosen a size with `--max-semi-space-size` keeps its choice.
 */
export function keepYoungGenerationSmall(): void {
  const flags = [...process.execArgv, process.env['NODE_OPTIONS']].join(' ')
  if (!/semi[-_]space/.test(flags)) setFlagsFromString('--semi-space-growth-factor=1')
}
