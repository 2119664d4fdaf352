import { existsSync } from 'node:fs'
import { mkdir, readFile, writeFile } from 'node:fs/promises'
import { dirname } from 'node:path'
import { KeelsonError, UsageError } from 'keelson/decoder'
import type { Definition } from './definition.ts'
import { HEADER, moduleFor } from './module.ts'
import { type ClusterName, readCluster, readSources } from './sources.ts'

export interface ImportOptions extends ClusterName {
  readonly out?: string
  readonly group?: readonly string[]
  readonly kind?: readonly string[]
}

function read(sources: readonly string[], { kubeconfig, context }: ImportOptions): Promise<Definition[]> {
  const live = kubeconfig !== undefined || context !== undefined
  if (live && sources.length > 0) throw new UsageError('Import from files or from a cluster, not both')
  if (kubeconfig === '' || context === '') throw new UsageError('--kubeconfig and --context cannot be empty')
  if (live) return readCluster({ kubeconfig, context })
  if (sources.length > 0) return readSources(sources)
  throw new UsageError(
    'Name the CRDs: files, folders, - for standard input, or a cluster with --context or --kubeconfig',
  )
}

function only(
  all: readonly Definition[],
  flag: string,
  wanted: readonly string[] | undefined,
  nameOf: (it: Definition) => string,
): readonly Definition[] {
  if (!wanted) return all
  const same = (name: string, it: Definition): boolean => name.toLowerCase() === nameOf(it).toLowerCase()
  const missing = wanted.find((name) => !all.some((it) => same(name, it)))
  if (missing === undefined) return all.filter((it) => wanted.some((name) => same(name, it)))
  const found = [...new Set(all.map(nameOf))].toSorted().join(', ')
  throw new UsageError(`No CRD has the ${flag} "${missing}". Found: ${found}`)
}

async function write(file: string, text: string): Promise<void> {
  try {
    const existing = existsSync(file) ? await readFile(file, 'utf8') : ''
    if (existing.trim() !== '' && !existing.includes(HEADER)) {
      throw new Error('it exists, and keelson import did not write it. Remove it, or name another file')
    }
    await mkdir(dirname(file), { recursive: true })
    await writeFile(file, text)
  } catch (cause) {
    throw new KeelsonError(`Cannot write ${file}: ${(cause as Error).message}`, { cause })
  }
}

/** Writes nothing unless every source is read. */
export async function runImport(sources: readonly string[], options: ImportOptions): Promise<void> {
  const inGroups = only(await read(sources, options), 'group', options.group, (it) => it.group)
  const text = moduleFor(only(inGroups, 'kind', options.kind, (it) => it.names.kind))
  if (options.out === undefined) process.stdout.write(text)
  else await write(options.out, text)
}
