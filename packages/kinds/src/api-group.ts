import { declareKind, type Kind, type KubeObject } from 'keelson/decoder'

type Declare = <T extends KubeObject>(kind: string, plural: string) => Kind<T>

/** Declares the kinds of one group version, by scope. */
export function apiGroup(apiVersion: string): { namespaced: Declare; cluster: Declare } {
  return {
    namespaced: (kind, plural) => declareKind({ apiVersion, kind, plural, scope: 'Namespaced' }),
    cluster: (kind, plural) => declareKind({ apiVersion, kind, plural, scope: 'Cluster' }),
  }
}
