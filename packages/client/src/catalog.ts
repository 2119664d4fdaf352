import { jsonEqual, type KindFilter, type KindName } from 'keelson/decoder'
import type { Resource } from './api-call.ts'
import { GroupUnavailableError, UnknownKindError } from './errors.ts'

interface ResponseKind {
  readonly group?: string
  readonly version?: string
  readonly kind?: string
}

interface DiscoveredResource {
  readonly resource: string
  readonly responseKind?: ResponseKind
  readonly scope?: string
  readonly verbs?: readonly string[]
  readonly categories?: readonly string[]
  readonly subresources?: readonly { readonly subresource: string; readonly responseKind?: ResponseKind }[]
}

/** An item of an `APIGroupDiscoveryList`. Its versions come best first. */
export interface DiscoveredGroup {
  readonly metadata?: { readonly name?: string }
  readonly versions?: readonly {
    readonly version: string
    readonly freshness?: string
    readonly resources?: readonly DiscoveredResource[]
  }[]
}

interface GroupVersion {
  readonly group: string
  readonly stale: boolean
  /** By kind. */
  readonly resources: ReadonlyMap<string, Resource>
}

const apiVersionOf = (group: string, version: string): string => (group ? `${group}/${version}` : version)
const groupOf = (apiVersion: string): string => apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')))

function toResource(group: string, version: string, kind: string, found: DiscoveredResource): Resource {
  const apiVersion = apiVersionOf(group, version)
  const foreign = (found.subresources ?? []).flatMap(({ subresource, responseKind: its }) => {
    if (!its?.kind || its.kind === kind) return []
    const name = {
      apiVersion: its.version ? apiVersionOf(its.group ?? '', its.version) : apiVersion,
      kind: its.kind,
    }
    return [[subresource, name] as const]
  })
  return Object.freeze({
    apiVersion,
    group,
    version,
    kind,
    plural: found.resource,
    namespaced: found.scope === 'Namespaced',
    verbs: Object.freeze(found.verbs ?? []),
    categories: Object.freeze(found.categories ?? []),
    subresources: Object.freeze((found.subresources ?? []).map(({ subresource }) => subresource)),
    subresourceKinds: Object.freeze(Object.fromEntries(foreign)),
  })
}

/** What one discovery document says. A resource that has not changed is the same object as before. */
export class Catalog {
  readonly #versions = new Map<string, GroupVersion>()

  constructor(groups: readonly DiscoveredGroup[] = [], previous?: Catalog) {
    for (const { metadata, versions } of groups) {
      const group = metadata?.name ?? ''
      for (const { version, freshness, resources: listed } of versions ?? []) {
        const apiVersion = apiVersionOf(group, version)
        const known = previous && previous.#versions.get(apiVersion)?.resources
        const stale = freshness === 'Stale'
        // An API that is down has not lost its kinds.
        const resources = new Map(stale ? known : undefined)
        for (const found of listed ?? []) {
          const kind = found.responseKind?.kind
          // Of two resources with one kind, the one that stores objects is the kind's.
          if (!kind || resources.get(kind)?.verbs.includes('list')) continue
          const resource = toResource(group, version, kind, found)
          resources.set(kind, jsonEqual(known?.get(kind), resource) ? known!.get(kind)! : resource)
        }
        this.#versions.set(apiVersion, { group, stale, resources })
      }
    }
  }

  find({ apiVersion, kind }: KindName): Resource | undefined {
    return this.#versions.get(apiVersion)?.resources.get(kind)
  }

  /** Every version that serves a kind, best first. */
  serving(group: string, kind: string): Resource[] {
    return [...this.#versions.values()].flatMap((it) => (it.group === group && it.resources.get(kind)) || [])
  }

  isStale(apiVersion: string): boolean {
    return this.#versions.get(apiVersion)?.stale ?? false
  }

  /** A version of the group that is down, if there is one. */
  staleVersion(group: string): string | undefined {
    return this.#versions.entries().find(([, it]) => it.group === group && it.stale)?.[0]
  }

  matching({ category, group }: KindFilter): Resource[] {
    const best = new Map<string, Resource>()
    for (const version of this.#versions.values()) {
      if (group !== undefined && version.group !== group) continue
      for (const resource of version.resources.values()) {
        const { plural, verbs, categories } = resource
        const id = `${plural}.${version.group}`
        const wanted =
          verbs.includes('list') && verbs.includes('watch') && (!category || categories.includes(category))
        if (wanted && !best.has(id)) best.set(id, resource)
      }
    }
    return [...best.values()]
  }

  /** Why a kind cannot be used. `plural` is for naming its CRD. */
  explainMissing(name: KindName, plural?: string): GroupUnavailableError | UnknownKindError {
    if (this.isStale(name.apiVersion)) return new GroupUnavailableError(name.apiVersion)
    const group = groupOf(name.apiVersion)
    const served = this.serving(group, name.kind).map(({ version }) => version)
    let advice = plural ? `install the CRD ${plural}.${group}` : `install the CRD for ${name.kind}.${group}`
    if (this.find(name)) advice = 'its CRD has just been installed, changed or removed; try again'
    else if (served.length > 0)
      advice = `it serves ${served.join(', ')}; use one of those, or install this version`
    else if (!group.includes('.')) advice = "check the spelling, and the cluster's version"
    return new UnknownKindError(name, served, advice)
  }
}
