import { isKindSet } from 'keelson/decoder'
import { type BodyFilter, keyOf } from 'keelson/informer'
import { groupKind, OWNER_ANNOTATION } from 'keelson/ownership'
import type { RunHost } from './run.ts'

/** For the kinds that a sharded controller touches: every body but those of other replicas' children. */
export function childBodyFilter({
  assignment: { needsBody },
  controller: { subject },
  environment,
}: Pick<RunHost, 'assignment' | 'controller' | 'environment'>): BodyFilter | undefined {
  if (!needsBody || !subject) return undefined
  const { discovery } = environment.client
  return ({ ownerReferences, annotations, namespace }) => {
    const owner = ownerReferences?.find(({ controller }) => controller)
    if (!owner) {
      const [kind, ...name] = annotations?.[OWNER_ANNOTATION]?.split('/') ?? []
      return isKindSet(subject) || kind !== groupKind(subject) || needsBody(name.join('/'))
    }
    const resource = discovery.resolved(owner)
    if (!resource) return true
    const { category, group = resource.group } = isKindSet(subject)
      ? subject.matching
      : { ...subject, category: undefined }
    const isSubject =
      group === resource.group &&
      (isKindSet(subject) ? !category || resource.categories.includes(category) : subject.kind === owner.kind)
    return !isSubject || needsBody(keyOf(resource.namespaced ? namespace : '', owner.name))
  }
}
