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

/**
 * Creates or updates CRDs, and waits until discovery lists every version that they serve. It sends one
 * request at a time, since a crowd of pollers would starve the server that it waits for.
 */
export async function installCrds(apiServer: ApiServer, crds: readonly Crd[]): Promise<void> {
  for (const crd of crds) {
    // One that was saved from a cluster has a UID, a version and managed fields, which this one would refuse.
    const { name, labels, annotations } = crd.metadata
    const body = { ...crd, metadata: { name, labels, annotations } }
    await apiServer.request('PATCH', `${pathOf(crd)}?fieldManager=keelson-testing&force=true`, body)
  }
  let discovery: Discovery | undefined
  // Of two with one name, the server has the later.
  for (const crd of new Map(crds.map((it) => [it.metadata.name, it])).values()) {
    const clash = await eventually(async () => {
      const message = await nameClash(apiServer, crd)
      if (message) return message
      if (discovery && !laggingVersion(discovery, crd)) return ''
      discovery = JSON.parse(await apiServer.request('GET', '/apis', undefined, aggregated)) as Discovery
      const version = laggingVersion(discovery, crd)
      if (version)
        throw new Error(`discovery has not caught up with version ${version} of ${crd.metadata.name}`)
      return ''
    })
    if (clash) throw new Error(`${crd.metadata.name} cannot be served: ${clash}`)
  }
}

function pathOf(crd: Crd): string {
  return `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${encodeURIComponent(crd.metadata.name)}`
}

async function nameClash(apiServer: ApiServer, crd: Crd): Promise<string | undefined> {
  const { status } = JSON.parse(await apiServer.request('GET', pathOf(crd))) as {
    status: { conditions: { type: string; status: string; message: string }[] | null }
  }
  return status.conditions?.find((it) => it.type === 'NamesAccepted' && it.status === 'False')?.message
}

/** A version that is served and not listed, or listed and not served. */
function laggingVersion({ items }: Discovery, { spec }: Crd): string | undefined {
  const listed = (items.find(({ metadata }) => metadata.name === spec.group)?.versions ?? [])
    .filter(({ resources }) => resources?.some(({ resource }) => resource === spec.names.plural))
    .map(({ version }) => version)
  return spec.versions.find(({ name, served }) => served !== listed.includes(name))?.name
}

const aggregated = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList'

interface Discovery {
  items: {
    metadata: { name: string }
    versions: { version: string; resources?: { resource: string }[] }[]
  }[]
}
