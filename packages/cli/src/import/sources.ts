import { readdir, readFile, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { jsonEqual, KeelsonError, parseManifests, UsageError } from 'keelson/decoder'
import { CustomResourceDefinition } from 'keelson/kinds'
import { type Definition, definitionIn } from './definition.ts'

export interface ClusterName {
  readonly kubeconfig?: string
  readonly context?: string
}

interface Found {
  readonly origin: string
  readonly definition: Definition
}

const STDIN = '-'
const originOf = (source: string): string => (source === STDIN ? 'standard input' : source)

async function reading<T>(source: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read()
  } catch (cause) {
    throw new KeelsonError(`Cannot read ${originOf(source)}: ${(cause as Error).message}`, { cause })
  }
}

async function filesOf(source: string): Promise<string[]> {
  if (source === STDIN || !(await stat(source)).isDirectory()) return [source]
  const names = (await readdir(source, { recursive: true })).toSorted()
  const hidden = /(?:^|[/\\])(?:\.|node_modules[/\\])/
  return names.filter((it) => /\.(?:ya?ml|json)$/i.test(it) && !hidden.test(it)).map((it) => join(source, it))
}

async function readCrds(file: string): Promise<Found[]> {
  const text = await reading(file, async () =>
    new TextDecoder('utf-8', { fatal: true }).decode(
      await (file === STDIN ? buffer(process.stdin) : readFile(file)),
    ),
  )
  const origin = originOf(file)
  return (await parseManifests(text, origin))
    .filter((it) => it['kind'] === CustomResourceDefinition.kind)
    .map((it) => ({ origin, definition: definitionIn(it, origin) }))
}

/** The CRDs in files, folders and standard input, each once. Other objects are passed over. */
export async function readSources(sources: readonly string[]): Promise<Definition[]> {
  const byName = new Map<string, Found>()
  for (const source of new Set(sources)) {
    const found: Found[] = []
    for (const file of await reading(source, () => filesOf(source))) found.push(...(await readCrds(file)))
    if (found.length === 0)
      throw new UsageError(`There is no CustomResourceDefinition in ${originOf(source)}`)
    for (const { origin, definition } of found) {
      const name = `${definition.names.plural}.${definition.group}`
      const earlier = byName.get(name)
      if (earlier && !jsonEqual(earlier.definition, definition)) {
        throw new UsageError(
          `${name} is defined in two ways, in ${earlier.origin} and in ${origin}. Import one`,
        )
      }
      byName.set(name, { origin, definition })
    }
  }
  return [...byName.values()].map((it) => it.definition)
}

export async function readCluster(cluster: ClusterName): Promise<Definition[]> {
  const { connect } = await import('keelson/client')
  const client = await connect(cluster)
  try {
    const crds = await client.list(CustomResourceDefinition)
    if (crds.length === 0) throw new UsageError('There is no CustomResourceDefinition in the cluster')
    return crds.map((it) => definitionIn(it, 'the cluster'))
  } finally {
    await client.close()
  }
}
