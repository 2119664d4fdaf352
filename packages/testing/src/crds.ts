import { readdir, readFile, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parseManifests } from 'keelson/decoder'
import type { ApiServer } from './api-server.ts'
import { eventually } from './eventually.ts'

/** A CustomResourceDefinition, or the path of a YAML or JSON file that has some, or of a folder of those. */
export type CrdSource = string | URL | object

interface Crd {
  metadata: { name: string; labels?: object; annotations?: object }
  spec: { group: string; names: { plural: string }; versions: { name: string; served: boolean }[] }
}

function isCrd(value: unknown): value is Crd {
  const { kind, metadata } = (value ?? {}) as { kind?: unknown; metadata?: { name?: unknown } }
  return kind === 'CustomResourceDefinition' && typeof metadata?.name === 'string'
}

export async function loadCrds(sources: readonly CrdSource[]): Promise<Crd[]> {
  return (await Promise.all(sources.map(load))).flat()
}

async function load(source: CrdSource): Promise<Crd[]> {
  if (isCrd(source)) return [source]
  if (source instanceof URL) return load(fileURLToPath(source))
  if (typeof source !== 'string') {
    throw new TypeError('Expected a CustomResourceDefinition with a metadata.name, or a path')
  }
  const files = (await stat(source)).isDirectory()
    ? (await readdir(source))
        .filter((name) => /\.(ya?ml|json)$/i.test(name))
        .map((name) => join(source, name))
    : [source]
  const manifests: unknown[][] = await Promise.all(
    files.map(async (file) => parseManifests(await readFile(file, 'utf8'), file)),
  )
  const crds = manifests.flat().filter(isCrd)
  if (crds.length === 0) throw new Error(`${source} has no CustomResourceDefinition`)
  return crds
}

/** Creates or updates a CRD, and waits until discovery lists every version that it serves. */
export async function installCrd(apiServer: ApiServer, crd: Crd): Promise<void> {
  const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${encodeURIComponent(crd.metadata.name)}`
  // One that was saved from a cluster has a UID, a version and managed fields, which this one would refuse.
  const { labels, annotations } = crd.metadata
  const body = { ...crd, metadata: { name: crd.metadata.name, labels, annotations } }
  await apiServer.request('PATCH', `${path}?fieldManager=keelson-testing&force=true`, body)
  const { group, names, versions } = crd.spec
  const refusal = await eventually(async () => {
    const { status } = JSON.parse(await apiServer.request('GET', path)) as {
      status: { conditions: { type: string; status: string; message: string }[] | null }
    }
    const clash = status.conditions?.find((it) => it.type === 'NamesAccepted' && it.status === 'False')
    if (clash) return clash.message
    const { items } = JSON.parse(await apiServer.request('GET', '/apis', undefined, aggregated)) as Discovery
    const listed = items
      .find(({ metadata }) => metadata.name === group)
      ?.versions.filter(({ resources }) => resources?.some(({ resource }) => resource === names.plural))
    for (const { name, served } of versions) {
      if (served !== (listed?.some(({ version }) => version === name) ?? false)) {
        throw new Error(`discovery has not caught up with version ${name} of ${crd.metadata.name}`)
      }
    }
    return ''
  })
  if (refusal) throw new Error(`${crd.metadata.name} cannot be served: ${refusal}`)
}

const aggregated = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList'

interface Discovery {
  items: {
    metadata: { name: string }
    versions: { version: string; resources?: { resource: string }[] }[]
  }[]
}
