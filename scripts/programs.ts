// Gets the programs that the tests and demos run, and puts them on PATH.
import { spawnSync } from 'node:child_process'
import { existsSync, globSync, mkdirSync, rmSync } from 'node:fs'
import { delimiter, dirname, join } from 'node:path'
import { cachePath, fillOnce } from '../packages/testing/src/binaries/cache.ts'
import { findBinaries } from '../packages/testing/src/binaries/find.ts'
import { which } from '../packages/testing/src/binaries/which.ts'

const { env } = process
const has = (program: string): boolean => which(program, env.PATH) !== undefined
const isRoot = process.getuid?.() === 0

export async function provideControlPlane(): Promise<void> {
  const folder = dirname((await findBinaries()).apiServer)
  if (!env.PATH?.split(delimiter).includes(folder)) env.PATH = [folder, env.PATH].join(delimiter)
}

/** Where one cannot be had, its tests skip. In CI that is a failure. */
export async function provideTestPrograms(): Promise<void> {
  for (const [name, provide] of Object.entries({
    Prometheus: providePrometheus,
    Chromium: provideChromium,
  })) {
    try {
      await provide()
    } catch (cause) {
      const message = `Cannot get ${name}: ${(cause as Error).message}.`
      if (env.CI) throw new Error(message, { cause })
      console.error(`${message} The tests that need it will skip.`)
    }
  }
}

// conda-forge's build has no promtool. Debian's is unpacked, since installing it would start a service.
async function providePrometheus(): Promise<void> {
  if (has('prometheus') && has('promtool')) return
  const entry = cachePath('prometheus', env)
  await fillOnce(entry, async (directory) => {
    mkdirSync(directory)
    // Debian 13 moved promtool to a package of its own.
    for (const name of ['prometheus', 'promtool']) {
      if (existsSync(join(directory, 'usr/bin', name))) continue
      aptGet(['download', name], directory)
      const [archive = ''] = globSync(join(directory, '*.deb'))
      if (!run('dpkg-deb', ['--extract', archive, directory])) throw new Error(`cannot unpack ${archive}`)
      rmSync(archive)
    }
  })
  env.PATH = [env.PATH, join(entry, 'usr/bin')].join(delimiter)
}

async function provideChromium(): Promise<void> {
  if (has('chromium')) return
  if (!isRoot) throw new Error('there is no chromium on PATH, and only root can install it')
  aptGet(['install', '--yes', '--no-install-recommends', 'chromium'])
}

function aptGet(args: string[], cwd?: string): void {
  if (!has('apt-get')) throw new Error('it is not on PATH, and there is no apt-get')
  const command = `apt-get ${args.join(' ')}`
  console.error(`Running ${command}`)
  const attempt = (): boolean => run('apt-get', ['-q', '-o', 'DPkg::Lock::Timeout=120', ...args], cwd)
  // A new machine's package lists are absent or stale.
  if (!attempt() && !(isRoot && run('apt-get', ['-q', 'update']) && attempt()))
    throw new Error(`${command} failed`)
}

function run(program: string, args: string[], cwd?: string): boolean {
  const quiet = { ...env, DEBIAN_FRONTEND: 'noninteractive' }
  return spawnSync(program, args, { cwd, env: quiet, stdio: ['ignore', 2, 2] }).status === 0
}
