import assert from 'node:assert/strict'
import { test } from 'node:test'
import { defineKind } from 'keelson'
import { checkRoundTrip, type RoundTripError } from 'keelson/testing'
import { conversion } from 'keelson/webhook'
import { z } from 'zod'
import { versions } from '../../../examples/versioned-api/operator.ts'

function between(
  hub: z.ZodType,
  old: z.ZodType,
  toHub = (it: any): any => it,
  fromHub = (it: any): any => it,
) {
  const version = (name: string, spec: z.ZodType) =>
    defineKind({ apiVersion: `example.com/${name}`, kind: 'Thing', spec })
  return conversion(version('v2', hub), [{ kind: version('v1', old), toHub, fromHub }])
}
const cel = (rule: string) => ({ 'x-kubernetes-validations': [{ rule }] })
const sized = z.object({ size: z.int().min(0) })
const fails = (message: RegExp, spec: unknown) => (error: RoundTripError) => {
  assert.match(error.message, message)
  assert.deepEqual((error.object as { spec: unknown }).spec, spec)
  return true
}

test('it lists the paths that survive only in the annotation, and fails on one that was not expected', async () => {
  assert.deepEqual((await checkRoundTrip(versions)).carried, ['spec.schemas[*]'])
  const added = between(
    sized.extend({ ports: z.array(z.object({ port: z.int(), tls: z.boolean().optional() })) }),
    sized.extend({ ports: z.array(z.object({ port: z.int() })) }),
  )
  assert.deepEqual((await checkRoundTrip(added, { carried: ['spec.ports'] })).carried, ['spec.ports[*].tls'])
  await assert.rejects(
    checkRoundTrip(added, { carried: [] }),
    fails(/Only the annotation keeps spec\.ports\[\*\]\.tls/, { size: 0, ports: [{ port: 0, tls: false }] }),
  )
})

test('it fails with the smallest object that comes back changed, breaks a converter or becomes invalid', async () => {
  const dropsLabels = (it: any) => (it.spec.size >= 10 ? { ...it, metadata: { labels: {} } } : it)
  await assert.rejects(
    checkRoundTrip(between(sized, sized, dropsLabels)),
    fails(/comes back changed at metadata\.labels/, { size: 10 }),
  )
  const throws = (it: any) => (it.spec.size >= 7 ? assert.fail('too big') : it)
  await assert.rejects(
    checkRoundTrip(between(sized, sized, undefined, throws)),
    fails(/v2 -> v1 -> v2: too big/, { size: 7 }),
  )
  const narrower = z.object({ size: z.int().min(0).max(99) })
  await assert.rejects(
    checkRoundTrip(between(sized, narrower)),
    fails(/In v1 it is not valid.*spec\.size/, { size: 100 }),
  )
})

test('a wrong value fails although the annotation hides it; a default or a constant does not', async () => {
  const withSpec = (make: (spec: any) => object) => (it: any) => ({ spec: make(it.spec) })
  const halves = withSpec(({ size }) => ({ size: Math.floor(size / 2) }))
  await assert.rejects(
    checkRoundTrip(between(sized, sized, halves)),
    fails(/comes back changed at spec\.size/, { size: 1 }),
  )
  const pair = z.object({ a: z.boolean(), b: z.boolean() })
  const copiesA = withSpec(({ a }) => ({ a, b: a }))
  await assert.rejects(checkRoundTrip(between(pair, pair, copiesA)), /comes back changed at spec\.b/)

  const rounds = between(
    sized,
    sized,
    withSpec(({ size }) => ({ size: size - (size % 60) })),
  )
  assert.deepEqual((await checkRoundTrip(rounds, { carried: ['spec.size'] })).carried, ['spec.size'])
  const richer = sized.extend({ tier: z.string(), weight: z.int().default(5) })
  const fills = between(
    richer,
    sized,
    withSpec((spec) => ({ ...spec, tier: 'standard' })),
  )
  assert.deepEqual((await checkRoundTrip(fills)).carried, ['spec.tier', 'spec.weight'])
})

test('it generates valid objects for each sort of schema', async () => {
  const spec = z.object({
    at: z.iso.datetime(),
    id: z.uuid(),
    mail: z.email(),
    url: z.url(),
    label: z
      .string()
      .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
      .max(63),
    ratio: z.number().gt(0).lt(1),
    step: z.int().multipleOf(5),
    port: z.union([z.int(), z.string()]),
    maybe: z.string().nullable(),
    map: z.record(z.string(), z.array(z.boolean()).min(1)),
    free: z.unknown(),
    even: z
      .int()
      .refine((it) => it % 2 === 0)
      .meta(cel('self % 2 == 0')),
    source: z.discriminatedUnion('type', [
      z.object({ type: z.literal('a'), a: z.int() }),
      z.strictObject({ type: z.literal('b') }),
    ]),
  })
  assert.deepEqual((await checkRoundTrip(between(spec, spec), { runs: 50 })).carried, [])
  const impossible = z.object({
    word: z
      .string()
      .refine((it) => it === 'one exact sentence')
      .meta(cel("self == 'one exact sentence'")),
  })
  await assert.rejects(
    checkRoundTrip(between(impossible, impossible), { runs: 5 }),
    /Cannot generate.*spec\.word/,
  )
})
