import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { which } from './which.ts'

/** Installs packages from conda-forge into `prefix`, showing progress on stderr. */
export async function installFromConda(
  prefix: string,
  packages: readonly string[],
  env: NodeJS.ProcessEnv,
): Promise<void> {
  const conda = which('micromamba', env.PATH) ?? which('mamba', env.PATH) ?? which('conda', env.PATH)
  if (!conda) throw new Error('there is no micromamba, mamba or conda on PATH')
  process.stderr.write(`Installing ${packages.join(', ')} from conda-forge\n`)
  const args = ['create', '--yes', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge']
  const [code, signal] = await once(
    spawn(conda, [...args, ...packages], { env, stdio: ['ignore', 2, 2] }),
    'exit',
  )
  if (code !== 0) throw new Error(`${conda} exited with ${signal ?? code}`)
}
