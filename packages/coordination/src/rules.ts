import type { PolicyRule } from 'keelson/client'

export interface LeaseRule extends PolicyRule {
  readonly resourceNames?: readonly string[]
}

const onLeases = (...verbs: string[]): LeaseRule => ({
  apiGroups: ['coordination.k8s.io'],
  resources: ['leases'],
  verbs,
})

/** RBAC cannot narrow a `create` to one name. */
export function electionRules(leaseName: string): LeaseRule[] {
  return [onLeases('create'), { ...onLeases('get', 'list', 'watch', 'update'), resourceNames: [leaseName] }]
}

/** Members' Leases have random names. These rules cover an election too. */
export function shardingRules(): LeaseRule[] {
  return [onLeases('get', 'list', 'watch', 'create', 'update', 'delete')]
}
