import assert from 'node:assert/strict'
import { test } from 'node:test'
import { defineKind, defineOperator, kindsMatching } from 'keelson'
import { ConfigMap } from 'keelson/kinds'
import {
  conversion,
  mutating,
  validating,
  webhookManifests,
  webhookNames,
  webhookRules,
} from 'keelson/webhook'
import { renewed } from '../src/certificates/rotation.ts'

const [V1, V2] = ['v1', 'v2'].map((it) => defineKind({ apiVersion: `example.com/${it}`, kind: 'Box' }))
const spokes = [{ kind: V1!, toHub: () => ({}), fromHub: () => ({}) }]
const allow = () => {}
const service = { name: 'op-webhook', namespace: 'ops' }

test('webhooks that only answer need no rights, and the rest are limited by name', () => {
  const webhooks = [conversion(V2!, spokes), validating(V2!, allow)]
  assert.deepEqual(webhookRules('op', webhooks), { cluster: [], namespace: [], reads: [] })
  assert.deepEqual(webhookRules('op', [], { manage: true }), { cluster: [], namespace: [], reads: [] })
  const brief = (...args: Parameters<typeof webhookRules>) => {
    const { cluster, namespace } = webhookRules(...args)
    return [...cluster, ...namespace].map(
      (it) => `${it.verbs.join()} ${it.resources.join()} ${it.resourceNames?.join() ?? '*'}`,
    )
  }
  assert.deepEqual(brief('op', [validating(V2!, allow)], { manage: true }), [
    'delete mutatingwebhookconfigurations op.keelson.dev',
    'get,create,patch validatingwebhookconfigurations op.keelson.dev',
    'get,create,patch secrets op-webhook-tls',
  ])
  assert.deepEqual(brief('op', [conversion(V2!, spokes, { migrate: true })]), [
    'get,patch customresourcedefinitions boxes.example.com',
    'patch customresourcedefinitions/status boxes.example.com',
    'list,patch boxes *',
  ])
  assert.deepEqual(webhookRules('op', [validating(V2!, allow, { reads: [ConfigMap, ConfigMap] })]).reads, [
    ConfigMap,
  ])
})

test("a conversion's CRD points at the Service, and its checks come before other mutators", () => {
  const { crds, configurations } = webhookManifests('op', [mutating(V2!, allow), conversion(V2!, spokes)], {
    service,
  })
  assert.deepEqual(crds[0]!.spec.conversion.webhook.clientConfig, {
    service: { ...service, port: 443, path: '/convert/boxes.example.com' },
  })
  assert.deepEqual(
    configurations[0]!.webhooks!.map(({ name }) => name),
    [
      'carry.boxes.example.com.op.keelson.dev',
      'apply.boxes.example.com.op.keelson.dev',
      'box.v2.example.com.op.keelson.dev',
    ],
  )
})

test('without a cluster a group becomes a wildcard, and a category is an error unless it is managed', () => {
  const rulesOf = (filter: object, manage?: boolean) =>
    webhookManifests('op', [validating(kindsMatching(filter), allow)], { service, manage }).configurations[0]!
      .webhooks![0]!.rules
  assert.deepEqual(rulesOf({ group: 'example.com' }), [
    { apiGroups: ['example.com'], apiVersions: ['*'], resources: ['*'], operations: ['CREATE', 'UPDATE'] },
  ])
  assert.throws(() => rulesOf({ category: 'managed' }), /only a cluster knows/)
  assert.equal(rulesOf({ category: 'managed' }, true), undefined)
})

test("any operator's name gives a valid and distinct Service name", () => {
  const names = ['op', 'My_Op', 'my.op', '1', 'x'.repeat(253), 'x'.repeat(252)].map(
    (it) => webhookNames(it).service,
  )
  for (const name of names) assert.match(name, /^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/)
  assert.equal(new Set(names).size, names.length)
})

test('options that cannot work are refused by name', () => {
  const operator = (options: object) => () => defineOperator({ name: 'op', ...options })
  const cases: [() => unknown, RegExp][] = [
    [() => validating(V2!, allow, { timeout: '31s' }), /from 1 s to 30 s/],
    [() => validating(V2!, allow, { name: 'a/b' }), /"name" must be/],
    [() => validating(V2!, allow, { operations: ['PATCH' as never] }), /must list some of/],
    [() => mutating(V2!, allow, { operations: ['DELETE'] }), /use validating/],
    [() => conversion(V1!, spokes), /given twice/],
    [() => conversion(ConfigMap, spokes), /is not a version of/],
    [operator({ webhooks: [allow] }), /must come from/],
    [operator({ webhooks: [validating(V2!, allow), validating(V2!, allow)] }), /give one another "name"/],
    [operator({ webhooks: [conversion(V2!, spokes), conversion(V2!, spokes)] }), /two conversions/],
    [operator({ webhookServer: { manage: true, certDir: '/x' } }), /not both/],
    [operator({ webhookServer: { manage: true, url: 'http://localhost' } }), /must be like/],
    [operator({ webhookServer: { managed: true } }), /no option "managed"/],
  ]
  for (const [act, message] of cases) assert.throws(act, { name: 'UsageError', message })
})

test('a certificate is trusted before it is served and after, and is replaced after a long stop or for a new host', async () => {
  const [day, now] = [86_400_000, Date.now()]
  const needs = { hosts: ['op-webhook.ops.svc'], validity: 90 * day }
  const first = await renewed(undefined, needs, now)
  assert.equal(await renewed(first, needs, now + 29 * day), first)
  const second = await renewed(first, needs, now + 31 * day)
  assert.deepEqual(
    [second.current, second.bundle],
    [first.next, first.current.cert + first.next.cert + second.next.cert],
  )
  const late = await renewed(second, needs, now + 200 * day)
  assert.ok(!second.bundle.includes(late.current.cert))
  const elsewhere = { ...needs, hosts: ['127.0.0.1'] }
  const shared = await renewed(first, elsewhere, now)
  assert.notEqual(shared, first)
  for (const each of [needs, elsewhere]) assert.equal(await renewed(shared, each, now), shared)
})
