import assert from 'node:assert/strict'
import { hash } from 'node:crypto'
import { after, describe, test } from 'node:test'
import { controller, defineKind, NotFoundError, NotOwnedError, unstructured } from 'keelson'
import {
  ConfigMap,
  Deployment,
  Job,
  NetworkPolicy,
  RoleBinding,
  Secret,
  Service,
  StatefulSet,
} from 'keelson/kinds'
import { eventually, runOnce, startCluster } from 'keelson/testing'
import { z } from 'zod'
import { deployment, isWrite, metric, Parent, rig } from './rig.ts'

const Loose = defineKind({
  apiVersion: 'test.keelson.dev/v1',
  kind: 'Loose',
  spec: z.looseObject({}),
  status: z.object({}),
})
const cluster = await startCluster({ crds: [Parent, Loose], controllerManager: false })
after(() => cluster.stop())

/** Runs `act` as one reconcile of a parent, by an operator that has just started. */
async function once(r, act, name = 'a') {
  let value
  if (!(await r.client.get(Parent, name))) await r.parent(name)
  const parents = controller(Parent, { reconcile: async (parent, ctx) => (value = await act(ctx, parent)) })
  const result = await runOnce(parents, cluster, { name, namespace: r.namespace })
  return {
    ...result,
    value,
    sent: result.writes.filter(({ kind }) => kind !== 'Parent' && kind !== 'Event').length,
  }
}

const child = (rest, metadata = {}) => ({ metadata: { name: 'child', ...metadata }, ...rest })
const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'r' }
const claims = [
  {
    metadata: { name: 'data' },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  },
]
const env = (...names) => ({ env: names.map((name) => ({ name, value: name })) })

/** A body, a drift to repair, and how many no-op applies a restart may cost. */
const SETTLING = [
  [
    'a Deployment with defaulted keys and zero values',
    Deployment,
    deployment('1', { ports: [{ containerPort: 80 }], stdin: false, ...env('B', 'A') }),
    (it) => (it.spec.template.spec.containers[0].env[0].value = 'x'),
    0,
  ],
  [
    'a Service with one port for two protocols',
    Service,
    child({
      spec: {
        ports: [
          { name: 't', port: 53 },
          { name: 'u', port: 53, protocol: 'UDP' },
        ],
      },
    }),
    (it) => it.spec.ports.pop(),
    0,
  ],
  ['a Secret with stringData', Secret, child({ stringData: { a: 'é' } }), (it) => (it.data.a = 'eA=='), 0],
  [
    'empty labels, a status and an integer past 2^53',
    Loose,
    child({ spec: { n: 2n ** 63n - 1n, list: [], map: {} }, status: {} }, { labels: {}, finalizers: [] }),
    (it) => (it.spec.n = 1),
    0,
  ],
  [
    'empty subjects',
    RoleBinding,
    child({ roleRef, subjects: [] }),
    (it) => (it.subjects = [{ kind: 'User', name: 'x' }]),
    0,
  ],
  [
    'a CPU of 1000m',
    Deployment,
    deployment('1000m'),
    (it) => (it.spec.template.spec.containers[0].resources.requests.cpu = '2'),
    1,
  ],
  [
    'defaults inside an atomic list',
    NetworkPolicy,
    child({ spec: { podSelector: {}, ingress: [{ ports: [{ port: 80 }] }] } }),
    (it) => it.spec.ingress.push({}),
    1,
  ],
  [
    'volume claim templates',
    StatefulSet,
    child({ spec: { ...deployment().spec, replicas: 1, volumeClaimTemplates: claims } }),
    (it) => (it.spec.replicas = 5),
    1,
  ],
]

describe('applying children', { concurrency: 6 }, () => {
  for (const [what, kind, body, drift, restartCost] of SETTLING) {
    test(`writes stop for ${what}, and drift is repaired`, async (t) => {
      const r = await rig(t, cluster)
      const applies = () => r.proxy.count((it) => isWrite(it) && it.name === 'child')
      const content = async () => {
        const { metadata: _, ...rest } = await r.client.get(kind, 'child')
        return JSON.stringify(rest)
      }
      const operator = await r.operate(controller(Parent, { reconcile: (_, ctx) => ctx.apply(kind, body) }))
      await r.parent('a')
      await r.exists(kind, 'child')
      const wanted = await content()
      await operator.quiet()
      await r.client.patch(kind, 'child', { metadata: { labels: { by: 'another' } } })
      await operator.quiet()
      assert.deepEqual([applies(), await metric(operator, 'keelson_skipped_writes_total')], [1, 1])
      await r.client.update(kind, 'child', drift)
      await operator.quiet()
      await r.touch('a')
      await operator.quiet()
      assert.deepEqual([applies(), await content()], [2, wanted])
      await operator.stop()
      const { metadata } = await r.client.get(kind, 'child')
      assert.equal((await once(r, (ctx) => ctx.apply(kind, body))).sent, restartCost)
      assert.deepEqual((await r.client.get(kind, 'child')).metadata, metadata)
    })
  }

  const selecting = (matchLabels) => child({ spec: { podSelector: matchLabels ? { matchLabels } : {} } })
  for (const [what, kind, before, next, read, expected] of [
    [
      'a key dropped from stringData',
      Secret,
      child({ stringData: { a: '1', b: '2' } }),
      child({ stringData: { a: '1' } }),
      (it) => it.data,
      { a: 'MQ==' },
    ],
    [
      'an atomic value narrowed',
      NetworkPolicy,
      selecting({ a: '1', b: '2' }),
      selecting({ a: '1' }),
      (it) => it.spec.podSelector,
      { matchLabels: { a: '1' } },
    ],
    [
      'an atomic value emptied',
      NetworkPolicy,
      selecting({ a: '1' }),
      selecting(),
      (it) => it.spec.podSelector,
      {},
    ],
    [
      'a keyed list reordered',
      Deployment,
      deployment('1', env('A', 'B')),
      deployment('1', env('B', 'A')),
      (it) => it.spec.template.spec.containers[0].env[0].name,
      'B',
    ],
    [
      'a protocol left to its default',
      Service,
      child({ spec: { ports: [{ port: 53, protocol: 'UDP' }] } }),
      child({ spec: { ports: [{ port: 53 }] } }),
      (it) => it.spec.ports.map(({ protocol }) => protocol),
      ['TCP'],
    ],
    [
      'the last digit of a large integer',
      Loose,
      child({ spec: { n: 2n ** 62n } }),
      child({ spec: { n: 2n ** 62n + 1n } }),
      (it) => JSON.stringify(it.spec),
      '{"n":4611686018427387905}',
    ],
  ]) {
    test(`${what} is a change, also after a restart`, async (t) => {
      const r = await rig(t, cluster)
      await once(r, (ctx) => ctx.apply(kind, before))
      assert.deepEqual(read((await once(r, (ctx) => ctx.apply(kind, next))).value), expected)
      assert.equal((await once(r, (ctx) => ctx.apply(kind, next))).sent, 0)
    })
  }

  test('a child gets the namespace, a controller reference and the field manager, and no copied identity', async (t) => {
    const r = await rig(t, cluster)
    await r.parent('a', {}, { labels: { team: 'x', 'keelson.dev/owner-uid': 'grandparent' } })
    const { value } = await once(r, (ctx, parent) =>
      ctx.apply(ConfigMap, { metadata: { ...parent.metadata, name: 'child' } }),
    )
    const { uid } = (await r.client.get(Parent, 'a')).metadata
    assert.deepEqual(value.metadata.ownerReferences, [
      {
        apiVersion: Parent.apiVersion,
        kind: 'Parent',
        name: 'a',
        uid,
        controller: true,
        blockOwnerDeletion: true,
      },
    ])
    assert.deepEqual(
      [value.metadata.namespace, value.metadata.labels, value.metadata.managedFields],
      [r.namespace, { team: 'x' }, undefined],
    )
    assert.equal(
      await cluster.kubectl([
        'get',
        '-n',
        r.namespace,
        'cm/child',
        '--show-managed-fields',
        '-o',
        'jsonpath={..manager}',
      ]),
      'keelson/test/parent',
    )
  })

  test("apply, ensure and delete refuse an object that is not the parent's, and adopt takes only a free one", async (t) => {
    const r = await rig(t, cluster)
    const free = await r.client.create(ConfigMap, child({ data: { theirs: '1' } }))
    for (const act of [
      (ctx) => ctx.apply(ConfigMap, child({})),
      (ctx) => ctx.ensure(ConfigMap, 'child', () => ({})),
      (ctx) => ctx.delete(ConfigMap, 'child'),
    ]) {
      assert.ok((await once(r, act)).error instanceof NotOwnedError)
    }
    assert.deepEqual(await r.client.get(ConfigMap, 'child'), free)
    const adopt = (ctx) => ctx.apply(ConfigMap, child({ data: { ours: '2' } }), { adopt: true })
    assert.deepEqual((await once(r, adopt)).value.data, { theirs: '1', ours: '2' })
    assert.match((await once(r, adopt, 'b')).error.message, /belongs to Parent a/)
    assert.deepEqual(
      (
        await once(r, async (ctx) => [
          await ctx.delete(ConfigMap, 'child'),
          await ctx.delete(ConfigMap, 'child'),
          await ctx.get(ConfigMap, 'child'),
        ])
      ).value,
      [true, false, undefined],
    )
  })

  for (const [race, existed, act] of [
    ['appears before an apply', false, (ctx) => ctx.apply(ConfigMap, child({ data: { ours: '2' } }))],
    ['replaces ours before an apply', true, (ctx) => ctx.apply(ConfigMap, child({ data: { ours: '2' } }))],
    ['replaces ours before a delete', true, (ctx) => ctx.delete(ConfigMap, 'child')],
    ['replaces ours before a prune', true, (ctx) => ctx.prune().then(() => ctx.delete(ConfigMap, 'child'))],
  ]) {
    test(`someone else's object that ${race} is left alone`, async (t) => {
      const r = await rig(t, cluster)
      await once(r, (ctx) => existed && ctx.apply(ConfigMap, child({ data: { ours: '1' } })))
      let [theirs, error] = []
      const intrude = async () => {
        r.proxy.delayResponse({ verb: 'watch' }, { ms: Infinity })
        await r.client.delete(ConfigMap, 'child')
        theirs = await r.client.create(ConfigMap, child({ data: { theirs: '1' } }))
      }
      r.proxy.before((it) => isWrite(it) && it.name === 'child', intrude, { times: 1 })
      await r.operate(controller(Parent, { reconcile: (_, ctx) => act(ctx).catch((it) => (error ??= it)) }))
      await eventually(() => error !== undefined)
      assert.ok(error instanceof NotOwnedError, error.stack)
      assert.deepEqual(await r.client.get(ConfigMap, 'child'), theirs)
    })
  }

  test('ensure makes an object once, and a namesake parent adopts a retained one without changing it', async (t) => {
    const r = await rig(t, cluster)
    let made = 0
    const password = (options) => (ctx) =>
      ctx.ensure(Secret, 'child', () => ({ stringData: { password: `p${++made}` } }), options)
    const first = await once(r, password({ retain: true }))
    assert.deepEqual(
      [first.value.metadata.ownerReferences, (await once(r, password({ retain: true }))).sent],
      [undefined, 0],
    )
    await r.client.delete(Parent, 'a')
    assert.ok((await once(r, password({ retain: true }))).error instanceof NotOwnedError)
    const { value } = await once(r, password({ adopt: true }))
    assert.deepEqual(
      [value.data, made, value.metadata.ownerReferences.length, value.metadata.labels],
      [first.value.data, 1, 1, undefined],
    )
  })

  test('{ owned: false } manages fields for each parent apart, and never creates', async (t) => {
    const r = await rig(t, cluster)
    const share = (data) => (ctx) => ctx.apply(ConfigMap, child({ data }), { owned: false })
    assert.ok((await once(r, share({ a: '1' }))).error instanceof NotFoundError)
    await r.client.create(ConfigMap, child({ data: { theirs: '0' } }))
    await once(r, share({ a: '1', extra: '1' }))
    await once(r, share({ b: '2' }), 'b')
    const { value } = await once(r, share({ a: '1' }))
    assert.deepEqual(
      [value.data, value.metadata.ownerReferences],
      [{ theirs: '0', a: '1', b: '2' }, undefined],
    )
    assert.equal((await once(r, share({ a: '1' }))).sent, 0)
    assert.deepEqual((await once(r, (ctx) => ctx.prune())).value, [])
  })

  test('"list the children, create one if none" makes one, however late the watch is', async (t) => {
    const r = await rig(t, cluster)
    const reconcile = async (_, ctx) => {
      const labels = { of: 'a' }
      if ((await ctx.list(ConfigMap, { labels })).length === 0)
        await ctx.create(ConfigMap, { metadata: { generateName: 'c-', labels } })
    }
    const operator = await r.operate(controller(Parent, { reconcile, owns: [ConfigMap] }))
    await operator.ready
    const late = r.proxy.delayResponse({ verb: 'watch', resource: 'configmaps' }, { ms: Infinity })
    await r.parent('a')
    for (let runs = 1; runs <= 5; runs++) {
      await eventually(async () => (await metric(operator, 'controller_runtime_reconcile_total')) >= runs)
      await r.touch('a')
    }
    late[Symbol.dispose]()
    await operator.quiet()
    assert.equal((await r.names(ConfigMap)).length, 1)
  })

  test('a zero is applied over a null, also by an operator that has just started', async (t) => {
    const r = await rig(t, cluster)
    const Budget = unstructured({ apiVersion: 'policy/v1', kind: 'PodDisruptionBudget' })
    const apply = (spec) => once(r, (ctx) => ctx.apply(Budget, child({ spec })))
    const { annotations } = (await apply({ selector: null, maxUnavailable: null })).value.metadata
    const digest = (text) => hash('sha256', text).slice(0, 16)
    assert.deepEqual(annotations, {
      [`keelson.dev/nulls.${digest('keelson/test/parent')}`]: digest('/spec/maxUnavailable,/spec/selector'),
    })
    for (const [spec, stored] of [
      [{ maxUnavailable: 0, selector: null }, { maxUnavailable: 0 }],
      [
        { maxUnavailable: 0, selector: {} },
        { maxUnavailable: 0, selector: {} },
      ],
    ]) {
      assert.deepEqual((await apply(spec)).value.spec, stored)
      assert.equal((await apply(spec)).sent, 0)
    }
    assert.equal((await r.client.get(Budget, 'child')).metadata.annotations, undefined)
  })

  test("a child without its narrowed cache's labels is an error, unless the server adds them", async (t) => {
    const r = await rig(t, cluster)
    const [errors, labels] = [[], { team: 'a' }]
    const { spec } = deployment().spec.template
    const template = { metadata: { labels }, spec: { ...spec, restartPolicy: 'Never' } }
    const reconcile = async (_, ctx) => {
      await ctx.apply(Job, child({ spec: { template } }))
      await ctx.apply(ConfigMap, child({}, { labels }))
      await ctx.apply(ConfigMap, child({})).catch((error) => errors.push(error))
      await ctx.ensure(ConfigMap, 'other', () => ({})).catch((error) => errors.push(error))
    }
    await r.operate(controller(Parent, { reconcile }), {
      cache: [ConfigMap, Job].map((kind) => ({ kind, labels })),
    })
    await r.parent('a')
    await eventually(() => errors.length >= 2)
    for (const error of errors) assert.match(String(error), /^NotCachedError: The child ConfigMap .*"team=a"/)
  })

  test('a child that has left a narrowed cache is still repaired', async (t) => {
    const r = await rig(t, cluster)
    const labels = { managed: 'yes' }
    const reconcile = (_, ctx) => ctx.apply(unstructured(ConfigMap), child({}, { labels }))
    await r.operate(controller(Parent, { reconcile }), { cache: [{ kind: ConfigMap, labels }] })
    await r.parent('a')
    const { uid } = (await r.exists(ConfigMap, 'child')).metadata
    await r.client.patch(ConfigMap, 'child', { metadata: { labels: null } })
    await r.until(
      ConfigMap,
      'child',
      ({ metadata }) => metadata.labels?.managed === 'yes' && metadata.uid === uid,
    )
  })
})

test('text that YAML would misread is applied as it is', async (t) => {
  const r = await rig(t, cluster)
  const data = { text: 'a\u007fb \u0085 c\u0099d \u2028 e \u2029 \ufefff\ufffe\uffff😀' }
  assert.deepEqual((await once(r, (ctx) => ctx.apply(ConfigMap, child({ data })))).value.data, data)
  assert.deepEqual((await r.client.apply(ConfigMap, { metadata: { name: 'direct' }, data })).data, data)
})
