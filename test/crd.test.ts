import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { crdOf, defineKind, unstructured } from 'keelson/decoder'
import { CustomResourceDefinition } from 'keelson/kinds'
import { startCluster } from 'keelson/testing'
import { z } from 'zod'

const cel = (rule, message = 'refused') => ({ 'x-kubernetes-validations': [{ rule, message }] })
const tagged = (type, fields, object = z.object) => object({ type: z.literal(type), ...fields })
const intOrString = z.union([z.int().min(0), z.string().regex(/^\d+%$/)])
const LARGEST = Number.MAX_SAFE_INTEGER

/** By field: its schema, values that it accepts, and values that it rejects. */
const cases = {
  int: [z.int(), [0, LARGEST, -LARGEST], [1.5, '1', LARGEST + 1, -LARGEST - 1]],
  int32: [z.int32(), [2 ** 31 - 1, -(2 ** 31)], [2 ** 31]],
  uint32: [z.uint32(), [0, 2 ** 32 - 1], [-1, 2 ** 32]],
  openInt: [z.int().gt(0).lt(9.5).multipleOf(3), [3, 9], [0, 4, 12]],
  number: [z.number().gt(0).max(2), [0.1, 2], [0, 2.1, 'x']],
  fraction: [z.number().min(0.5).lt(2.5), [0.5, 1, 2, 2.4], [0, 0.4, 2.5, 3]],
  negative: [z.number().gt(-2.5).max(-0.5), [-2, -0.5], [0, -2.5, -3]],
  inner: [z.number().gt(0.5).max(2.5), [1, 2, 2.5], [0, 0.5, 3]],
  outer: [z.number().min(-2.5).lt(-0.5), [-2.5, -2, -1], [0, -0.5, -3]],
  halves: [z.number().multipleOf(0.5), [1, 1.5], [1.25]],
  float32: [z.float32(), [1, -1, 1.5], [1e39]],
  float64: [z.float64(), [1, -1, 1e300], ['1']],
  text: [z.string().min(2).max(3), ['ab', 'äöü'], ['a', 'abcd', 1]],
  patterns: [z.string().startsWith('a.').endsWith('/z').regex(/\d/), ['a.1/z'], ['ab1/z', 'a./z', 'a.1']],
  escapes: [
    z.string().regex(/^[[\]\u00e4\u20ac-]\p{Lu}\u002e$/u),
    ['[É.', '€A.', 'äA.'],
    ['aA.', '[a.', '[Ax'],
  ],
  unbroken: [z.string().regex(/^\S+$/), ['aé'], ['a b', 'a\u00a0b', 'a\vb']],
  spaced: [z.string().regex(/^a\s[^\s]$/), ['a b', 'a\u00a0b'], ['a \u2003']],
  oneLine: [z.string().regex(/^.+$/), ['a b'], ['a\nb', 'a\r']],
  template: [z.templateLiteral([z.int(), z.enum(['s', 'm'])]), ['5s'], ['5h']],
  email: [z.email(), ['a@example.com'], ['a@b', 'A <a@example.com>']],
  uuid: [z.uuid(), ['7f2c1a9e-3b4d-4c5e-8f6a-1b2c3d4e5f60'], ['7f2c1a9e']],
  url: [
    z.url(),
    ['https://example.com/a?b#c', 'mailto:a@example.com', 'file:///a'],
    ['/path', 'example.com', 'http://'],
  ],
  host: [z.hostname(), ['a.example.com', 'a-b'], ['-a', 'a_b', 'a.'.repeat(130) + 'a']],
  address: [z.union([z.ipv4(), z.ipv6()]), ['10.0.0.1', '::1'], ['10.0.0.256', 'x']],
  range: [z.cidrv4(), ['10.0.0.0/8'], ['10.0.0.0/33', '::/0']],
  time: [z.iso.datetime(), ['2026-01-02T03:04:05Z'], ['2026-02-30T03:04:05Z', '2026-01-02T03:04:05+01:00']],
  day: [z.iso.date(), ['2026-01-02'], ['2026-13-02', [], [1]]],
  bytes: [z.base64(), ['', 'YQ=='], ['YQ', '!']],
  choice: [z.enum(['on', 'off']), ['on'], ['ON', true]],
  levels: [z.literal([1, 2]), [1], [3, 1.5]],
  steps: [z.literal([1, 2.5]), [1, 2.5], [1.5, 2]],
  converted: [z.literal([1, 'a', true]), [1, 'a', true], [1.5, 97, false]],
  literals: [z.union([z.literal('auto'), z.literal(0)]), ['auto', 0], ['0', 1]],
  nullable: [z.string().nullable(), [null, 'a'], [1]],
  nullableChoice: [z.enum(['a']).nullable(), [null, 'a'], ['b']],
  nullLiteral: [z.literal(['a', null]), [null, 'a'], ['b']],
  list: [z.array(z.int()).min(1).max(2), [[1]], [[], [1, 2, 3], ['a'], [null]]],
  object: [z.object({ a: z.int(), b: z.int().optional() }), [{ a: 1 }], [{}, { a: 1, b: 'x' }, []]],
  both: [z.object({ a: z.int() }).and(z.object({ b: z.int() })), [{ a: 1, b: 2 }], [{ a: 1 }]],
  loose: [z.looseObject({ a: z.int() }), [{ a: 1, more: { b: [null] } }], [{ more: 1 }]],
  unknown: [z.unknown(), [null, 1, 'a', [{ a: 1 }], { a: { b: null } }], []],
  record: [z.record(z.string(), z.int()), [{}, { 'a/b': 1 }], [{ a: 'x' }]],
  literalRecord: [z.record(z.string(), z.literal([1, true])), [{ a: 1, b: true }], [{ a: 2 }, { a: [1] }]],
  mixedItems: [z.array(z.union([z.boolean(), z.string()]).nullable()), [[true, 'a', null]], [[1]]],
  portItems: [z.array(intOrString), [[1, '5%']], [[null], [[]]]],
  freeRecord: [z.record(z.string(), z.unknown()), [{ a: { b: 1 } }], ['a', []]],
  keys: [
    z.record(
      z
        .string()
        .regex(/^\w+"?$/)
        .max(3),
      z.string(),
    ),
    [{ 'ab"': '' }],
    [{ 'a-': '' }, { abcd: '' }],
  ],
  enumKeys: [z.record(z.enum(['a', 'b']), z.int()), [{ a: 1, b: 2 }], [{ a: 1 }]],
  intOrString: [intOrString, [0, '5%'], [-1, '5', 1.5, true]],
  countOrAll: [z.union([z.int().min(1), z.literal('all')]), [1, 'all'], [0, 'some']],
  anyType: [
    z.union([z.boolean(), z.string().min(1), z.int(), z.array(z.string()), z.object({ name: z.string() })]),
    [false, 'a', 1, ['a'], { name: 'a' }],
    ['', 1.5, [1], {}, { name: 1 }],
  ],
  gaps: [z.union([z.int().max(0), z.number().min(10)]), [-1, 10.5], [-0.5, 5]],
  tagged: [
    z.discriminatedUnion('type', [
      tagged('disk', { size: z.int().min(1), port: intOrString.optional() }),
      tagged('cloud', { size: z.string(), port: z.int().optional(), at: z.object({ zone: z.enum(['a']) }) }),
      tagged('none', {}, z.strictObject),
    ]),
    [
      { type: 'disk', size: 1, port: '5%' },
      { type: 'cloud', size: '1Gi', at: { zone: 'a' } },
      { type: 'none' },
    ],
    [
      { type: 'disk', size: '1Gi' },
      { type: 'disk', size: 0 },
      { type: 'cloud', size: 1, at: { zone: 'a' } },
      { type: 'cloud', size: '', port: '5%', at: { zone: 'a' } },
      { type: 'cloud', size: '', at: { zone: 'b' } },
      { type: 'none', size: 1 },
      { type: 'other' },
      {},
    ],
  ],
  nestedUnions: [
    z
      .array(
        z.union([
          z.discriminatedUnion('type', [tagged('a', { x: z.int() }), tagged('b', { y: z.int() })]),
          z.object({ z: z.int() }),
        ]),
      )
      .nullable(),
    [null, [{ type: 'a', x: 1 }, { z: 1 }]],
    [[{ type: 'b', x: 1 }], [{}]],
  ],
  unionField: [
    z.discriminatedUnion('type', [
      tagged('a', { x: z.union([z.boolean(), z.object({ n: z.int() })]) }),
      tagged('b', { x: z.union([z.string(), z.object({ n: z.string() })]) }),
    ]),
    [
      { type: 'a', x: true },
      { type: 'a', x: { n: 1 } },
      { type: 'b', x: { n: 'a' } },
    ],
    [
      { type: 'a', x: 'a' },
      { type: 'a', x: { n: 'a' } },
      { type: 'b', x: { n: 1 } },
    ],
  ],
  exactlyOne: [
    z.xor([z.object({ a: z.int() }), z.object({ b: z.int() })]),
    [{ a: 1 }, { b: 1 }],
    [{}, { a: 1, b: 1 }],
  ],
  ordered: [
    z
      .object({ min: z.int(), max: z.int() })
      .refine((it) => it.min <= it.max)
      .meta(cel('self.min <= self.max')),
    [{ min: 1, max: 1 }],
    [{ min: 2, max: 1 }],
  ],
  ruleInBranch: [
    z.discriminatedUnion('type', [
      tagged('even', { n: z.int() })
        .refine((it) => it.n % 2 === 0)
        .meta(cel('self.n % 2 == 0')),
      tagged('any', { n: z.int() }),
    ]),
    [
      { type: 'even', n: 2 },
      { type: 'any', n: 1 },
    ],
    [{ type: 'even', n: 1 }],
  ],
}

const apiVersion = 'example.com/v1'
const fields = Object.entries(cases).map(([field, [schema]]) => [field, schema.optional()])
const Sample = defineKind({ apiVersion, kind: 'Sample', spec: z.object(Object.fromEntries(fields)) })
const Fleet = defineKind({
  apiVersion,
  kind: 'Fleet',
  shortNames: ['fl'],
  categories: ['shipping'],
  spec: z
    .object({
      replicas: z.int32().default(1).describe('How many ships sail.'),
      limit: z.int().default(9),
      color: z.string().optional(),
      crew: z.object({ cooks: z.int().default(2) }).prefault({}),
      drive: z
        .discriminatedUnion('type', [
          tagged('sail', { masts: z.int().default(3) }),
          tagged('steam', {}, z.strictObject),
        ])
        .optional(),
      ports: z
        .array(z.object({ name: z.string() }))
        .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] })
        .optional(),
      template: z.looseObject({}).meta({ 'x-kubernetes-embedded-resource': true }).optional(),
    })
    .meta(cel('self.replicas <= self.limit', 'too many ships')),
  status: z.object({ replicas: z.int(), flagship: z.string() }),
  columns: [{ name: 'Wanted', jsonPath: '.spec.replicas' }],
  scale: { specReplicasPath: '.spec.replicas', statusReplicasPath: '.status.replicas' },
  selectableFields: ['.spec.color'],
})
const dock = {
  kind: 'Dock',
  scope: 'Cluster',
  status: z.discriminatedUnion('type', [tagged('a', { x: z.int() }), tagged('b', {})]),
}
const Dock = defineKind({ ...dock, apiVersion, spec: z.object({ berths: z.int() }) })
const OldDock = defineKind({
  ...dock,
  apiVersion: 'example.com/v1alpha1',
  spec: z.object({ berths: z.int().default(1) }),
})

const cluster = await startCluster({
  controllerManager: false,
  crds: [Sample, Fleet, { hub: Dock, spokes: [{ kind: OldDock }] }],
})
after(() => cluster.stop())
const { client } = cluster
const namespace = 'default'
/** Unstructured, so that only the server validates and fills in defaults. */
const create = (kind, name, spec) =>
  client.create(unstructured(kind), { metadata: { name, ...(kind.scope ? {} : { namespace }) }, spec })

describe('the server accepts and rejects the same values as the schema', { concurrency: 8 }, () => {
  for (const [field, [schema, good, bad]] of Object.entries(cases)) {
    test(field, async () => {
      for (const [at, value] of [...good, ...bad].entries()) {
        const text = JSON.stringify(value)
        assert.equal(schema.safeParse(value).success, at < good.length, `zod on ${text}`)
        const stored = create(Sample, `${field.toLowerCase()}-${at}`, { [field]: value })
        if (at < good.length) assert.deepEqual((await stored).spec, { [field]: value })
        else
          await assert.rejects(
            stored,
            new RegExp(`is invalid.*spec\\.${field}`, 's'),
            `the server on ${text}`,
          )
      }
    })
  }
})

test('the server fills in defaults, also where the spec is left out', async () => {
  assert.deepEqual((await create(Fleet, 'empty', {})).spec, { replicas: 1, limit: 9, crew: { cooks: 2 } })
  assert.deepEqual((await create(OldDock, 'bare')).spec, { berths: 1 })
})

test('a spec with a required field or a CEL rule cannot be left out', async () => {
  await assert.rejects(create(Dock, 'none'), /spec: Required/)
  await assert.rejects(create(Fleet, 'none'), /spec: Required/)
})

test("one branch's default reaches views of that branch, and no other", async () => {
  assert.deepEqual((await create(Fleet, 'steam', { drive: { type: 'steam' } })).spec.drive, { type: 'steam' })
  await create(Fleet, 'sail', { drive: { type: 'sail' } })
  assert.deepEqual((await client.get(Fleet, { name: 'sail', namespace })).spec.drive, {
    type: 'sail',
    masts: 3,
  })
})

test('CEL messages, map keys and embedded resources are enforced', async () => {
  await assert.rejects(create(Fleet, 'many', { replicas: 10 }), /too many ships/)
  await assert.rejects(create(Fleet, 'twice', { ports: [{ name: 'a' }, { name: 'a' }] }), /Duplicate value/)
  await assert.rejects(
    create(Fleet, 'nameless', { template: { apiVersion: 'v1' } }),
    /template\.kind: Required/,
  )
  const template = { apiVersion: 'v1', kind: 'ConfigMap', data: { a: 'b' } }
  assert.deepEqual((await create(Fleet, 'embedded', { template })).spec.template, template)
})

test('a status may be partial, and its conditions merge by type', async () => {
  await create(Fleet, 'status', {})
  const condition = (type) => ({
    type,
    status: 'True',
    reason: 'Ok',
    message: '',
    lastTransitionTime: '2026-01-02T03:04:05Z',
  })
  const write = (fieldManager, status) =>
    client.apply(
      Fleet,
      { metadata: { name: 'status', namespace }, status },
      { fieldManager, subresource: 'status' },
    )
  await write('one', { replicas: 1, observedGeneration: 1, conditions: [condition('A')] })
  const { status } = await write('two', { conditions: [condition('B')] })
  assert.deepEqual(status, {
    replicas: 1,
    observedGeneration: 1,
    conditions: [condition('A'), condition('B')],
  })
})

test('kubectl scales, selects, explains and prints by category and short name', async () => {
  await create(Fleet, 'red', { color: 'red' })
  await create(Fleet, 'blue', { color: 'blue' })
  await cluster.kubectl(['scale', 'fl/red', '--replicas=4'])
  assert.match(
    await cluster.kubectl(['get', 'shipping', '--field-selector=spec.color=red']),
    /^NAME +WANTED +AGE\nred +4 +\w+\n$/,
  )
  assert.match(await cluster.kubectl(['explain', 'fleet.spec.replicas']), /How many ships sail/)
})

test('every version is served, and the hub is stored', async () => {
  await create(OldDock, 'old', { berths: 2 })
  const patched = await client.patch(
    Dock,
    'old',
    { status: { observedGeneration: 1 } },
    { subresource: 'status' },
  )
  assert.deepEqual([patched.spec, patched.status], [{ berths: 2 }, { observedGeneration: 1 }])
  assert.deepEqual((await client.get(CustomResourceDefinition, 'docks.example.com')).status.storedVersions, [
    'v1',
  ])
})

test('the server stores a generated CRD as it is, and has no warning for it', async () => {
  const crd = crdOf(Sample)
  const stored = await client.apply(CustomResourceDefinition, crd, { fieldManager: 'test' })
  assert.deepEqual(stored.spec.versions, crd.spec.versions)
  const input = JSON.stringify({
    ...crd,
    metadata: { name: 'samples.example.org' },
    spec: { ...crd.spec, group: 'example.org' },
  })
  assert.match(
    await cluster.kubectl(['create', '--dry-run=server', '--warnings-as-errors', '-f-'], { input }),
    /created/,
  )
})
