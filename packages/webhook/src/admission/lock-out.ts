import { dnsLabel, webhookNames } from '../names.ts'

/** By group: what must be written before the operator can run and answer. */
const VITAL: Readonly<Record<string, readonly string[]>> = {
  '': ['pods', 'secrets', 'configmaps', 'serviceaccounts', 'services', 'endpoints'],
  apps: ['deployments', 'replicasets', 'statefulsets'],
  'coordination.k8s.io': ['leases'],
  'discovery.k8s.io': ['endpointslices'],
}

export interface Whereabouts {
  readonly operator: string
  readonly namespace: string
  readonly leaseNamespace: string | undefined
}

const list = (values: readonly string[]): string => JSON.stringify([...new Set(values)])

/** CEL that holds for the operator's own objects of one resource. */
function isOwn(resource: string, { operator, namespace, leaseNamespace = namespace }: Whereabouts): string {
  // The control plane's own Leases count too: without them nothing would start the operator's Pod.
  if (resource === 'leases')
    return `request.namespace in ${list([namespace, leaseNamespace, 'kube-system', 'kube-node-lease'])}`
  const home = `request.namespace == ${JSON.stringify(namespace)}`
  if (resource === 'secrets' || resource === 'configmaps') {
    const name = resource === 'secrets' ? webhookNames(operator).secret : 'kube-root-ca.crt'
    return `${home} && has(request.name) && request.name == ${JSON.stringify(name)}`
  }
  const names = list([operator, dnsLabel(operator)])
  const label = "'app.kubernetes.io/name'"
  const marks = [
    `has(m.name) && (m.name + '-').startsWith(n + '-')`,
    `has(m.generateName) && m.generateName.startsWith(n + '-')`,
    `has(m.labels) && ${label} in m.labels && m.labels[${label}] == n`,
  ]
  return `${home} && [(object == null ? oldObject : object).metadata].exists(m, ${names}.exists(n, ${marks.join(' || ')}))`
}

/**
 * The match condition that keeps a webhook with these rules away from what the operator needs to start,
 * or `undefined` if they cover none of that. Only those objects are exempt, not their whole namespace.
 */
export function lockOutCondition(
  rules: readonly { readonly apiGroups: readonly string[]; readonly resources: readonly string[] }[],
  whereabouts: Whereabouts,
): string | undefined {
  const exemptions = rules.flatMap(({ apiGroups: [group = ''], resources }) =>
    (Object.hasOwn(VITAL, group) ? VITAL[group]! : [])
      .filter((resource) => resources.includes(resource) || resources.includes('*'))
      .map((resource) => `request.resource.resource == "${resource}" && ${isOwn(resource, whereabouts)}`),
  )
  return exemptions.length > 0 ? `!(has(request.namespace) && (${exemptions.join(' || ')}))` : undefined
}
