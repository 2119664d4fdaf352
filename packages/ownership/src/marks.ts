import { fieldAt, type ObjectMeta, type OwnerReference, UsageError } from 'keelson/decoder'
import type { Entry, Indexer } from 'keelson/informer'
import { DOMAIN, OWNER_ANNOTATION, OWNER_LABEL, RETAIN_ANNOTATION } from './names.ts'
import type { Parent } from './parent.ts'

/** How a child is tied to its parent: by owner reference, by Keelson's mark, or marked and left to outlive it. */
export type Tie = 'reference' | 'mark' | 'retained'

export interface BodyMeta {
  name?: string
  namespace?: string
  generateName?: string
  uid?: string
  resourceVersion?: string
  labels?: Record<string, string | null>
  annotations?: Record<string, string | null>
  ownerReferences?: OwnerReference[]
  finalizers?: string[]
}

const controllerOf = (metadata: ObjectMeta): OwnerReference | undefined =>
  metadata.ownerReferences?.find(({ controller }) => controller)

/** Files an object under the UID of whoever it says its parent is. `tieTo` tells whether that is true. */
export const byParent: Indexer = (entry) => {
  const metadata = entry.metadata()
  return [controllerOf(metadata)?.uid, metadata.labels?.[OWNER_LABEL]].filter((uid) => uid !== undefined)
}

/** Other controllers copy labels, so a mark counts only with the managers that wrote it. */
function managersOfMark(entry: Entry): string[] {
  const path = ['f:metadata', 'f:labels', `f:${OWNER_LABEL}`]
  return entry
    .managedFields()
    .filter(({ fieldsV1 }) => fieldAt(fieldsV1, path))
    .map(({ manager }) => manager)
}

/** How the object is tied to this parent, if it is this parent's child. */
export function tieTo(
  parent: Parent,
  fieldManager: string,
  entry: Entry,
  metadata: ObjectMeta,
): Tie | undefined {
  const controller = controllerOf(metadata)
  if (controller) return controller.uid === parent.uid ? 'reference' : undefined
  if (metadata.labels?.[OWNER_LABEL] !== parent.uid || !managersOfMark(entry).includes(fieldManager))
    return undefined
  return metadata.annotations?.[RETAIN_ANNOTATION] ? 'retained' : 'mark'
}

/** Who controls the object, in words; nothing if it is free to adopt. A retained child is free. */
export function describeController(entry: Entry, metadata: ObjectMeta): string | undefined {
  const controller = controllerOf(metadata)
  if (controller) return `${controller.kind} ${controller.name} (UID ${controller.uid})`
  if (managersOfMark(entry).length === 0 || metadata.annotations?.[RETAIN_ANNOTATION]) return undefined
  return metadata.annotations?.[OWNER_ANNOTATION] ?? 'another parent'
}

/** Removes what a body has copied from another object and must not carry: its identity and its marks. */
export function dropCopiedMetadata(metadata: BodyMeta & Record<string, unknown>): void {
  for (const field of [
    'uid',
    'resourceVersion',
    'generation',
    'creationTimestamp',
    'deletionTimestamp',
    'deletionGracePeriodSeconds',
  ]) {
    if (field in metadata) delete metadata[field]
  }
  for (const map of [metadata.labels, metadata.annotations]) {
    for (const name in map) if (name.startsWith(DOMAIN)) delete map[name]
  }
  if (metadata.finalizers)
    metadata.finalizers = metadata.finalizers.filter((name) => !name.startsWith(DOMAIN))
}

export function addTie(metadata: BodyMeta, parent: Parent, tie: Tie): void {
  const others = metadata.ownerReferences?.filter(({ uid }) => uid !== parent.uid) ?? []
  const rival = others.find(({ controller }) => controller)
  if (rival) {
    throw new UsageError(
      `The body of a child names ${rival.kind} ${rival.name} as its controller: leave out ownerReferences that were copied from another object`,
    )
  }
  if (tie === 'reference' && parent.reference) {
    metadata.ownerReferences = [...others, parent.reference]
    return
  }
  // The garbage collector would act on a reference to the parent.
  if (others.length > 0) metadata.ownerReferences = others
  else delete metadata.ownerReferences
  metadata.labels = { ...metadata.labels, [OWNER_LABEL]: parent.uid }
  metadata.annotations = { ...metadata.annotations, [OWNER_ANNOTATION]: parent.identity }
  if (tie === 'retained') metadata.annotations[RETAIN_ANNOTATION] = 'true'
}

/** The metadata of a merge patch that removes a mark from this version of an object. */
export function withoutMark({ resourceVersion }: Entry): BodyMeta {
  return {
    resourceVersion,
    labels: { [OWNER_LABEL]: null },
    annotations: { [OWNER_ANNOTATION]: null, [RETAIN_ANNOTATION]: null },
  }
}
