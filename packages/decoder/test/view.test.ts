import assert from 'node:assert/strict'
import { test } from 'node:test'
import * as fc from 'fast-check'
import {
  decode,
  defineKind,
  InvalidObjectError,
  isNewer,
  toMilliseconds,
  unstructured,
  UsageError,
} from 'keelson/decoder'
import { z } from 'zod'

const tags = ['new']
const name = { apiVersion: 'example.com/v1', kind: 'Site' }
const Site = defineKind({
  ...name,
  spec: z.object({
    replicas: z.number().default(1),
    tags: z.array(z.string()).default(() => tags),
    ports: z.array(z.object({ port: z.int(), protocol: z.string().default('TCP') })).optional(),
  }),
  status: z.object({ ready: z.int(), phase: z.string().default('New') }),
})
const metadata = { name: 'front', namespace: 'shop' }
const view = (fields) => decode(Site, JSON.stringify({ metadata, ...fields }))
const isFrozen = (value) =>
  Object.isFrozen(value) && (typeof value !== 'object' || !value || Object.values(value).every(isFrozen))

test('a view has its defaults, keeps unknown fields, and is frozen at every depth', async () => {
  const property = fc.property(fc.json({ maxDepth: 3 }), (json) => {
    const extra = JSON.parse(JSON.stringify(JSON.parse(json)))
    const site = view({ extra, spec: { extra, ports: [{ port: 80, extra }] } })
    const spec = { extra, replicas: 1, tags, ports: [{ port: 80, protocol: 'TCP', extra }] }
    assert.deepEqual(site, { ...name, metadata, extra, spec })
    assert.ok(isFrozen(site))
  })
  await fc.assert(property, { seed: 1 })
  assert.deepEqual(view({}).spec, { replicas: 1, tags })
  assert.ok(!Object.isFrozen(tags))
})

test('a status may lack any field, but not have a wrong one', () => {
  const conditions = [{ type: 'Synced' }]
  assert.deepEqual(view({ status: { phase: 'Up', conditions } }).status, { phase: 'Up', conditions })
  assert.deepEqual(view({ status: { ready: 1 } }).status, { ready: 1, phase: 'New' })
  assert.throws(() => view({ status: { phase: 3 } }), /status\.phase/)
})

test('an object that fails its schema is named with each field, and still has an unstructured view', () => {
  const fields = { spec: { ports: [{ port: 80 }, { port: 'http' }] }, status: { ready: 'no' } }
  assert.throws(
    () => view(fields),
    (error) => {
      assert.ok(error instanceof InvalidObjectError)
      assert.equal(error.object, 'Site shop/front')
      assert.deepEqual(
        error.issues.map(({ path }) => path),
        ['spec.ports[1].port', 'status.ready'],
      )
      return true
    },
  )
  assert.deepEqual(decode(unstructured(Site), JSON.stringify(fields)), { ...name, ...fields })
})

test('a view keeps the digits of a large integer', () => {
  const spec = '{"replicas":9223372036854775807,"tags":[],"ids":[-9007199254740993]}'
  assert.equal(JSON.stringify(decode(Site, `{"spec":${spec}}`).spec), spec)
})

test('an asynchronous schema is refused', () => {
  const Slow = defineKind({ ...name, spec: z.object({}).refine(async () => true) })
  assert.throws(() => decode(Slow, '{"spec":{}}'), /must be synchronous/)
})

test('a duration is the sum of its terms, and anything else is refused by name', async () => {
  const units = { h: 3_600_000, m: 60_000, s: 1000, ms: 1 }
  const terms = fc.array(fc.tuple(fc.nat(40_000), fc.constantFrom(...Object.keys(units))), { minLength: 1 })
  const property = fc.property(terms, (terms) => {
    const text = terms.map(([quarters, unit]) => quarters / 4 + unit).join('')
    assert.equal(
      toMilliseconds(text, 'every'),
      terms.reduce((sum, [quarters, unit]) => sum + (quarters / 4) * units[unit], 0),
    )
  })
  await fc.assert(property, { seed: 2 })
  assert.deepEqual(
    ['0', '.5s', '2000us', 7].map((it) => toMilliseconds(it, 'every')),
    [0, 500, 2, 7],
  )
  for (const bad of [
    '',
    '5',
    '1d',
    '-1s',
    '1s ',
    ' 1s',
    '1 s',
    's',
    '1e3s',
    '1S',
    -1,
    NaN,
    null,
    undefined,
    {},
  ]) {
    assert.throws(
      () => toMilliseconds(bad, 'every'),
      (error) => error instanceof UsageError && error.message.startsWith('every'),
    )
  }
})

test('versions are ordered as numbers of any size, and others have no order', async () => {
  const version = fc.bigInt({ min: 1n, max: 2n ** 128n })
  await fc.assert(
    fc.property(
      version,
      version,
      (a, b) => isNewer(`${a}`, `${b}`) === a > b && isNewer(`${a + 1n}`, `${a}`),
    ),
    { seed: 3 },
  )
  for (const odd of ['', '0', '07', 'abc']) assert.ok(!isNewer(odd, '5') && !isNewer('5', odd))
})

test('the defaults of a status are filled in while a required field of it is missing', () => {
  const status = z.object({ url: z.string(), ready: z.int().default(0) })
  const kind = defineKind({ apiVersion: 'example.com/v1', kind: 'Site', status })
  assert.deepEqual(decode(kind, '{"metadata":{},"status":{}}').status, { ready: 0 })
})
