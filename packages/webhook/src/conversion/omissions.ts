import { jsonEqual } from 'keelson/decoder'
import type { ManagedFields } from 'keelson/informer'
import type { WireRequest } from '../admission/request.ts'
import { type Fields, isStruct, own, parseExact, toExact } from './exact.ts'
import { bodyOf } from './version.ts'
import type { Versions } from './versions.ts'

// A server-side apply removes what its manager no longer states. The API server does that by way of every
// version in `managedFields`, and on that trip the annotation brings a carried field back.

type FieldSet = ManagedFields['fieldsV1']
type Path = readonly (string | number)[]

/** CEL: the writer has applied in this version before, and somebody has written in another. */
export const MAY_OMIT = [
  'has(request.options.fieldManager)',
  'has(oldObject.metadata.managedFields)',
  'oldObject.metadata.managedFields.exists(e, e.apiVersion != object.apiVersion)',
  "oldObject.metadata.managedFields.exists(e, e.operation == 'Apply' && e.manager == request.options.fieldManager)",
].join(' && ')

/** A part that the applier had, with what it and the present managers have inside. */
interface Part {
  readonly path: Path
  readonly value: unknown
  readonly had: FieldSet
  readonly owners: readonly FieldSet[]
}

/** Where in `value` the `f:` field, or the `k:` or `v:` item, is. */
function placeOf(name: string, value: unknown): string | number | undefined {
  if (name.startsWith('f:')) return isStruct(value) ? name.slice(2) : undefined
  if (name === '.' || !Array.isArray(value)) return undefined
  const identity = parseExact(name.slice(2))
  return value.findIndex((item) =>
    name.startsWith('k:') && isStruct(item)
      ? Object.entries(identity as Fields).every(([key, it]) => jsonEqual(item[key], it))
      : jsonEqual(item, identity),
  )
}

function partsOf({ path, value: holder, had, owners }: Part): Part[] {
  return Object.entries(had).flatMap(([name, inner]) => {
    const place = placeOf(name, holder)
    const value = place === undefined ? undefined : own(holder as object, String(place))
    if (value === undefined) return []
    const others = owners.map((it) => it[name]).filter(isStruct)
    return { path: [...path, place!], value, had: inner as FieldSet, owners: others }
  })
}

/** In place. */
function remove<T extends object>(object: T, paths: readonly Path[]): T {
  const places = paths.map((path) => ({
    holder: path.slice(0, -1).reduce((it, step) => own(it, String(step)) as object, object as object),
    place: path.at(-1)!,
  }))
  const position = ({ place }: (typeof places)[number]): number => (typeof place === 'number' ? place : -1)
  for (const { holder, place } of places.sort((a, b) => position(b) - position(a))) {
    if (Array.isArray(holder)) holder.splice(place as number, 1)
    else Reflect.deleteProperty(holder, place)
  }
  return object
}

const entriesOf = (object: WireRequest['object']): readonly ManagedFields[] =>
  (own(object?.metadata, 'managedFields') as ManagedFields[] | undefined) ?? []

/** Removes from `draft` what this apply gave up, if no manager has it and no other version in use shows it. */
export function finishApply(versions: Versions, draft: { apiVersion: string }, wire: WireRequest): void {
  const entries = entriesOf(wire.object)
  const applied = entriesOf(wire.oldObject).find(
    ({ manager, operation, apiVersion, subresource = '' }) =>
      manager === wire.options?.fieldManager &&
      operation === 'Apply' &&
      apiVersion === draft.apiVersion &&
      subresource === (wire.subResource ?? ''),
  )
  const others = versions.all
    .map(({ kind }) => kind.apiVersion)
    .filter((it) => it !== draft.apiVersion && entries.some(({ apiVersion }) => apiVersion === it))
  if (!applied || others.length === 0) return
  const object = toExact(wire.object!)
  const shownWithout = (paths: readonly Path[]): Fields[] =>
    others.map((it) => bodyOf(versions.convert(remove(toExact(object), paths), it)))
  const gone: Path[] = []
  let shown: Fields[] | undefined
  const tryRemoving = (parts: readonly Part[]): boolean => {
    const paths = parts.map(({ path }) => path)
    try {
      if (!jsonEqual((shown ??= shownWithout([])), shownWithout([...gone, ...paths]))) return false
    } catch {
      return false
    }
    gone.push(...paths)
    return true
  }
  const visit = (whole: Part): void => {
    const parts = partsOf(whole)
    const loose = parts.filter(({ owners }) => owners.length === 0)
    const kept = loose.length === 0 || tryRemoving(loose) ? [] : loose.filter((it) => !tryRemoving([it]))
    for (const part of parts) if (part.owners.length > 0 || kept.includes(part)) visit(part)
  }
  const owners = entries.filter((it) => it.apiVersion === draft.apiVersion).map((it) => it.fieldsV1)
  visit({ path: [], value: bodyOf(object), had: applied.fieldsV1, owners })
  remove(draft, gone)
}
