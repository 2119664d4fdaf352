import { existsSync, mkdtempDisposableSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { basename, dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { UsageError } from 'keelson/decoder'
import { OWN_ROOT } from '../own-package.ts'
import { npm } from './npm.ts'

/** Where a new project gets Keelson from: a URL, or a tarball to keep in it, where an image build can reach it. */
export type Source = { readonly url: string } | { readonly tarball: Buffer }

const URL_FOR_NPM = /^(git(\+[a-z]+)?:\/\/|https?:\/\/|ssh:\/\/|git@|(github|gitlab|bitbucket):)/

/** What npm recorded when it installed the running copy. */
function installedFrom(): string | undefined {
  const lock = join(dirname(OWN_ROOT), '.package-lock.json')
  if (!existsSync(lock)) return undefined
  const { packages } = JSON.parse(readFileSync(lock, 'utf8')) as {
    packages: Record<string, { resolved?: string }>
  }
  return packages[`node_modules/${basename(OWN_ROOT)}`]?.resolved
}

/** The tarball that it came from may be gone, or have been replaced. */
function packRunningCopy(): Buffer {
  using folder = mkdtempDisposableSync(join(tmpdir(), 'keelson-pack-'))
  const isCheckout = existsSync(join(OWN_ROOT, 'tsconfig.json'))
  npm(
    ['pack', '--loglevel=error', `--ignore-scripts=${!isCheckout}`, '--pack-destination', folder.path],
    OWN_ROOT,
  )
  return readFileSync(join(folder.path, readdirSync(folder.path)[0]!))
}

function readTarball(given: string): Buffer {
  const path = given.startsWith('file://') ? fileURLToPath(given) : given.replace(/^file:/, '')
  const bytes = statSync(path, { throwIfNoEntry: false })?.isFile() ? readFileSync(path) : undefined
  if (bytes?.[0] === 0x1f && bytes[1] === 0x8b) return bytes
  throw new UsageError(
    `--keelson must be a .tgz file from npm pack, or a URL such as git+https://host/keelson.git, not "${given}"`,
  )
}

/** Never a bare name or version: the package of that name on npm is not this one. */
export function sourceOf(given: string | undefined): Source {
  const url = given ?? installedFrom()
  // npm would take the URL of a repository for that of a tarball.
  if (url && URL_FOR_NPM.test(url)) return { url: url.replace(/^(?=ssh:|https?:.*\.git(#|$))/, 'git+') }
  return { tarball: given === undefined ? packRunningCopy() : readTarball(given) }
}
