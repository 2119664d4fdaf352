import * as fc from 'fast-check'

const KEYS = ['a', 'example.com/b', 'in']
const key = fc.constantFrom(...KEYS)
const value = fc.constantFrom('', 'x', 'y', 'notin')

/** Every combination of the labels that `labelSelector` asks about. */
export const LABEL_SETS = KEYS.reduce(
  (sets, key) =>
    sets.flatMap((set) => [set, ...['', 'x', 'notin'].map((value) => ({ ...set, [key]: value }))]),
  [{}],
)

export const labelSelector = fc.record({
  matchLabels: fc.dictionary(key, value, { maxKeys: 1 }),
  matchExpressions: fc.array(
    fc.oneof(
      fc.record({
        key,
        operator: fc.constantFrom('In', 'NotIn'),
        values: fc.array(value, { minLength: 1, maxLength: 4 }),
      }),
      fc.record({ key, operator: fc.constantFrom('Exists', 'DoesNotExist') }),
    ),
    { maxLength: 2 },
  ),
})
