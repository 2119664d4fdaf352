// The entry of every npm script. It runs on old Node, with no dependency installed, and gets both.
import { spawn, spawnSync } from 'node:child_process'
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { constants, homedir } from 'node:os'
import { delimiter, dirname, join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'

const major = 24
const root = dirname(dirname(fileURLToPath(import.meta.url)))
const progress = { stdio: ['ignore', 2, 2] }

function fail(message) {
  console.error(message)
  process.exit(1)
}

function newEnoughNode() {
  if (parseInt(process.versions.node) >= major) return process.execPath
  const prefix = resolve(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'keelson', `node-${major}`)
  const complete = join(prefix, 'complete')
  if (!existsSync(complete)) {
    const need = `Keelson needs Node ${major} or newer, and this is Node ${process.versions.node}.`
    const advice = `Install Node ${major} (https://nodejs.org), then run this again.`
    const conda = ['micromamba', 'mamba', 'conda'].find((name) => !spawnSync(name, ['--version']).error)
    if (!conda) fail(`${need} There is no micromamba, mamba or conda on PATH to get it with.\n${advice}`)
    console.error(`${need} Installing it from conda-forge into ${prefix}`)
    rmSync(prefix, { recursive: true, force: true })
    const args = ['create', '-y', '-p', prefix, '--override-channels', '-c', 'conda-forge', `nodejs=${major}`]
    if (spawnSync(conda, args, progress).status !== 0) fail(`${conda} could not install it. ${advice}`)
    writeFileSync(complete, '')
  }
  return join(prefix, 'bin', 'node')
}

function dependenciesAreCurrent() {
  const read = (...path) => JSON.parse(readFileSync(join(root, ...path), 'utf8'))
  // npm writes this file last, so an interrupted install lacks it.
  if (!existsSync(join(root, 'node_modules', '.package-lock.json'))) return false
  return Object.entries(read('package-lock.json').packages).every(([path, { version, link, optional }]) => {
    if (!path.includes('node_modules/')) return true
    if (!existsSync(join(root, path, 'package.json'))) return optional
    return link || read(path, 'package.json').version === version
  })
}

const node = newEnoughNode()
const PATH = [join(root, 'node_modules', '.bin'), dirname(node), process.env.PATH].join(delimiter)
const options = { cwd: root, env: { ...process.env, PATH } }

if (!dependenciesAreCurrent()) {
  console.error('Installing dependencies with npm ci')
  // Every task runs the sources, so nothing needs building.
  const args = ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund']
  if (spawnSync('npm', args, { ...options, ...progress }).status !== 0) fail('npm ci failed.')
}

const task = spawn(node, [join(root, 'scripts', 'tasks.ts'), ...process.argv.slice(2)], {
  ...options,
  stdio: 'inherit',
})
process.on('SIGTERM', () => task.kill('SIGTERM'))
// A terminal sends Ctrl-C to the task itself, and a second one would cut its shutdown short.
process.on('SIGINT', () => process.stdin.isTTY || task.killed || task.kill('SIGINT'))
task.on('exit', (code, signal) => process.exit(code ?? 128 + constants.signals[signal]))
