import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { controller, defineKind, Pending, task, unstructured } from 'keelson'
import { ClusterRole, ConfigMap, Deployment, EventsV1Event, Secret } from 'keelson/kinds'
import { eventually, runOnce, startCluster } from 'keelson/testing'
import { mutating } from 'keelson/webhook'
import { z } from 'zod'
import { conditionOf, deployment, gate, isWrite, metric, Parent, rig } from './rig.ts'

const Stripped = defineKind({ apiVersion: Parent.apiVersion, kind: 'Stripped', spec: z.object({}) })
const Defaulted = defineKind({
  apiVersion: Parent.apiVersion,
  kind: 'Defaulted',
  spec: z.object({ tier: z.string().optional() }),
})
const Filled = defineKind({
  apiVersion: Parent.apiVersion,
  kind: 'Filled',
  status: z.object({ items: z.array(z.object({ size: z.int().default(1), note: z.string().nullish() })) }),
})
const cluster = await startCluster({ crds: [Parent, Stripped, Defaulted, Filled], controllerManager: false })
after(() => cluster.stop())

const OURS = 'example.com/ours'

describe("an object's life", { concurrency: 6 }, () => {
  test('the finalizer is stored before the first run, and removed alone, only after cleanup returns', async (t) => {
    const r = await rig(t, cluster)
    const seen = []
    let cleanups = 0
    const cleanup = async (_, ctx) => {
      if (++cleanups === 1) throw new Error('not yet')
      if (cleanups === 2)
        await ctx.client.update(Parent, 'a', (draft) => draft.metadata.finalizers.splice(0, 1))
    }
    const reconcile = async ({ metadata }, ctx) =>
      seen.push([metadata.deletionTimestamp, (await ctx.client.get(Parent, 'a')).metadata.finalizers])
    const operator = await r.operate(controller(Parent, { reconcile, finalizer: { name: OURS, cleanup } }))
    await r.parent('a', {}, { finalizers: ['example.com/first', 'example.com/second'] })
    await operator.quiet()
    await r.client.delete(Parent, 'a')
    const { metadata } = await r.until(Parent, 'a', (it) => !it.metadata.finalizers.includes(OURS))
    await operator.quiet()
    assert.deepEqual([metadata.finalizers, cleanups], [['example.com/second'], 2])
    assert.deepEqual(seen, [[undefined, ['example.com/first', 'example.com/second', OURS]]])
  })

  test('`when` keeps the finalizer off other objects, and one that stops matching is cleaned up and released', async (t) => {
    const r = await rig(t, cluster)
    const seen = []
    const operator = await r.operate(
      controller(Parent, {
        when: ({ metadata }) => metadata.labels?.['class'] === 'ours',
        changed: (old, next) => old.metadata.generation !== next.metadata.generation,
        reconcile: async ({ metadata }, ctx) => seen.push(`run ${metadata.name}`) && ctx.get(ConfigMap, 'x'),
        finalizer: { name: OURS, cleanup: ({ metadata }) => seen.push(`cleanup ${metadata.name}`) },
      }),
      { idleTimeout: 0 },
    )
    const theirs = await r.parent('theirs')
    await r.parent('a', {}, { labels: { class: 'ours' } })
    await operator.quiet()
    await r.client.patch(Parent, 'a', { metadata: { labels: { class: 'other' } } })
    await r.until(Parent, 'a', (it) => !it.metadata.finalizers)
    await eventually(() => operator.watches.list().length === 1)
    assert.deepEqual([seen, await r.client.get(Parent, 'theirs')], [['run a', 'cleanup a'], theirs])
  })

  test('an object that its own status takes out of `when` is cleaned up and released', async (t) => {
    const r = await rig(t, cluster)
    let cleanups = 0
    await r.parent('a')
    await r.operate(
      controller(Parent, {
        when: ({ status }) => status?.seen !== 'done',
        reconcile: (_, ctx) => ctx.setStatus({ seen: 'done' }),
        finalizer: { name: OURS, cleanup: () => cleanups++ },
      }),
    )
    await r.until(Parent, 'a', (it) => it.status && !it.metadata.finalizers)
    assert.equal(cleanups, 1)
  })

  test('an object that leaves a narrowed cache is released if `when` rejects it or it is being deleted, else warned of', async (t) => {
    const r = await rig(t, cluster)
    const cleaned = []
    const cleanup = ({ metadata: { name, labels } }) => {
      if (labels.cached === 'yes') throw new Pending()
      if (cleaned.push(name) === 1) throw new Error('once more')
    }
    const operator = await r.operate(
      controller(Parent, {
        when: ({ metadata }) => metadata.labels?.['class'] === 'ours',
        reconcile() {},
        finalizer: { name: OURS, cleanup },
      }),
      { cache: [{ kind: Parent, labels: { cached: 'yes' } }] },
    )
    for (const name of ['rejected', 'deleted', 'moved'])
      await r.parent(name, {}, { labels: { cached: 'yes', class: 'ours' } })
    await operator.quiet()
    await r.client.patch(Parent, 'rejected', { metadata: { labels: { cached: 'no', class: 'other' } } })
    await r.until(Parent, 'rejected', (it) => !it.metadata.finalizers)
    await r.client.delete(Parent, 'deleted')
    for (const name of ['deleted', 'moved'])
      await r.client.patch(Parent, name, { metadata: { labels: { cached: 'no' } } })
    await r.gone(Parent, 'deleted')
    await eventually(async () =>
      (await r.client.list(EventsV1Event, { namespace: r.namespace })).some(
        ({ reason, regarding }) => reason === 'LeftCache' && regarding.name === 'moved',
      ),
    )
    assert.deepEqual(
      [cleaned, (await r.client.get(Parent, 'moved')).metadata.finalizers],
      [['rejected', 'rejected', 'deleted'], [OURS]],
    )
  })

  test('a finalizer that admission takes off again is an error, and not a loop of writes', async (t) => {
    const r = await rig(t, cluster)
    const webhooks = [mutating(Stripped, ({ metadata }) => void metadata.finalizers?.pop())]
    const operator = await r.operate([], {
      name: 'strips',
      webhooks,
      webhookServer: { manage: true, port: 0 },
    })
    await operator.ready
    await r.client.create(Stripped, { metadata: { name: 'a' }, spec: {} })
    await eventually(async () => {
      const patch = { metadata: { finalizers: [OURS] } }
      return !(await r.client.patch(Stripped, 'a', patch, { dryRun: true })).metadata.finalizers
    })
    const { error } = await runOnce(
      controller(Stripped, { reconcile() {}, finalizer: { name: OURS, cleanup() {} } }),
      cluster,
      { name: 'a', namespace: r.namespace },
    )
    assert.match(error.message, /did not store the finalizer example.com\/ours/)
  })

  test("what admission changes in Keelson's own patch is reconciled", async (t) => {
    const r = await rig(t, cluster)
    await r.client.create(Defaulted, { metadata: { name: 'a' }, spec: {} })
    const webhooks = [mutating(Defaulted, ({ spec }) => void (spec.tier ??= 'free'))]
    const operator = await r.operate([], {
      name: 'defaults',
      webhooks,
      webhookServer: { manage: true, port: 0 },
    })
    await operator.ready
    await eventually(async () => !!(await r.client.patch(Defaulted, 'a', {}, { dryRun: true })).spec.tier)
    const reconcile = ({ spec }, ctx) =>
      ctx.apply(ConfigMap, { metadata: { name: 'child' }, data: { tier: spec.tier ?? 'none' } })
    operator.add(controller(Defaulted, { reconcile }))
    await r.until(ConfigMap, 'child', ({ data }) => data.tier === 'free')
  })

  test('two controllers of a kind cannot keep the same finalizer', async (t) => {
    const r = await rig(t, cluster)
    const keeping = (name, kind) =>
      controller(kind, { name, reconcile() {}, finalizer: { name: OURS, cleanup() {} } })
    const [first, second] = [keeping('a', Parent), keeping('b', unstructured(Parent))]
    const refusal = /"a" and "b" both keep the finalizer example.com\/ours on Parent/
    await assert.rejects(r.operate([first, second]), refusal)
    const operator = await r.operate([first, keeping('c', Stripped)])
    assert.throws(() => operator.add(second), refusal)
  })

  test("a guarded write through ctx.client to the key's own object does not wake it, and another's change does", async (t) => {
    const r = await rig(t, cluster)
    let runs = 0
    const reconcile = async (_, { client }) => {
      const seen = String(++runs)
      if (runs === 1) await r.touch('a')
      await client.update(Parent, 'a', (draft) => (draft.metadata.labels = { seen }))
      const { metadata } = await client.update(Parent, 'a', (draft) => (draft.status = { seen }), {
        subresource: 'status',
      })
      await client.patch(Parent, 'a', {
        metadata: { resourceVersion: metadata.resourceVersion, labels: null },
      })
    }
    await r.parent('a')
    const operator = await r.operate(controller(Parent, { reconcile }))
    await eventually(() => runs >= 2)
    await operator.quiet()
    assert.equal(runs, 2)
  })

  for (const [how, edit] of Object.entries({
    'ctx.client': (ctx) => ctx.client.update(Parent, 'a', (draft) => (draft.spec.value = 'filled')),
    'ctx.apply': (ctx) =>
      ctx.apply(Parent, { metadata: { name: 'a' }, spec: { value: 'filled' } }, { owned: false }),
  })) {
    test(`a run that edits its own spec by ${how} is followed by one that observes that generation`, async (t) => {
      const r = await rig(t, cluster)
      await r.parent('a')
      await r.operate(controller(Parent, { condition: 'Synced', reconcile: (_, ctx) => edit(ctx) }))
      await r.until(Parent, 'a', (it) => conditionOf(it)?.observedGeneration === 2)
    })
  }

  test('the methods of ctx work when taken off it', async (t) => {
    const r = await rig(t, cluster)
    await r.parent('a')
    const parents = controller(Parent, {
      async reconcile(_, { apply, ensure, create, delete: remove, get, list, prune, start, ...more }) {
        await apply(ConfigMap, { metadata: { name: 'applied' } })
        await ensure(ConfigMap, 'ensured', () => ({}))
        await create(ConfigMap, { metadata: { name: 'created' } })
        await remove(ConfigMap, 'created')
        await prune()
        start(task('started', { run() {} }))
        const { setStatus, setCondition, flushStatus, event, requeueAfter } = more
        const found = [await get(ConfigMap, 'applied'), ...(await list(ConfigMap))]
        setStatus({ seen: found.map(({ metadata }) => metadata.name).join() })
        setCondition({ type: 'Ready', status: true })
        await flushStatus()
        event({ reason: 'Done' })
        requeueAfter('1h')
      },
    })
    assert.equal((await runOnce(parents, cluster, { name: 'a', namespace: r.namespace })).error, undefined)
    assert.equal((await r.client.get(Parent, 'a')).status.seen, 'applied,applied,ensured')
  })

  test('a call that nobody awaited fails the run if it fails', async (t) => {
    const r = await rig(t, cluster)
    await r.parent('a')
    const reconcile = (_, ctx) => void ctx.apply(ConfigMap, { metadata: { name: 'Not a name' } })
    const { outcome, error } = await runOnce(controller(Parent, { reconcile }), cluster, {
      name: 'a',
      namespace: r.namespace,
    })
    assert.deepEqual([outcome, error?.name], ['error', 'InvalidError'])
  })

  test('ctx.start keeps a controller through a failure, and stops it after a success without it or with its key', async (t) => {
    const r = await rig(t, cluster)
    let starts = 0
    const reconcile = ({ spec }, ctx) => {
      if (spec.value === 'wait') throw new Pending()
      if (spec.value === 'on') ctx.start(task('started', { reads: [ConfigMap], run: () => starts++ }))
    }
    const operator = await r.operate(controller(Parent, { reconcile }), { idleTimeout: 0 })
    const watches = (count) => eventually(() => operator.watches.list().length === count)
    const set = (value) => r.client.patch(Parent, 'a', { spec: { value } }).then(operator.quiet)
    await r.parent('a')
    for (const value of ['on', 'wait', 'on']) await set(value)
    assert.deepEqual([starts, operator.watches.list().length], [1, 2])
    await set('off')
    await watches(1)
    await set('on')
    assert.equal(starts, 2)
    await r.client.delete(Parent, 'a')
    await watches(1)
  })

  test('a namesake does not inherit the controller that its predecessor started', async (t) => {
    const r = await rig(t, cluster)
    const [held, ran] = [gate(), []]
    const reconcile = ({ spec }, ctx) => {
      ctx.start(task('started', { run: () => ran.push(spec.value) }))
      return held.pass()
    }
    const operator = await r.operate(controller(Parent, { reconcile }))
    await r.parent('a', { value: 'first' })
    await eventually(() => ran.length === 1)
    await r.client.delete(Parent, 'a')
    await r.parent('a', { value: 'second' })
    await eventually(
      async () => (await metric(operator, 'keelson_watch_events_total', { type: 'deleted' })) === 1,
    )
    using parents = operator.watches.acquire(Parent)
    await eventually(async () => !!(await parents.get({ name: 'a', namespace: r.namespace })))
    held.open()
    await eventually(() => assert.deepEqual(ran, ['first', 'second']))
  })

  test("a sharded key cannot start a leader's controller", async (t) => {
    const r = await rig(t, cluster)
    const { metadata } = await r.parent('a')
    const starting = (runOn) =>
      controller(Parent, {
        runOn: 'shards',
        reconcile: (_, ctx) => ctx.start(task('t', { runOn, run() {} })),
      })
    assert.match((await runOnce(starting('leader'), cluster, metadata)).error.message, /runOn: 'shards'/)
    assert.equal((await runOnce(starting('shards'), cluster, metadata)).outcome, 'success')
  })

  test('a controller of Secrets fetches only those that `when` accepts', async (t) => {
    const r = await rig(t, cluster)
    const seen = []
    for (const name of ['ours', 'theirs'])
      await r.client.create(Secret, { metadata: { name }, stringData: { key: name } })
    const operator = await r.operate(
      controller(Secret, {
        when: ({ metadata }) => metadata.name === 'ours',
        reconcile: ({ data }) => seen.push(atob(data.key)),
      }),
    )
    await operator.quiet()
    assert.deepEqual([seen, r.proxy.count({ verb: 'get', resource: 'secrets' })], [['ours'], 1])
  })

  test('setStatus merges at the top, undefined removes, and a run writes once or not at all', async (t) => {
    const r = await rig(t, cluster)
    await r.parent('a')
    await r.client.patch(
      Parent,
      'a',
      { status: { other: 'kept', seen: 'old', nested: { a: '1', b: '2' } } },
      { subresource: 'status' },
    )
    const parents = controller(Parent, {
      reconcile(_, ctx) {
        ctx.setStatus({ seen: 'first' })
        ctx.setStatus({ seen: undefined, nested: { a: '1' } })
      },
    })
    const ref = { name: 'a', namespace: r.namespace }
    const first = await runOnce(parents, cluster, ref)
    assert.deepEqual(
      [first.outcome, first.writes.map((it) => `${it.verb} ${it.kind}/${it.subresource}`)],
      ['success', ['patch Parent/status']],
    )
    assert.deepEqual((await r.client.get(Parent, 'a')).status, {
      other: 'kept',
      nested: { a: '1' },
      observedGeneration: 1,
    })
    assert.deepEqual((await runOnce(parents, cluster, ref)).writes, [])
    await assert.rejects(runOnce(parents, cluster, { ...ref, name: 'absent' }), /There is no .*absent/)
  })

  test('a status that the server fills in or trims is not written on every run, and drift is repaired', async (t) => {
    const r = await rig(t, cluster)
    await r.client.create(Filled, { metadata: { name: 'a' } })
    const reconcile = (_, ctx) => ctx.setStatus({ items: [{ note: null }] })
    const operator = await r.operate(controller(Filled, { reconcile }))
    for (let edit = 0; edit < 4; edit++) await operator.quiet().then(() => r.touch('a', Filled))
    await operator.quiet()
    assert.equal(r.proxy.count(isWrite), 2)
    await r.client.patch(Filled, 'a', { status: { items: [{ size: 2 }] } }, { subresource: 'status' })
    await r.until(Filled, 'a', ({ status }) => status.items[0].size === 1)
  })

  test('a status that the server refuses turns the condition false, with the cause', async (t) => {
    const r = await rig(t, cluster)
    await r.parent('a')
    const messageAfter = async (reconcile) => {
      const parents = controller(Parent, { condition: 'Synced', reconcile: (_, ctx) => reconcile(ctx) })
      await runOnce(parents, cluster, { name: 'a', namespace: r.namespace })
      const { status, message } = conditionOf(await r.client.get(Parent, 'a'))
      return `${status} ${message}`
    }
    assert.equal(await messageAfter(() => {}), 'True ')
    assert.match(await messageAfter((ctx) => ctx.setStatus({ seen: 1 })), /^False .*status\.seen/)
    assert.match(
      await messageAfter((ctx) => ctx.setStatus({ sen: 'x' })),
      /^False .*\(status\): strict decoding error: unknown field "status\.sen"/,
    )
    assert.match(
      await messageAfter(() => Promise.reject(new Pending('', { reason: 'not yet' }))),
      /^False .*CamelCase/,
    )
  })

  test('asking on every run for a time that has passed is no busy loop', async (t) => {
    const r = await rig(t, cluster)
    const times = []
    const run = (ctx) => ctx.requeueAfter(times.push(performance.now()) === 1 ? new Date(0) : -1)
    await r.operate(task('late', { run }))
    await eventually(() => times.length >= 3)
    assert.ok(times[2] - times[0] > 900)
  })

  test('the same condition on every run settles, and its transition time moves only with its status', async (t) => {
    const r = await rig(t, cluster)
    const lastTransitionTime = '2020-01-01T00:00:00Z'
    await r.parent('a', { value: 'up' })
    const conditions = [{ type: 'Ready', status: 'True', reason: 'Old', message: '', lastTransitionTime }]
    await r.client.patch(Parent, 'a', { status: { conditions } }, { subresource: 'status' })
    const operator = await r.operate(
      controller(Parent, {
        reconcile: ({ spec }, ctx) => ctx.setCondition({ type: 'Ready', status: spec.value === 'up' }),
      }),
    )
    for (let edit = 0; edit < 3; edit++) await operator.quiet().then(() => r.touch('a'))
    await operator.quiet()
    assert.equal(
      r.proxy.count((it) => isWrite(it) && it.status === 200),
      1,
    )
    assert.deepEqual(conditionOf(await r.client.get(Parent, 'a'), 'Ready'), {
      ...conditions[0],
      reason: 'Ready',
      observedGeneration: 1,
    })
    await r.client.patch(Parent, 'a', { spec: { value: 'down' } })
    const down = await r.until(Parent, 'a', (it) => conditionOf(it, 'Ready').reason === 'NotReady')
    assert.notEqual(conditionOf(down, 'Ready').lastTransitionTime, lastTransitionTime)
  })

  test('a condition on a built-in kind, which stores no generation in it, is written once', async (t) => {
    const r = await rig(t, cluster)
    await r.client.create(Deployment, deployment())
    const checks = controller(Deployment, { condition: 'Checked', reconcile() {} })
    const ref = { name: 'child', namespace: r.namespace }
    assert.equal((await runOnce(checks, cluster, ref)).writes.length, 1)
    assert.equal((await runOnce(checks, cluster, ref)).writes.length, 0)
    assert.equal((await r.client.get(Deployment, 'child')).status.observedGeneration, undefined)
  })

  test('flushStatus writes in mid-run, and observedGeneration is that of the object the run was given', async (t) => {
    const r = await rig(t, cluster)
    const held = gate()
    const reconcile = async ({ spec }, ctx) => {
      if (spec.value) throw new Pending()
      ctx.setStatus({ seen: 'working' })
      await ctx.flushStatus()
      await held.pass()
      ctx.setStatus({ seen: 'done' })
    }
    const operator = await r.operate(controller(Parent, { reconcile }))
    await r.parent('a')
    await held.reached
    assert.deepEqual((await r.client.patch(Parent, 'a', { spec: { value: 'new' } })).status, {
      seen: 'working',
    })
    held.open()
    await operator.quiet()
    assert.deepEqual((await r.client.get(Parent, 'a')).status, { seen: 'done', observedGeneration: 1 })
  })

  for (const namesake of [false, true]) {
    for (const step of ['status', 'adding a finalizer', 'removing a finalizer']) {
      test(`${step} on a stale copy ${namesake ? 'does not reach a namesake' : 'does not revive the object'}`, async (t) => {
        const r = await rig(t, cluster)
        await r.parent('a', { value: 'old' }, { finalizers: step === 'adding a finalizer' ? [] : [OURS] })
        if (step === 'removing a finalizer') await r.client.delete(Parent, 'a')
        let replacement
        const replace = async () => {
          r.proxy.delayResponse({ verb: 'watch' }, { ms: Infinity })
          await r.client.patch(Parent, 'a', { metadata: { finalizers: null } })
          await r.client.delete(Parent, 'a')
          if (namesake)
            replacement = await r.parent(
              'a',
              { value: 'new' },
              { finalizers: step === 'adding a finalizer' ? [] : [OURS] },
            )
        }
        const fault = r.proxy.before(isWrite, replace, { times: 1 })
        const reconcile = ({ spec }, ctx) => ctx.setStatus({ seen: spec.value })
        const operator = await r.operate(
          controller(Parent, { reconcile, finalizer: { name: OURS, cleanup() {} } }),
        )
        await eventually(
          async () => fault.hits === 1 && (await metric(operator, 'controller_runtime_active_workers')) === 0,
        )
        assert.deepEqual(await r.client.get(Parent, 'a'), replacement)
        assert.equal(await metric(operator, 'controller_runtime_reconcile_errors_total'), 0)
      })
    }
  }

  test('an object that fails its schema says so, keeps its children, can be finalized, and runs once repaired', async (t) => {
    const r = await rig(t, cluster)
    const Strict = defineKind({ ...Parent.definition, spec: z.object({ value: z.string().max(3) }) })
    const cleaned = []
    const reconcile = async ({ metadata, spec }, ctx) => {
      await ctx.apply(ConfigMap, { metadata: { name: metadata.name }, data: { value: spec.value } })
      await ctx.prune()
    }
    const operator = await r.operate(
      controller(Strict, {
        reconcile,
        condition: 'Synced',
        finalizer: { name: OURS, cleanup: ({ spec }) => cleaned.push(spec.value) },
      }),
    )
    for (const name of ['a', 'b']) await r.parent(name, { value: 'ok' })
    await operator.quiet()
    for (const name of ['a', 'b']) await r.client.patch(Parent, name, { spec: { value: 'too long' } })
    const broken = await r.until(Parent, 'a', (it) => conditionOf(it)?.reason === 'InvalidObject')
    assert.match(conditionOf(broken).message, /Parent .*\/a does not fit its schema: spec\.value/)
    await r.client.delete(Parent, 'b')
    await r.gone(Parent, 'b')
    assert.deepEqual([cleaned, await r.names(ConfigMap)], [['too long'], ['a', 'b']])
    await r.client.patch(Parent, 'a', { spec: { value: 'new' } })
    await r.until(ConfigMap, 'a', ({ data }) => data.value === 'new')
  })

  test('events take any name, scope and length of text', async (t) => {
    const r = await rig(t, cluster)
    const name = `system:Odd_name:${r.namespace}`
    await r.client.create(ClusterRole, { metadata: { name } })
    const reconcile = (_, ctx) => ctx.event({ reason: 'Noticed', message: 'é'.repeat(600) })
    const { writes } = await runOnce(controller(unstructured(ClusterRole), { reconcile }), cluster, name)
    const event = await r.client.get(EventsV1Event, writes[0])
    assert.deepEqual(
      [event.metadata.namespace, event.type, event.regarding.name, event.note],
      ['default', 'Normal', name, 'é'.repeat(512)],
    )
  })

  test("a failure that quotes a Secret's value reaches no log, event or condition", async (t) => {
    const r = await rig(t, cluster)
    await r.client.create(Secret, {
      metadata: { name: 'db' },
      stringData: { password: 'correct-horse/battery-staple' },
    })
    const reconcile = async ({ spec }, ctx) => {
      const password = atob((await ctx.get(Secret, 'db')).data.password)
      if (spec.value === 'parse') JSON.parse(password)
      throw Object.assign(
        new Error(`cannot log in with ${password} at db://u:${encodeURIComponent(password)}@db`),
        { request: { password } },
      )
    }
    await r.operate(controller(Parent, { reconcile, condition: 'Synced' }))
    for (const value of ['parse', 'login']) await r.parent(value, { value })
    await eventually(
      async () => (await r.names(EventsV1Event)).length === 2 && r.logs.filter(({ err }) => err).length === 2,
    )
    const told = JSON.stringify([
      r.logs,
      await r.client.list(EventsV1Event, { namespace: r.namespace }),
      await r.client.list(Parent, { namespace: r.namespace }),
    ])
    assert.match(told, /cannot log in with \[redacted\]/)
    assert.doesNotMatch(told, /correct-h/)
  })
})
