import assert from 'node:assert/strict'
import { test } from 'node:test'
import {
  crdOf,
  declareKind,
  defineKind,
  parseManifests,
  pluralOf,
  schemaOf,
  unstructured,
  UsageError,
} from 'keelson/decoder'
import { z } from 'zod'
import * as mini from 'zod/mini'

const name = { apiVersion: 'example.com/v1', kind: 'Widget' }
const fieldOf = (field) =>
  schemaOf(defineKind({ ...name, spec: z.object({ field }) })).properties.spec.properties.field
const cel = (rule) => ({ 'x-kubernetes-validations': [{ rule }] })
const refuses = (run, pattern) =>
  assert.throws(run, (error) => {
    assert.ok(error instanceof UsageError, String(error))
    assert.match(error.message, pattern)
    return true
  })

const Tree = z.object({
  get children() {
    return z.array(Tree)
  },
})
const tagged = (tag, fields) => z.object({ type: z.literal(tag), ...fields })

for (const [what, schema, pattern] of [
  ['a refinement', z.string().refine(Boolean), /field: .*a refinement.*x-kubernetes-validations/],
  [
    'a refinement under wrappers',
    z.string().refine(Boolean).min(1).describe('x').nullable().optional(),
    /a refinement/,
  ],
  [
    'a refinement on a wrapper',
    z
      .string()
      .nullish()
      .superRefine(() => {}),
    /a refinement/,
  ],
  [
    'a refinement of a named schema',
    z.string().refine(Boolean).meta({ id: 'named' }).optional(),
    /a refinement/,
  ],
  ['a refinement added to a named schema', z.string().meta({ id: 'plain' }).refine(Boolean), /a refinement/],
  ['a refinement of a union', z.union([z.int(), z.string()]).refine(Boolean), /a refinement/],
  [
    'a refinement in a union of bare types',
    z.union([z.boolean(), z.string().refine(Boolean)]),
    /a refinement/,
  ],
  [
    'a refinement in an intersection',
    z
      .object({ a: z.int() })
      .refine(Boolean)
      .and(z.object({ b: z.int() })),
    /refinement|intersection/,
  ],
  [
    'a refinement deep inside',
    z.array(z.object({ a: z.int().refine(Boolean) })).meta(cel('true')),
    /field\[\*\]\.a: /,
  ],
  ['a refinement of keys', z.record(z.string().refine(Boolean), z.int()), /its keys.*a refinement/],
  ['a format that runs as code', z.jwt(), /the format "jwt"/],
  ['a custom format', z.stringFormat('odd', (it) => it.length % 2 === 1), /the format "odd"/],
  ['a URL protocol', z.httpUrl(), /protocol/],
  ['a transform', z.string().transform(Number).meta(cel('true')), /a transform/],
  ['a preprocessor', z.preprocess(String, z.string()), /a transform/],
  ['a pipe', z.string().pipe(z.email()), /a pipe/],
  ['trim', z.string().trim(), /a transform/],
  ['catch', z.int().catch(1), /\.default\(\)/],
  ['recursion', Tree, /field\.children\[\*\]: .*recursive/],
  ['a date', z.date().optional(), /z\.iso\.datetime/],
  ['a bigint', z.bigint(), /z\.int/],
  ['a set', z.set(z.string()), /list-type/],
  ['a tuple', z.tuple([z.int(), z.string()]), /tuple/],
  ['never', z.never(), /never/],
  ['null alone', z.null(), /null/],
  ['a varying default', z.string().default(() => crypto.randomUUID()), /varies/],
  ['fields beside a catchall', z.object({ a: z.int() }).catchall(z.string()), /z\.record/],
  ['a step that the server would round', z.number().multipleOf(1.5), /multiples of 1\.5/],
  ['a list of mixed types', z.array(z.union([z.boolean(), z.string()])), /\.nullable\(\)/],
  ['a strict object beside a string', z.union([z.strictObject({}), z.string()]), /strict object/],
  ['a flag', z.string().regex(/a/i), /flags of \/a\/i/],
  ['a lookahead', z.string().regex(/^(?!-)/), /lookahead/],
  [
    'a lookbehind in a second pattern',
    z
      .string()
      .regex(/a/)
      .regex(/(?<=a)b/),
    /lookbehind/,
  ],
  ['a backreference', z.string().regex(/(a)\1/), /have no \\1/],
  ['an empty negated class', z.string().regex(/[^]/), /have no \[\^\]/],
  ['a long repeat', z.string().regex(/a{1,1001}/), /past 1000/],
  ['nested repeats', z.string().regex(/(a{1,63}\.){1,20}/), /past 1000/],
  [
    'a misspelt extension',
    z.string().meta({ 'x-kubernetes-validation': [] }),
    /no "x-kubernetes-validation"/,
  ],
  ['a rule that is a string', z.string().meta({ 'x-kubernetes-validations': ['true'] }), /must be like/],
  [
    'records that differ in a union',
    z.union([z.record(z.string(), z.int()), z.record(z.string(), z.string())]),
    /values of a record/,
  ],
  [
    'a field that is nullable in one branch',
    z.union([tagged('a', { x: z.int() }), tagged('b', { x: z.int().nullable() })]),
    /field\.x: .*nullable/,
  ],
  [
    'a rule on a branch with no discriminator',
    z.union([z.object({ a: z.int() }).meta(cel('true')), z.object({})]),
    /discriminatedUnion/,
  ],
]) {
  test(`${what} is refused with its path`, () => {
    refuses(() => fieldOf(schema), /^Widget spec\.field/)
    refuses(() => fieldOf(schema), pattern)
  })
}

test('a CEL rule stands in for a refinement, in either order and through wrappers', () => {
  const odd = (it) => it % 2 === 1
  const rule = cel('self % 2 == 1')
  for (const schema of [
    z.int().refine(odd).meta(rule),
    z.int().meta(rule).refine(odd),
    z.int().refine(odd).nullish().meta(rule),
  ]) {
    assert.deepEqual(fieldOf(schema)['x-kubernetes-validations'], rule['x-kubernetes-validations'])
  }
})

test('rules at several layers of one field are all kept', () => {
  const schema = z.int().meta(cel('self > 1')).min(0).meta(cel('self != 5')).optional().meta(cel('self < 9'))
  assert.deepEqual(fieldOf(schema)['x-kubernetes-validations'], [
    { rule: 'self > 1' },
    { rule: 'self != 5' },
    { rule: 'self < 9' },
  ])
})

test('named and reused schemas are inlined with their descriptions, and share no part', () => {
  const port = z.int32().min(1).meta({ id: 'port', description: 'A port.' })
  const { a, b } = fieldOf(z.object({ a: port, b: port.default(80) })).properties
  assert.deepEqual(a, {
    type: 'integer',
    format: 'int32',
    minimum: 1,
    maximum: 2 ** 31 - 1,
    description: 'A port.',
  })
  assert.deepEqual(b, { ...a, default: 80 })
})

test('an integer or a string is an int-or-string', () => {
  assert.deepEqual(fieldOf(z.union([z.int().min(0).max(9), z.string().regex(/%$/)])), {
    'x-kubernetes-int-or-string': true,
    minimum: 0,
    maximum: 9,
    pattern: '%$',
  })
})

test('any Standard JSON Schema will do, and a schema without one is refused', () => {
  const input = () => ({ type: 'object', properties: { a: { type: ['string', 'null'], maxLength: 3 } } })
  const spec = {
    '~standard': { version: 1, vendor: 'other', validate: (value) => ({ value }), jsonSchema: { input } },
  }
  assert.deepEqual(schemaOf(defineKind({ ...name, spec })).properties.spec.properties.a, {
    type: 'string',
    maxLength: 3,
    nullable: true,
  })
  refuses(() => crdOf(defineKind({ ...name, spec: mini.object({}) })), /Standard JSON Schema/)
})

test('columns take their types from the schema, and Age is kept', () => {
  const { additionalPrinterColumns } = crdOf(
    defineKind({
      ...name,
      spec: z.object({ on: z.boolean(), ports: z.array(z.int()), at: z.iso.datetime(), free: z.unknown() }),
      status: z.object({}),
      columns: [
        { name: 'On', jsonPath: '.spec.on' },
        { name: 'Port', jsonPath: '.spec.ports[0]' },
        { name: 'At', jsonPath: '.spec.at' },
        { name: 'Free', jsonPath: '.spec.free.x', type: 'number' },
        { name: 'Ready', jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
        { name: 'App', jsonPath: '.metadata.labels.app\\.kubernetes\\.io/name' },
      ],
    }),
  ).spec.versions[0]
  assert.deepEqual(
    additionalPrinterColumns.map((it) => `${it.name} ${it.type}`),
    ['On boolean', 'Port integer', 'At date', 'Free number', 'Ready string', 'App string', 'Age date'],
  )
})

test('a path that leads to no fitting field is refused', () => {
  const crdWith = (options) => () =>
    crdOf(
      defineKind({ ...name, spec: z.object({ size: z.string(), tags: z.array(z.string()) }), ...options }),
    )
  refuses(crdWith({ columns: [{ name: 'Size', jsonPath: '.spec.sise' }] }), /"Size".*no \.sise/)
  refuses(crdWith({ columns: [{ name: 'Size', jsonPath: 'spec.size' }] }), /needs a path like/)
  refuses(crdWith({ selectableFields: ['.spec.tags'] }), /type is array/)
  refuses(
    crdWith({ scale: { specReplicasPath: '.spec.size', statusReplicasPath: '.status.size' } }),
    /must be integer/,
  )
})

test('a kind with no definition, group or object status has no CRD', () => {
  refuses(() => crdOf(unstructured(name)), /defineKind/)
  refuses(() => crdOf(undefined), /must be a kind/)
  refuses(() => crdOf(defineKind({ ...name, apiVersion: 'example/v1' })), /group with a dot/)
  refuses(() => crdOf(defineKind({ ...name, status: z.record(z.string(), z.int()) })), /Widget status: /)
})

test('versions share one CRD, with the hub stored, and must agree on its names', () => {
  const hub = defineKind({ ...name, plural: 'widgetry', scope: 'Cluster', shortNames: ['w'] })
  const withSpoke = (options) =>
    crdOf({ hub, spokes: [{ kind: defineKind({ ...name, apiVersion: 'example.com/v2', ...options }) }] })
  const { metadata, spec } = withSpoke({ shortNames: ['w', 'wd'] })
  assert.deepEqual(
    [metadata.name, spec.scope, spec.names.shortNames],
    ['widgetry.example.com', 'Cluster', ['w', 'wd']],
  )
  assert.deepEqual(
    spec.versions.map((it) => [it.name, it.served, it.storage]),
    [
      ['v1', true, true],
      ['v2', true, false],
    ],
  )
  assert.equal('conversion' in spec, false)
  refuses(() => withSpoke({ scope: 'Namespaced' }), /one scope/)
  refuses(() => withSpoke({ apiVersion: 'example.org/v2' }), /one group/)
  refuses(() => withSpoke(name), /v1 of Widget is given twice/)
})

test('a plural is the stated one, else a guess, and never comes from a manifest', () => {
  assert.deepEqual(
    ['Website', 'Policy', 'Gateway', 'Ingress', 'Mesh', 'Box', 'Endpoints'].map((kind) =>
      pluralOf({ ...name, kind }),
    ),
    ['websites', 'policies', 'gateways', 'ingresses', 'meshes', 'boxes', 'endpoints'],
  )
  assert.equal(pluralOf(declareKind({ ...name, plural: 'widgetry' })), 'widgetry')
  const kind = unstructured({ ...name, plural: 'secrets', scope: 'global' })
  assert.deepEqual([kind.plural, kind.scope], [undefined, undefined])
  refuses(() => declareKind({ ...name, plural: 'a/b' }), /plural of Widget/)
  refuses(() => defineKind({ ...name, scope: 'cluster' }), /scope of Widget/)
})

test('manifests are read as Kubernetes reads them', async () => {
  const text =
    '---\n# none\n---\nkind: A\nv: [on, 0644, 2020-01-01, 12:30]\n---\n{"apiVersion":"v1","kind":"BList","items":[{"a":1}]}\n'
  assert.deepEqual(await parseManifests(text, 'a.yaml'), [
    { kind: 'A', v: [true, 0o644, '2020-01-01', '12:30'] },
    { apiVersion: 'v1', kind: 'B', a: 1 },
  ])
  await assert.rejects(parseManifests('a: 1\nb: [', 'a.yaml'), /a\.yaml is not valid.*line 2/s)
  await assert.rejects(parseManifests('a: &a\n  b: *a', 'a.yaml'), UsageError)
})
