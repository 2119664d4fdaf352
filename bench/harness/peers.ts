import { spawnSync } from 'node:child_process'
import { homedir } from 'node:os'
import { join } from 'node:path'

export const peerNames = ['keelson', 'controller-runtime', 'kube-rs', 'client-node'] as const
export type Peer = (typeof peerNames)[number]

const bench = join(import.meta.dirname, '..')
const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'keelson-bench')
const tsc = [process.execPath, join(bench, '../node_modules/typescript/bin/tsc')]
const compileOperators = [...tsc, '-p', 'operators']

const builds: Record<Peer, { directory: string; steps: string[][] }> = {
  keelson: {
    directory: '.',
    steps: [[...tsc, '-b', '../tsconfig.build.json', '--noCheck'], compileOperators],
  },
  'client-node': { directory: '.', steps: [compileOperators] },
  'controller-runtime': {
    directory: 'peers/controller-runtime',
    steps: [['go', 'build', '-o', join(cache, 'controller-runtime'), '.']],
  },
  'kube-rs': {
    directory: 'peers/kube-rs',
    steps: [['cargo', 'build', '--release', '--quiet', '--target-dir', join(cache, 'cargo')]],
  },
}

/** Builds a peer's operators, or names the missing program that would. A build that fails throws. */
export function build(peer: Peer): { missing?: string } {
  const { directory, steps } = builds[peer]
  for (const [program, ...args] of steps) {
    const env = { ...process.env, CGO_ENABLED: '0' }
    const { error, status } = spawnSync(program!, args, {
      cwd: join(bench, directory),
      env,
      stdio: ['ignore', 2, 2],
    })
    if (error && 'code' in error && error.code === 'ENOENT') return { missing: program }
    if (status !== 0) throw new Error(`Building ${peer} failed`, { cause: error })
  }
  return {}
}

/** The command line of one of a peer's operators. */
export function commandOf(peer: Peer, program: string, nodeFlags: readonly string[]): string[] {
  const script = join(bench, 'dist', peer, `${program}.js`)
  return {
    keelson: [process.execPath, ...nodeFlags, script],
    'client-node': [process.execPath, script],
    'controller-runtime': [join(cache, 'controller-runtime'), program],
    'kube-rs': [join(cache, 'cargo/release/kube-rs-peer'), program],
  }[peer]
}
