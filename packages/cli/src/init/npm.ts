import { spawnSync } from 'node:child_process'
import { KeelsonError } from 'keelson/decoder'

/** Runs npm, whose own errors go to standard error. */
export function npm(args: readonly string[], cwd: string): void {
  const { status, error } = spawnSync('npm', args, { cwd, stdio: ['ignore', 2, 2] })
  if (status !== 0)
    throw new KeelsonError(`npm ${args[0]} failed in ${cwd}${error ? `: ${error.message}` : ''}`)
}
