// What each npm script does, once run.js has supplied Node and the dependencies.
import { globSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { basename, dirname, relative } from 'node:path'
import { which } from '../packages/testing/src/binaries/which.ts'
import { provideControlPlane, provideTestPrograms } from './programs.ts'

const node = [process.execPath, '--conditions=keelson-source']
const isFlag = (arg: string): boolean => arg.startsWith('-')

/** Each task prepares what it needs, and gives the command to run. */
const tasks: Record<string, (args: string[]) => string[] | Promise<string[]>> = {
  async test(args) {
    const files = testFiles(args.filter((arg) => !isFlag(arg)))
    await provideControlPlane()
    await provideTestPrograms()
    // Each file has an API server of its own. More files than cores starve the tests that have deadlines.
    const concurrency = `--test-concurrency=${Math.min(availableParallelism(), 8)}`
    return [...node, '--test', concurrency, '--test-timeout=300000', ...args.filter(isFlag), ...files]
  },
  demo(args) {
    const name = args.find((arg) => !isFlag(arg)) ?? 'website'
    const demos = globSync('examples/*/demo.ts').map((file) => basename(dirname(file)))
    if (!demos.includes(name)) throw new Error(`There is no demo "${name}". Choose from: ${demos.join(', ')}`)
    return onControlPlane(
      `examples/${name}/demo.ts`,
      args.filter((arg) => arg !== name),
    )
  },
  bench: (args) => onControlPlane('bench/run.ts', args),
  chaos: (args) => onControlPlane('test/chaos/soak.ts', args),
  build: (args) => ['turbo', 'run', 'build', ...args],
  lint: (args) => ['oxlint', '--type-aware', ...args],
  format: (args) => ['oxfmt', ...args],
  typecheck: (args) => ['tsc', '-p', 'tsconfig.check.json', ...args],
  unused: (args) => ['knip', ...args],
}

async function onControlPlane(script: string, args: string[]): Promise<string[]> {
  await provideControlPlane()
  return [...node, script, ...args]
}

/** The test files whose path contains one of `filters`, or all of them. */
function testFiles(filters: string[]): string[] {
  const patterns = ['packages/*/test', 'test', 'examples/*'].map((folder) => `${folder}/**/*.test.ts`)
  const all = globSync(patterns, { exclude: ['**/node_modules'] }).sort()
  const chosen = filters.flatMap((filter) => {
    const files = all.filter((file) => file.includes(relative('.', filter)))
    if (files.length === 0) throw new Error(`No test file's path contains "${filter}"`)
    return files
  })
  return filters.length > 0 ? [...new Set(chosen)] : all
}

try {
  const [name = '', ...args] = process.argv.slice(2)
  const task = tasks[name]
  if (!task) throw new Error(`There is no task "${name}". Choose from: ${Object.keys(tasks).join(', ')}`)
  const [program = '', ...rest] = await task(args)
  process.execve!(which(program, process.env.PATH) ?? program, [program, ...rest], process.env)
} catch (error) {
  console.error((error as Error).message)
  process.exitCode = 1
}
