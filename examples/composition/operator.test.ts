import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { ConfigMap } from 'keelson/kinds'
import { eventually, startCluster } from 'keelson/testing'
import { conditionOf, isWrite, metric, rig } from '../../test/reconciler/rig.ts'
import { Bucket, Database } from './cloud.ts'
import { compositeKind, Composition, Definition } from './kinds.ts'
import { definitions } from './operator.ts'

setFlagsFromString('--expose-gc')
const collectGarbage = runInNewContext('gc')

const cluster = await startCluster({
  crds: [Definition, Composition, Database, Bucket],
  controllerManager: false,
})
after(() => cluster.stop())

const App = compositeKind({ apiVersion: 'platform.example.com/v1', kind: 'App' })
const CHILD_RESOURCES = ['databases.cloud.example.com', 'buckets.cloud.example.com', 'configmaps']
const names = Array.from({ length: 200 }, (_, at) => `app-${at}`)
const slowly = (check) => eventually(check, { timeout: 120_000, interval: 250 })

test('200 composites hold three child watches, wake only for what they use, and release everything', async (t) => {
  const r = await rig(t, cluster)
  const watches = () => Promise.all(CHILD_RESOURCES.map((resource) => cluster.openWatches(resource)))
  const idle = await watches()
  const operate = () => r.operate(definitions, { idleTimeout: 0 })
  let operator = await operate()
  const runs = () =>
    metric(operator, 'controller_runtime_reconcile_total', { controller: 'apps.platform.example.com' })
  const runsAfter = async (change) => {
    await operator.quiet()
    const before = await runs()
    await change()
    await operator.quiet()
    return (await runs()) - before
  }
  const provision = (name) => {
    const conditions = [
      {
        type: 'Ready',
        status: 'True',
        reason: 'Up',
        message: '',
        lastTransitionTime: '2027-01-01T00:00:00Z',
      },
    ]
    return r.client.patch(
      Database,
      `${name}-db`,
      { status: { endpoint: `${name}.internal`, conditions } },
      { subresource: 'status' },
    )
  }

  await cluster.kubectl(['apply', '-f', `${import.meta.dirname}/platform.yaml`])
  await cluster.kubectl(['wait', '--for=condition=Synced', 'definition/apps'])
  await Promise.all(
    names.map((name) =>
      r.client.create(App, {
        metadata: { name },
        spec: { composition: name === 'app-0' ? 'later' : 'app-with-database', size: 's' },
      }),
    ),
  )
  await slowly(async () => (await r.names(Bucket)).length === 199)

  await t.test('a Composition that was read while absent wakes its reader', async () => {
    const { spec } = await r.client.get(Composition, 'app-with-database')
    assert.equal(
      await runsAfter(() => r.client.create(Composition, { metadata: { name: 'later' }, spec })),
      1,
    )
    assert.equal((await r.names(Bucket)).length, 200)
  })

  await t.test(
    "a child's status wakes its own composite and no other, and reaches another child",
    async () => {
      assert.equal(await runsAfter(() => provision('app-7')), 1)
      assert.deepEqual((await r.client.get(ConfigMap, 'app-7-settings')).data, {
        DATABASE_HOST: 'app-7.internal',
      })
      const ready = (await r.client.list(App)).filter((app) => conditionOf(app, 'Ready').status === 'True')
      assert.deepEqual(
        ready.map(({ metadata }) => metadata.name),
        ['app-7'],
      )
    },
  )

  await t.test('there is one watch for each child kind', async () => {
    await Promise.all(names.map(provision))
    await slowly(async () =>
      (await r.client.list(App)).every((app) => conditionOf(app, 'Ready').status === 'True'),
    )
    assert.deepEqual(
      await watches(),
      idle.map((count) => count + 1),
    )
  })

  await t.test('an edit of a Composition wakes all that use it', async () => {
    assert.equal(await runsAfter(() => r.touch('app-with-database', Composition)), 199)
  })

  await t.test('a restart writes nothing', async () => {
    await operator.stop()
    r.proxy.requests.length = 0
    operator = await operate()
    await slowly(async () => (await runs()) >= 200)
    await operator.quiet()
    // The server fills defaults into the CRD's atomic list of versions, which costs one no-op apply.
    assert.deepEqual(
      r.proxy.requests.filter((it) => isWrite(it) && it.resource !== 'customresourcedefinitions'),
      [],
    )
  })

  await t.test(
    'the Definition waits for the last composite, and then its watches close and their memory is freed',
    async () => {
      const stores = operator.watches.open
        .filter(({ cache }) => !cache.kind.kind.endsWith('Definition'))
        .map(({ cache }) => new WeakRef(cache.informers.all[0].store))
      await r.client.delete(Definition, 'apps')
      await Promise.all(names.slice(1).map((name) => r.client.delete(App, name)))
      await r.until(Definition, 'apps', (it) => conditionOf(it).message === 'waiting for 1 App to be deleted')
      await r.client.delete(App, 'app-0')
      await r.gone(Definition, 'apps')
      await eventually(async () =>
        assert.deepEqual(
          [await watches(), await cluster.openWatches('apps.platform.example.com')],
          [idle, 0],
        ),
      )
      assert.equal(stores.length, 5)
      await slowly(() => (collectGarbage(), stores.every((store) => !store.deref())))
      assert.doesNotMatch(await operator.registry.metrics(), /platform\.example\.com|kind="Bucket"/)
    },
  )
})
