import { unstructured } from 'keelson'

/** A CRD that takes any object. The first version is the stored one. */
export function looseCrd(
  group,
  kind,
  { plural = `${kind.toLowerCase()}s`, scope = 'Namespaced', versions = ['v1'], categories = [] } = {},
) {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } }
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { kind, plural, categories },
      versions: versions.map((name, at) => ({
        name,
        schema,
        served: true,
        storage: at === 0,
        subresources: { status: {} },
      })),
    },
  }
}

export const kindOf = ({ spec }, version = spec.versions[0].name) =>
  unstructured({ apiVersion: `${spec.group}/${version}`, kind: spec.names.kind })

export const serving = (crd, ...served) => ({
  ...crd,
  spec: {
    ...crd.spec,
    versions: crd.spec.versions.map((it) => ({ ...it, served: served.includes(it.name) })),
  },
})
