import { createHash } from 'node:crypto'

/** Seeded choices. Each `stream` of a seed is independent, so timing in one does not shift another. */
export function dice(seed, stream) {
  let rolls = 0
  const below = (limit) =>
    createHash('sha256').update(`${seed} ${stream} ${rolls++}`).digest().readUInt32BE() % limit
  return {
    below,
    pick: (items) => items[below(items.length)],
    some: (items) => items.filter(() => below(2) === 0),
  }
}
