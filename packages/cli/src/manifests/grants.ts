import { ClusterRole, ClusterRoleBinding, Role, RoleBinding } from 'keelson/kinds'
import { type Home, type Manifest, manifest } from './manifest.ts'

export interface Rule {
  readonly apiGroups: readonly string[]
  readonly resources: readonly string[]
  readonly verbs: readonly string[]
  readonly resourceNames?: readonly string[] | undefined
}

/** Namespaces, or `undefined` for the whole cluster. */
export type Where = readonly string[] | undefined

const CLUSTER = ''
const VERBS = ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete']

function inOrder(verbs: ReadonlySet<string>): string[] {
  return [
    ...VERBS.filter((verb) => verbs.has(verb)),
    ...[...verbs].filter((verb) => !VERBS.includes(verb)).sort(),
  ]
}

/** Collects rights, and gives the same roles in whatever order they were added. */
export class Grants {
  /** By namespace, then by the JSON of group, resource and names. */
  readonly #verbs = new Map<string, Map<string, Set<string>>>()

  add({ apiGroups, resources, verbs, resourceNames = [] }: Rule, where: Where): void {
    const targets = apiGroups.flatMap((group) =>
      resources.map((resource) => JSON.stringify([group, resource, resourceNames.toSorted()])),
    )
    for (const namespace of where ?? [CLUSTER]) {
      const granted = this.#verbs.get(namespace) ?? new Map<string, Set<string>>()
      this.#verbs.set(namespace, granted)
      for (const target of targets) granted.set(target, new Set([...(granted.get(target) ?? []), ...verbs]))
    }
  }

  /** Named after the namespace too, so that a second installation does not take over the first's bindings. */
  roles(home: Home): Manifest[] {
    const name = `${home.namespace}:${home.name}`
    const subjects = [{ kind: 'ServiceAccount', name: home.name, namespace: home.namespace }]
    return [...this.#verbs.keys()].sort().flatMap((namespace) => {
      const rules = this.#rulesIn(namespace)
      if (rules.length === 0) return []
      const [role, binding] = namespace === CLUSTER ? [ClusterRole, ClusterRoleBinding] : [Role, RoleBinding]
      const metadata = { ...home, name, namespace: namespace || undefined }
      const roleRef = { apiGroup: role.group, kind: role.kind, name }
      return [manifest(role, metadata, { rules }), manifest(binding, metadata, { roleRef, subjects })]
    })
  }

  #rulesIn(namespace: string): Rule[] {
    const granted = this.#verbs.get(namespace)!
    const everywhere = namespace === CLUSTER ? undefined : this.#verbs.get(CLUSTER)
    const single = [...granted.keys()].sort().map((target) => {
      const [group, resource, names] = JSON.parse(target) as [string, string, string[]]
      const verbs = inOrder(granted.get(target)!.difference(everywhere?.get(target) ?? new Set()))
      return { group, resource, names, verbs }
    })
    const alike = Map.groupBy(
      single.filter(({ verbs }) => verbs.length > 0),
      ({ group, names, verbs }) => JSON.stringify([group, names, verbs]),
    )
    return [...alike.values()].map((all) => {
      const { group, names, verbs } = all[0]!
      const resources = all.map(({ resource }) => resource)
      return { apiGroups: [group], resources, resourceNames: names.length > 0 ? names : undefined, verbs }
    })
  }
}
