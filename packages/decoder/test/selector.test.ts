import assert from 'node:assert/strict'
import { test } from 'node:test'
import * as fc from 'fast-check'
import { Selector, UsageError } from 'keelson/decoder'
import { LABEL_SETS, labelSelector } from './selectors.ts'

const selected = (selector) => LABEL_SETS.filter((labels) => selector.matchesLabels(labels))

test('a label selector selects what its terms say, also when read back from its text', async () => {
  const property = fc.property(labelSelector, (given) => {
    const holds = (labels) =>
      Object.entries(given.matchLabels).every(([key, value]) => labels[key] === value) &&
      given.matchExpressions.every(
        ({ key, operator, values }) =>
          (values ? values.includes(labels[key]) : key in labels) === ['In', 'Exists'].includes(operator),
      )
    const selector = Selector.ofLabels(given)
    assert.deepEqual(selected(selector), LABEL_SETS.filter(holds))
    assert.deepEqual(selected(Selector.ofLabels(selector.text)), LABEL_SETS.filter(holds))
  })
  await fc.assert(property, { seed: 1, numRuns: 300 })
})

test('a selector implies itself, and none that selects less', async () => {
  const property = fc.property(labelSelector, labelSelector, (first, second) => {
    const [narrow, wide] = [Selector.ofLabels(first), Selector.ofLabels(second)]
    assert.ok(narrow.implies(narrow))
    if (narrow.implies(wide)) assert.ok(selected(narrow).every((labels) => wide.matchesLabels(labels)))
  })
  await fc.assert(property, { seed: 2, numRuns: 1500 })
})

test('no value adds a term to a field selector', async () => {
  const property = fc.property(
    fc.string({ unit: fc.constantFrom('a', ',', '=', '!', '\\', ' ', '\n') }),
    (value) => {
      const { requirements } = Selector.ofFields(Selector.ofFields({ 'spec.a': value, b: 'c' }).text)
      assert.deepEqual(
        requirements.map(({ key, values }) => [key, ...values]),
        [
          ['spec.a', value],
          ['b', 'c'],
        ],
      )
    },
  )
  await fc.assert(property, { seed: 3, numRuns: 300 })
})

test('an absent field is false in a built-in kind, and empty in a custom resource', () => {
  const selector = Selector.ofFields('spec.hostNetwork=false')
  assert.ok(selector.matchesFields({ apiVersion: 'v1' }))
  assert.ok(!selector.matchesFields({ apiVersion: 'example.com/v1' }))
})

test('a bad selector is refused, and never selects everything', () => {
  const neither = [
    null,
    5,
    true,
    ['a=b'],
    new Map([['a', 'b']]),
    { a: undefined },
    { a: 1 },
    { 'a b': 'c' },
    'a b',
    '=b',
  ]
  const labels = [
    { a: 'b,c=d' },
    'a=b,',
    '!a=b',
    'a in b',
    { matchLabel: { a: 'b' } },
    { matchLabels: 'abc' },
    { matchExpressions: { key: 'a', operator: 'Exists' } },
    { matchExpressions: [null] },
    { matchExpressions: [{ key: 'a', operator: 'in', values: ['b'] }] },
    { matchExpressions: [{ key: 'a', operator: 'In', values: [] }] },
    { matchExpressions: [{ key: 'a', operator: 'In', values: 'bc' }] },
    { matchExpressions: [{ key: 'a', operator: 'Exists', values: ['b'] }] },
  ]
  for (const bad of [...neither, ...labels])
    assert.throws(() => Selector.ofLabels(bad), UsageError, JSON.stringify(bad))
  for (const bad of [...neither, 'a', 'a=b=c'])
    assert.throws(() => Selector.ofFields(bad), UsageError, JSON.stringify(bad))
})
