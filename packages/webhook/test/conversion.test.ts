import assert from 'node:assert/strict'
import { test } from 'node:test'
import * as fc from 'fast-check'
import { crdOf, defineKind, type Kind, unstructured } from 'keelson/decoder'
import { CARRY_ANNOTATION, type Conversion, conversion } from 'keelson/webhook'
import { z } from 'zod'

const version = <S extends z.ZodType>(name: string, spec: S) =>
  defineKind({ apiVersion: `example.com/${name}`, kind: 'Thing', spec })
const objectOf = ({ apiVersion, kind }: Kind, spec: unknown) => ({
  apiVersion,
  kind,
  metadata: { name: 'a', uid: 'u' },
  spec,
})

/** Writes `spec` in the hub's version, edits it in the first other one, and reads it in the hub's again. */
function editThrough({ hub, spokes, convert }: Conversion, spec: unknown, edit: (old: any) => unknown): any {
  const old = structuredClone(convert(objectOf(hub, spec), unstructured(spokes[0]!.kind)))
  edit(old['spec'])
  return convert(old, unstructured(hub))['spec']
}

/** Converters that pass on whatever they get, so that each version keeps what its schema has. */
function byName(hub: z.ZodType, ...others: z.ZodType[]): Conversion {
  const same = ({ spec }: any) => ({ spec })
  return conversion(
    version('v9', hub),
    others.map((it, at) => ({ kind: version(`v${at + 1}`, it), toHub: same, fromHub: same })),
  )
}

const Item = z.object({ name: z.string(), hidden: z.boolean().optional(), extra: z.int().optional() })
const named = conversion(version('v2', z.object({ items: z.array(Item) })), [
  {
    kind: version('v1', z.object({ names: z.array(z.string()) })),
    toHub: ({ spec }) => ({ spec: { items: spec.names.map((name) => ({ name })) } }),
    fromHub: ({ spec }) => ({ spec: { names: spec.items.filter((it) => !it.hidden).map((it) => it.name) } }),
  },
])

test('any edit of a list through the old version shows there, keeps the rest in order, and adds no duplicate', async () => {
  const name = fc.constantFrom(...'abcdefg'.split(''))
  const item = fc.record(
    { name, hidden: fc.constant(true), extra: fc.nat() },
    { requiredKeys: ['name'], noNullPrototype: true },
  )
  const property = fc.property(
    fc.uniqueArray(item, { selector: (it) => it.name }),
    fc.uniqueArray(name),
    (items, names) => {
      const after: typeof items = editThrough(named, { items }, (spec) => (spec.names = names)).items
      assert.deepEqual(
        after.filter((it) => !it.hidden).map((it) => it.name),
        names,
      )
      assert.deepEqual(
        after.filter((it) => it.hidden),
        items.filter((it) => it.hidden && !names.includes(it.name)),
      )
      for (const kept of items.filter((it) => !it.hidden && names.includes(it.name)))
        assert.deepEqual(
          after.find((it) => it.name === kept.name),
          kept,
        )
      assert.deepEqual(
        editThrough(named, { items }, () => {}),
        { items },
      )
    },
  )
  await fc.assert(property, { seed: 1, numRuns: 300 })
})

test('items without a key keep their carried fields when others are edited, inserted and moved', () => {
  const rule = z.object({ host: z.string(), port: z.int() })
  const rules = byName(
    z.object({ rules: z.array(rule.extend({ weight: z.int().optional() })) }),
    z.object({ rules: z.array(rule) }),
  )
  const [a, b] = [
    { host: 'a', port: 1, weight: 10 },
    { host: 'b', port: 2, weight: 20 },
  ]
  const edited = editThrough(rules, { rules: [a, b] }, (spec) => {
    spec.rules = [{ host: 'new', port: 9 }, { host: 'b', port: 3 }, spec.rules[0]]
  })
  assert.deepEqual(edited.rules, [{ host: 'new', port: 9 }, { ...b, port: 3 }, a])
})

test('a converter that sorts does not reorder the list, and an edit wins over a carried value', () => {
  const sorted = conversion(version('v2', z.object({ list: z.array(z.string()), seconds: z.int() })), [
    {
      kind: version('v1', z.object({ list: z.array(z.string()), minutes: z.int() })),
      toHub: ({ spec }) => ({ spec: { list: spec.list, seconds: spec.minutes * 60 } }),
      fromHub: ({ spec }) => ({
        spec: { list: spec.list.toSorted(), minutes: Math.floor(spec.seconds / 60) },
      }),
    },
  ])
  const spec = { list: ['c', 'a', 'b'], seconds: 90 }
  assert.deepEqual(
    editThrough(sorted, spec, (old) => old.list.splice(1, 1)),
    { list: ['c', 'a'], seconds: 90 },
  )
  assert.deepEqual(
    editThrough(sorted, spec, (old) => (old.minutes = 2)),
    { ...spec, seconds: 120 },
  )
})

test('removing an object removes what it carried, but removing one field does not take its neighbours', () => {
  const tls = z.object({ secret: z.string().optional() })
  const nested = conversion(
    version(
      'v2',
      z.object({
        tls: tls.extend({ mode: z.string().optional() }).optional(),
        limits: z.object({ cpu: z.int().optional(), gpu: z.int().optional() }).optional(),
      }),
    ),
    [
      {
        kind: version('v1', z.object({ tls: tls.optional(), cpu: z.int().optional() })),
        toHub: ({ spec: { tls, cpu } }) => ({
          spec: { tls, limits: cpu === undefined ? undefined : { cpu } },
        }),
        fromHub: ({ spec: { tls, limits } }) => ({ spec: { tls, cpu: limits?.cpu } }),
      },
    ],
  )
  const spec = { tls: { secret: 's', mode: 'm' }, limits: { cpu: 1, gpu: 2 } }
  assert.deepEqual(
    editThrough(nested, spec, (old) => delete old.tls),
    { limits: spec.limits },
  )
  assert.deepEqual(
    editThrough(nested, spec, (old) => delete old.cpu),
    { tls: spec.tls, limits: { gpu: 2 } },
  )
})

test('the carried fields of one branch of a union do not follow an edit into another', () => {
  const [git, http] = [
    z.object({ type: z.literal('git'), url: z.string() }),
    z.object({ type: z.literal('http'), url: z.string() }),
  ]
  const sources = byName(
    z.object({ source: z.discriminatedUnion('type', [git.extend({ depth: z.int().optional() }), http]) }),
    z.object({ source: z.discriminatedUnion('type', [git, http]) }),
  )
  const source = { type: 'git', url: 'a', depth: 1 }
  assert.deepEqual(editThrough(sources, { source }, (old) => (old.source.url = 'b')).source, {
    ...source,
    url: 'b',
  })
  assert.deepEqual(editThrough(sources, { source }, (old) => (old.source.type = 'http')).source, {
    type: 'http',
    url: 'a',
  })
})

test('each of three versions keeps its own fields, and defaults or equal versions need no annotation', () => {
  const base = z.object({ n: z.int() })
  const three = byName(
    base.extend({ hub: z.int().default(5) }),
    base.extend({ one: z.int().optional() }),
    base.extend({ two: z.int().default(2) }),
  )
  const [one, two] = three.spokes.map(({ kind }) => unstructured(kind)) as [any, any]
  const plain = three.convert(objectOf(two, { n: 1, two: 2 }), one)
  assert.deepEqual(plain, objectOf(one, { n: 1 }))
  const inTwo: any = structuredClone(three.convert(objectOf(one, { n: 1, one: 1 }), two))
  Object.assign(inTwo.spec, { n: 7, two: 3 })
  const inOne: any = three.convert(inTwo, one)
  assert.deepEqual(
    [inOne.spec, three.convert<any>(inOne, two).spec],
    [
      { n: 7, one: 1 },
      { n: 7, two: 3 },
    ],
  )
  assert.deepEqual(
    crdOf(three).spec.versions.map((it) => [it.name, it.storage]),
    [
      ['v9', true],
      ['v1', false],
      ['v2', false],
    ],
  )
})

test('unknown fields and one named __proto__ are carried like any other', () => {
  const spec = JSON.parse('{"items":[],"future":{"__proto__":{"polluted":true}}}')
  assert.equal(
    JSON.stringify(editThrough(named, spec, (old) => old.names.push('a')).future),
    '{"__proto__":{"polluted":true}}',
  )
  assert.ok(!('polluted' in {}))
})

test('whatever the annotation holds, the object converts', async () => {
  const part = fc.record({
    spec: fc.oneof(
      fc.jsonValue(),
      fc.record({ items: fc.jsonValue() }),
      fc.record({ items: fc.array(fc.jsonValue()) }),
    ),
  })
  const carries = fc
    .record({ v2: fc.record({ original: part, converted: part }) })
    .map((it) => JSON.stringify(it))
  const property = fc.property(fc.oneof(fc.string(), fc.json(), carries), (text) => {
    const old = {
      ...objectOf(named.spokes[0]!.kind, { names: ['a'] }),
      metadata: { name: 'a', annotations: { [CARRY_ANNOTATION]: text } },
    }
    assert.equal(named.convert(old, unstructured(named.hub)).metadata.name, 'a')
  })
  await fc.assert(property, { seed: 1, numRuns: 300 })
})

test('an object that fails its schema goes through whole, though the converter cannot read it', () => {
  assert.deepEqual(
    editThrough(named, { items: 'broken' }, () => {}),
    { items: 'broken' },
  )
})

test('what is too large or too deep to carry can be read in the old version, but not written back', () => {
  const deep = JSON.parse('{"a":'.repeat(250) + '1' + '}'.repeat(250))
  for (const future of ['x'.repeat(270_000), deep]) {
    const old = named.convert(objectOf(named.hub, { items: [], future }), named.spokes[0]!.kind)
    assert.deepEqual(old.metadata.annotations, { [CARRY_ANNOTATION]: '{"tooLarge":"u"}' })
    assert.throws(() => named.convert(old, named.hub), /past the 256 KiB/)
  }
})

test('a converter cannot change its input, and must return an object at once', () => {
  const [V1, V2] = [version('v1', z.object({ list: z.array(z.int()) })), version('v2', z.object({}))]
  const input = objectOf(V1, { list: [2, 1] })
  const withToHub = (toHub: (object: any) => any) => () =>
    conversion(V2, [{ kind: V1, toHub, fromHub: toHub }]).convert(input, V2)
  assert.throws(
    withToHub(({ spec }) => spec.list.reverse()),
    TypeError,
  )
  assert.deepEqual(input.spec, { list: [2, 1] })
  assert.ok(!Object.isFrozen(input))
  for (const toHub of [async () => ({}), () => {}])
    assert.throws(withToHub(toHub), /must return an object, and at once/)
})

test('conditions and observedGeneration need no converter', () => {
  const [V1, V2] = ['v1', 'v2'].map((it) =>
    defineKind({ apiVersion: `example.com/${it}`, kind: 'Thing', status: z.object({}) }),
  )
  const { convert } = conversion(V2!, [{ kind: V1!, toHub: () => ({}), fromHub: () => ({}) }])
  const status = { observedGeneration: 3, conditions: [{ type: 'Ready', status: 'True' }] }
  const { apiVersion, kind } = V2!
  assert.deepEqual(convert({ apiVersion, kind, status }, V1!).status, status)
})
