import { readFileSync } from 'node:fs'
import { join } from 'node:path'

/** The folder of the running copy of Keelson. */
export const OWN_ROOT: string = join(import.meta.dirname, '../../..')

interface PackageJson {
  readonly version: string
  readonly engines: Readonly<Record<string, string>>
  readonly dependencies: Readonly<Record<string, string>>
  readonly devDependencies: Readonly<Record<string, string>>
}

export function ownPackage(): PackageJson {
  return JSON.parse(readFileSync(join(OWN_ROOT, 'package.json'), 'utf8')) as PackageJson
}
