import { exactField, fieldsEqual, isOpaque, jsonEqual } from './json.ts'
import { isRecord, setField } from './object.ts'

export type PatchOperation =
  | { readonly op: 'add' | 'replace' | 'test'; readonly path: string; readonly value: unknown }
  | { readonly op: 'remove'; readonly path: string }
  | { readonly op: 'move' | 'copy'; readonly path: string; readonly from: string }

type Fields = Record<string, unknown>

const own = (holder: object, field: string): unknown =>
  Object.hasOwn(holder, field) ? (holder as Fields)[field] : undefined

const pointer = (path: string, field: string): string =>
  `${path}/${field.replaceAll('~', '~0').replaceAll('/', '~1')}`

/** An object of plain fields, unlike a `Date` or raw JSON, which serialise as one value. */
const isStruct = (value: unknown): value is Fields =>
  isRecord(value) &&
  !(value instanceof Date) &&
  !isOpaque(value) &&
  !('rawJSON' in value && Object.getPrototypeOf(value) === null)

/** One place in an object: as stored, as the user saw it (with defaults), and as the user left it. */
interface Place<T> {
  readonly stored: T
  readonly seen: T
  readonly edited: T
}

function diffField(place: Place<object>, field: string, path: string, patch: PatchOperation[]): void {
  if (fieldsEqual(place.seen, place.edited, field)) return
  const [stored, seen, edited] = [own(place.stored, field), own(place.seen, field), own(place.edited, field)]
  const at = pointer(path, field)
  if (edited === undefined) {
    if (stored !== undefined) patch.push({ op: 'remove', path: at })
  } else if (isStruct(seen) && isStruct(edited) && (isStruct(stored) || stored === undefined)) {
    const inner: PatchOperation[] = []
    diffStruct({ stored: stored ?? {}, seen, edited }, at, inner)
    if (stored === undefined && inner.length > 0) patch.push({ op: 'add', path: at, value: {} })
    for (const operation of inner) patch.push(operation)
  } else if (
    Array.isArray(stored) &&
    Array.isArray(seen) &&
    Array.isArray(edited) &&
    stored.length === seen.length
  ) {
    diffList({ stored, seen, edited }, at, patch)
  } else {
    patch.push({
      op: stored === undefined ? 'add' : 'replace',
      path: at,
      value: exactField(place.edited, field),
    })
  }
}

function diffStruct(place: Place<Fields>, path: string, patch: PatchOperation[]): void {
  for (const field of new Set([...Object.keys(place.seen), ...Object.keys(place.edited)])) {
    diffField(place, field, path, patch)
  }
}

/** Pairs each edited item with the position of the item it was: an equal one, else the one in its place. */
function pairItems(seen: unknown[], edited: unknown[]): (number | undefined)[] {
  const free = new Set(seen.keys())
  const claim = (from: number | undefined): number | undefined =>
    from !== undefined && free.delete(from) ? from : undefined
  const same = (from: number, to: number): boolean => fieldsEqual(seen, edited, String(from), String(to))
  const origins = edited.map((_, to) => (free.has(to) && same(to, to) ? claim(to) : undefined))
  for (const to of origins.keys()) origins[to] ??= claim(free.values().find((from) => same(from, to)))
  for (const to of origins.keys()) origins[to] ??= claim(to === 0 ? 0 : (origins[to - 1] ?? -2) + 1)
  return origins
}

/** Items that stay are moved, never rewritten, so they keep what is stored and gain no defaults. */
function diffList({ stored, seen, edited }: Place<unknown[]>, path: string, patch: PatchOperation[]): void {
  const origins = pairItems(seen, edited)
  const kept = new Set(origins)
  for (let from = seen.length - 1; from >= 0; from--) {
    if (!kept.has(from)) patch.push({ op: 'remove', path: `${path}/${from}` })
  }
  /** The items that are not in their final place yet, in their order behind those that are. */
  const unplaced = [...seen.keys()].filter((from) => kept.has(from))
  for (const [to, from] of origins.entries()) {
    const value = exactField(edited, String(to)) ?? null
    if (from === undefined) {
      patch.push({ op: 'add', path: `${path}/${to}`, value })
      continue
    }
    const behind = unplaced.indexOf(from)
    unplaced.splice(behind, 1)
    if (behind > 0) patch.push({ op: 'move', from: `${path}/${to + behind}`, path: `${path}/${to}` })
    if (fieldsEqual(seen, edited, String(from), String(to))) continue
    if (typeof seen[from] !== 'object') patch.push({ op: 'replace', path: `${path}/${to}`, value })
    else {
      const item = { stored: { [to]: stored[from] }, seen: { [to]: seen[from] }, edited: { [to]: value } }
      diffField(item, String(to), path, patch)
    }
  }
}

/**
 * The JSON Patch that makes, on the `stored` object, exactly the edits that turned the view `seen` into
 * `edited`. Serialise it with `stringifyJson(patch, stored)`.
 */
export function editsAsPatch(stored: object, seen: object, edited: object): PatchOperation[] {
  const patch: PatchOperation[] = []
  diffStruct({ stored, seen, edited } as Place<Fields>, '', patch)
  return patch
}

/** The JSON merge patch from one object to another. Empty if they are equal; `null` counts as absent. */
export function mergePatchBetween(before: object, after: object): Record<string, unknown> {
  const patch: Fields = {}
  for (const field of new Set([...Object.keys(before), ...Object.keys(after)])) {
    const [old, next] = [own(before, field) ?? undefined, own(after, field) ?? undefined]
    if (next === undefined) {
      if (old !== undefined) setField(patch, field, null)
    } else if (isStruct(old) && isStruct(next)) {
      const inner = mergePatchBetween(old, next)
      if (!jsonEqual(inner, {})) setField(patch, field, inner)
    } else if (!fieldsEqual(before, after, field)) setField(patch, field, exactField(after, field))
  }
  return patch
}
