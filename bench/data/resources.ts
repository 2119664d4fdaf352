/** Where a kind lives, in the API and in etcd. */
export interface Resource {
  apiVersion: string
  kind: string
  plural: string
  /** Its keys in etcd are this, then `namespace/name`. */
  prefix: string
}

const group = 'bench.example.com'

export function customResource(kind: string): Resource {
  const plural = `${kind.toLowerCase()}s`
  return { apiVersion: `${group}/v1`, kind, plural, prefix: `/registry/${group}/${plural}/` }
}

function builtIn(apiVersion: string, kind: string, folder?: string): Resource {
  const plural = `${kind.toLowerCase()}s`
  return { apiVersion, kind, plural, prefix: `/registry/${folder ?? plural}/` }
}

export const resources = {
  pods: builtIn('v1', 'Pod'),
  configMaps: builtIn('v1', 'ConfigMap'),
  services: builtIn('v1', 'Service', 'services/specs'),
  deployments: builtIn('apps/v1', 'Deployment'),
  widgets: customResource('Widget'),
  sites: customResource('Site'),
}

export function pathOf({ apiVersion, plural }: Resource, namespace?: string): string {
  const root = apiVersion === 'v1' ? '/api' : '/apis'
  return `${root}/${apiVersion}${namespace ? `/namespaces/${namespace}` : ''}/${plural}`
}

/** A CRD that accepts any fields. Each operator brings its own types. */
export function openCrd({ kind, plural }: Resource): object {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } }
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [{ name: 'v1', served: true, storage: true, subresources: { status: {} }, schema }],
    },
  }
}
