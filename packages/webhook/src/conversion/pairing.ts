import { type CrdSchema, jsonEqual } from 'keelson/decoder'
import { canonical, isStruct, own } from './exact.ts'

type List = readonly unknown[]

/** What makes an item the same item after an edit. */
export type Identity = (item: unknown) => string

/** Past this many pairs, changed items without a key are matched by position alone. */
const MAX_COMPARISONS = 40_000

/** By the list's declared keys, else by a `name`, `id` or `key` that every item has, and no two share. */
export function identityIn(
  schema: CrdSchema | undefined,
  original: List,
  others: readonly List[],
): Identity | undefined {
  const inEvery = (field: string): boolean =>
    [original, ...others].every((list) => list.every((item) => isStruct(item) && Object.hasOwn(item, field)))
  const by =
    (fields: readonly string[]): Identity =>
    (item) =>
      canonical(fields.map((field) => own(item as object, field)))
  const declared = schema?.['x-kubernetes-list-map-keys']
  if (declared?.every(inEvery)) return by(declared)
  return ['name', 'id', 'key']
    .filter(inEvery)
    .map((field) => by([field]))
    .find((identity) => new Set(original.map(identity)).size === original.length)
}

/** How many values two items share, at any depth. */
function likeness(a: unknown, b: unknown): number {
  if (!isStruct(a) || !isStruct(b)) return a !== undefined && jsonEqual(a, b) ? 1 : 0
  return Object.keys(a).reduce((sum, field) => sum + likeness(a[field], own(b, field)), 0)
}

/**
 * For each of `items`, the position in `base` of the item that it is. Equal items pair first, then those
 * with one identity. Where there is none, objects pair by likeness, and last by their place.
 */
export function pair(items: List, base: List, identity: Identity | undefined): (number | undefined)[] {
  const origins: (number | undefined)[] = items.map(() => undefined)
  const free = new Set(base.keys())
  const claim = (at: number, from: number | undefined): void => {
    if (from !== undefined && origins[at] === undefined && free.delete(from)) origins[at] = from
  }
  const unpaired = (): number[] => [...items.keys()].filter((at) => origins[at] === undefined)
  for (const keyOf of identity ? [canonical, identity] : [canonical]) {
    const queues = Map.groupBy([...free].reverse(), (from) => keyOf(base[from]))
    for (const at of unpaired()) claim(at, queues.get(keyOf(items[at]))?.pop())
  }
  if (identity) return origins

  const changed = unpaired().filter((at) => typeof items[at] === 'object')
  if (changed.length * free.size <= MAX_COMPARISONS) {
    const pairs = changed
      .flatMap((at) => [...free].map((from) => ({ at, from, score: likeness(items[at], base[from]) })))
      .filter(({ score }) => score > 0)
      .sort((a, b) => b.score - a.score || Math.abs(a.at - a.from) - Math.abs(b.at - b.from))
    for (const { at, from } of pairs) claim(at, from)
  }
  for (const at of changed) {
    const from = at === 0 ? 0 : (origins[at - 1] ?? at - 1) + 1
    if (typeof base[from] === 'object') claim(at, from)
  }
  return origins
}
