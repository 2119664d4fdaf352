import { lstatSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'
import { KeelsonError, UsageError } from 'keelson/decoder'
import { dnsLabel } from '../dns-label.ts'
import { OWN_ROOT, ownPackage } from '../own-package.ts'
import { shellWord, warn } from '../terminal.ts'
import { npm } from './npm.ts'
import { sourceOf } from './source.ts'

export interface InitOptions {
  readonly name?: string
  readonly keelson?: string
  readonly install: boolean
}

const TEMPLATE = join(OWN_ROOT, 'packages/cli/template')
const TARBALL = 'vendor/keelson.tgz'

function nameFor(folder: string, given: string | undefined): string {
  const words = basename(resolve(folder))
    .toLowerCase()
    .match(/[a-z0-9]+/g)
  const name = given ?? words?.join('-').replace(/^[\d-]+/, '') ?? ''
  if (dnsLabel(name) === name) return name
  const rule = 'up to 50 lower-case letters, digits and "-", starting with a letter'
  throw new UsageError(
    given === undefined ? `Give the operator a --name: ${rule}` : `--name must be ${rule}, not "${given}"`,
  )
}

function packageJson(name: string, keelson: string): string {
  const { dependencies, devDependencies, engines } = ownPackage()
  const manifest = {
    name,
    private: true,
    type: 'module',
    engines,
    scripts: {
      dev: 'keelson dev',
      start: 'node operator.ts',
      test: 'node --test',
      typecheck: 'tsc',
    },
    dependencies: { keelson, zod: dependencies['zod'] },
    devDependencies: {
      '@types/node': devDependencies['@types/node'],
      typescript: devDependencies['typescript'],
    },
  }
  return `${JSON.stringify(manifest, undefined, 2)}\n`
}

/** A leading `_` stands for a dot, since npm leaves a `.gitignore` out of a package. */
function templateFiles(name: string): Map<string, string | Buffer> {
  return new Map(
    readdirSync(TEMPLATE).map((file) => [
      file.replace(/^_/, '.'),
      readFileSync(join(TEMPLATE, file), 'utf8').replaceAll('my-operator', name),
    ]),
  )
}

function checkFree(folder: string, files: readonly string[]): void {
  if (statSync(folder, { throwIfNoEntry: false })?.isDirectory() === false)
    throw new KeelsonError(`${folder} is a file, not a folder`)
  const taken = files.filter((file) => lstatSync(join(folder, file), { throwIfNoEntry: false }))
  if (taken.length === 0) return
  throw new KeelsonError(
    `${resolve(folder)} already has ${taken.join(', ')}, so nothing was written. Name a new folder, as in: keelson init my-operator`,
  )
}

export function runInit(folder: string, options: InitOptions): void {
  const name = nameFor(folder, options.name)
  const files = templateFiles(name)
  checkFree(folder, [...files.keys(), 'package.json', TARBALL])
  const source = sourceOf(options.keelson)
  files.set('package.json', packageJson(name, 'url' in source ? source.url : `file:${TARBALL}`))
  if ('tarball' in source) files.set(TARBALL, source.tarball)
  else if (source.url.startsWith('git+file:'))
    warn(
      'Keelson comes from a git repository on this machine, which docker build cannot reach. To build an image, use --keelson with a tarball or a remote URL',
    )
  for (const [file, content] of files) {
    mkdirSync(dirname(join(folder, file)), { recursive: true })
    writeFileSync(join(folder, file), content, { flag: 'wx' })
  }
  console.log(`Created ${name} in ${resolve(folder)}`)
  if (options.install) npm(['install', '--include=dev', '--no-audit', '--no-fund'], resolve(folder))
  const steps = [
    resolve(folder) !== process.cwd() && `cd ${shellWord(folder)}`,
    !options.install && 'npm install',
    'npm test',
    'npm run dev',
  ]
  console.log(['\nNext:', ...steps.filter(Boolean)].join('\n  '))
}
