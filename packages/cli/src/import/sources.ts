import { jsonEqual, UsageError } from 'keelson/decoder'
import { CustomResourceDefinition } from 'keelson/kinds'
import { readCrds } from '../crd-files.ts'
import { type Definition, definitionIn } from './definition.ts'

export interface ClusterName {
  readonly kubeconfig?: string
  readonly context?: string
}

interface Found {
  readonly origin: string
  readonly definition: Definition
}

/** The CRDs in files, folders and standard input, each once. Other objects are passed over. */
export async function readSources(sources: readonly string[]): Promise<Definition[]> {
  const byName = new Map<string, Found>()
  for (const source of new Set(sources)) {
    for (const { origin, crd } of await readCrds(source)) {
      const definition = definitionIn(crd, origin)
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
