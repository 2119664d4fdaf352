import { fieldsEqual, isRecord, jsonEqual } from 'keelson/decoder'
import type { Entry } from 'keelson/informer'
import { digest } from './names.ts'

/** A node of `managedFields`: `f:name` for a field, `k:{…}` and `v:…` for list items, `.` for the node itself. */
export type FieldSet = Readonly<Record<string, unknown>>
type Fields = Record<string, unknown>

/** What `manager` last applied to the object itself, under `apiVersion` if that is given. */
export function appliedBy(manager: string, entry: Entry, apiVersion?: string): FieldSet | undefined {
  const applied = entry
    .managedFields()
    .find((it) => it.manager === manager && it.operation === 'Apply' && !it.subresource)
  return applied && (!apiVersion || applied.apiVersion === apiVersion) ? applied.fieldsV1 : undefined
}

const childrenOf = (fields: FieldSet): string[] => Object.keys(fields).filter((name) => name !== '.')

/** Built-in kinds do not serialise these, so a field that we own and cannot see holds one. */
function isZero(value: unknown): boolean {
  return !value || (typeof value === 'object' && Object.keys(value).length === 0)
}

/** Whether the item is the one that a `k:` or `v:` name stands for. The server may have defaulted a key. */
function isItem(name: string, identity: unknown, item: unknown): boolean {
  if (name.startsWith('v:')) return jsonEqual(identity, item)
  if (!isRecord(item) || !isRecord(identity)) return false
  return Object.keys(identity).every((key) => item[key] === undefined || item[key] === identity[key])
}

/** Our items of a keyed list, in the order they are stored. One that is not found comes first, at -1. */
function ownedItems(fields: FieldSet, stored: unknown[]): { name: string; identity: unknown; at: number }[] {
  let byFirstKey: Map<unknown, number[]> | undefined
  return childrenOf(fields)
    .map((name) => {
      const identity: unknown = JSON.parse(name.slice(2))
      const [key] = isRecord(identity) ? Object.keys(identity) : []
      const firstKey = (item: unknown): unknown => (key === undefined ? item : (item as Fields | null)?.[key])
      byFirstKey ??= Map.groupBy(stored.keys(), (at) => firstKey(stored[at]))
      const candidates = byFirstKey.get(firstKey(identity)) ?? [...stored.keys()]
      const at = candidates.find((it) => isItem(name, identity, stored[it])) ?? -1
      return { name, identity, at }
    })
    .sort((a, b) => a.at - b.at)
}

function listHolds(fields: FieldSet, wanted: unknown[], stored: unknown[]): boolean {
  const items = ownedItems(fields, stored)
  return (
    items.length === wanted.length &&
    items.every(({ name, identity, at }, position) => {
      const item = wanted[position]
      if (at === -1 || !isItem(name, identity, item)) return false
      return valueHolds(fields[name] as FieldSet, { item }, { item: stored[at] }, 'item')
    })
  )
}

function structHolds(fields: FieldSet, wanted: Fields, stored: Fields): boolean {
  const names = Object.keys(wanted)
  return (
    names.length === childrenOf(fields).length &&
    names.every((name) => {
      const inner = fields[`f:${name}`] as FieldSet | undefined
      return inner !== undefined && valueHolds(inner, wanted, stored, name)
    })
  )
}

function valueHolds(fields: FieldSet, wantedIn: Fields, storedIn: Fields, name: string): boolean {
  const [wanted, stored] = [wantedIn[name], storedIn[name]]
  const [child] = childrenOf(fields)
  // Scalars and atomic values are owned whole, so they must be equal whole.
  if (child === undefined)
    return stored === undefined ? isZero(wanted) : fieldsEqual(wantedIn, storedIn, name)
  if (child.startsWith('f:'))
    return isRecord(wanted) && structHolds(fields, wanted, isRecord(stored) ? stored : {})
  return Array.isArray(wanted) && Array.isArray(stored) && listHolds(fields, wanted, stored)
}

/** Whether applying `body` would change nothing: we own exactly its fields, and they have its values. */
export function alreadyApplied(fields: FieldSet, body: object, stored: object): boolean {
  const { apiVersion: _apiVersion, kind: _kind, metadata, ...wanted } = body as Fields
  const { name: _name, namespace: _namespace, ...managed } = metadata as Fields
  if (Object.keys(managed).length > 0) wanted['metadata'] = managed
  return structHolds(fields, wanted, stored as Fields)
}

function project(fields: FieldSet, stored: unknown): unknown {
  const children = childrenOf(fields)
  if (children.length === 0) return stored
  if (Array.isArray(stored) && !children[0]!.startsWith('f:')) {
    return ownedItems(fields, stored).map(({ name, at }) => [
      name,
      project(fields[name] as FieldSet, stored[at]),
    ])
  }
  return children.map((name) => [
    name,
    project(fields[name] as FieldSet, (stored as Fields | undefined)?.[name.slice(2)]),
  ])
}

/** Changes when the fields that we own do, or their values; not when anything else does. */
export function fingerprint(fields: FieldSet, stored: object): string {
  return digest(JSON.stringify(project(fields, stored)))
}
