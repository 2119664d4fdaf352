import { type CrdSchema, jsonEqual } from 'keelson/decoder'
import { canonical, type Fields, isStruct, mapFields, own } from './exact.ts'
import { identityIn, pair } from './pairing.ts'
import { branchOf, fieldSchema } from './shape.ts'

/** Where an object differs from what the converters make of it on a trip through another version. */
export interface Loss<T = Fields> {
  /** Those parts as they were. */
  readonly original: T
  /** The same parts as they came back. What differs from this later is an edit. */
  readonly converted: T
}

/** Leaves out the fields that came back as they were. A list or a union that differs is kept whole. */
export function lossBetween(original: Fields, converted: Fields, root: CrdSchema): Loss {
  const differing = (mine: Fields, theirs: Fields, schema: CrdSchema | undefined): Fields =>
    mapFields([mine], (field) => {
      const [value, other] = [mine[field], own(theirs, field)]
      if (jsonEqual(value, other)) return undefined
      const inner = fieldSchema(schema, field)
      const divisible =
        isStruct(value) && isStruct(other) && branchOf(value, inner) < 0 && branchOf(other, inner) < 0
      return divisible ? differing(value, other, inner) : value
    })
  return { original: differing(original, converted, root), converted: differing(converted, original, root) }
}

/** A three-way merge: puts back what was lost, except where it has been edited since. */
export class Restorer {
  readonly #generous: boolean

  /**
   * `generous` also keeps carried fields inside an object that was removed, and those of a hidden item
   * whose namesake was added. That can undo the edit, so the caller must check the result.
   */
  constructor(generous: boolean) {
    this.#generous = generous
  }

  restore({ original, converted }: Loss<unknown>, current: unknown, schema: CrdSchema | undefined): unknown {
    if (jsonEqual(original, converted)) return current
    if (jsonEqual(current, converted)) return original
    if (Array.isArray(original)) {
      const [base, now] = [converted ?? [], current ?? []]
      if (!Array.isArray(base) || !Array.isArray(now)) return current
      const items = this.#restoreList({ original, converted: base }, now, schema)
      return items.length > 0 ? items : current && items
    }
    const [was, base] = [original, converted ?? {}]
    const now = current === undefined && this.#generous ? {} : current
    if (!isStruct(was) || !isStruct(base) || !isStruct(now)) return current
    if (this.#changesBranch({ original: was, converted: base }, now, schema)) return current
    const fields = mapFields([was, now], (field) =>
      this.restore(
        { original: own(was, field), converted: own(base, field) },
        own(now, field),
        fieldSchema(schema, field),
      ),
    )
    return Object.keys(fields).length > 0 ? fields : current && fields
  }

  /** The carried fields of one branch of a union do not belong in another. */
  #changesBranch({ original, converted }: Loss, current: Fields, schema: CrdSchema | undefined): boolean {
    const branch = branchOf(current, schema)
    return branch >= 0 && [original, converted].every((it) => branchOf(it, schema) !== branch)
  }

  #restoreList(
    { original, converted }: Loss<unknown[]>,
    current: unknown[],
    schema: CrdSchema | undefined,
  ): unknown[] {
    const identity = identityIn(schema, original, [converted, current])
    const keyOf = identity ?? canonical
    const [wasBase, nowBase] = [pair(original, converted, identity), pair(current, converted, identity)]
    const originalOf = new Map(wasBase.map((from, at) => [from, at]))
    /** The items that the other version never showed. */
    const hidden = new Set([...original.keys()].filter((at) => wasBase[at] === undefined))
    const hiddenByKey = new Map([...hidden].map((at) => [keyOf(original[at]), at]))

    /** The edited list, restored: the items that were there before, each with the new ones just before it. */
    const runs: { slot: number; from: number; items: unknown[] }[] = []
    let added: unknown[] = []
    for (const [at, item] of current.entries()) {
      const from = nowBase[at]
      const slot = from === undefined ? undefined : originalOf.get(from)
      if (from !== undefined && slot !== undefined) {
        const restored = this.restore(
          { original: original[slot], converted: converted[from] },
          item,
          schema?.items,
        )
        runs.push({ slot, from, items: [...added, restored] })
        added = []
      } else if (from === undefined || !jsonEqual(item, converted[from])) {
        const twin = hiddenByKey.get(keyOf(item))
        const inherits = twin !== undefined && hidden.delete(twin) && this.#generous
        added.push(
          inherits
            ? this.restore({ original: original[twin], converted: undefined }, item, schema?.items)
            : item,
        )
      }
    }
    // Hidden items keep their places. The others keep theirs too, unless the edit changed their order.
    const reordered = runs.some(({ from }, at) => at > 0 && from < runs[at - 1]!.from)
    const slots = runs.map(({ slot }) => slot)
    if (reordered) slots.sort((a, b) => a - b)
    const placed = new Map(slots.map((slot, at) => [slot, runs[at]!.items]))
    return [...original.flatMap((item, at) => (hidden.has(at) ? [item] : (placed.get(at) ?? []))), ...added]
  }
}
