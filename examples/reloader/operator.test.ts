import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { ConfigMap, Deployment, Secret } from 'keelson/kinds'
import { startCluster } from 'keelson/testing'
import { rig } from '../../test/reconciler/rig.ts'
import { reloader } from './operator.ts'

const cluster = await startCluster({ controllerManager: false })
after(() => cluster.stop())

test('a Deployment rolls when the data that it mounts changes, and at no other time', async (t) => {
  const r = await rig(t, cluster)
  let operator = await r.operate(reloader)
  let template
  const rolls = async (change) => {
    await change()
    await operator.quiet()
    const before = template
    template = JSON.stringify((await r.client.get(Deployment, 'web')).spec.template.metadata.annotations)
    return template !== before
  }
  assert.equal(
    await rolls(() =>
      cluster.kubectl(['apply', '-n', r.namespace, '-f', `${import.meta.dirname}/workload.yaml`]),
    ),
    false,
  )
  assert.equal(await rolls(() => r.client.patch(ConfigMap, 'web', { data: { greeting: 'hi' } })), true)
  assert.equal(await rolls(() => r.client.patch(Secret, 'web', { stringData: { password: 'second' } })), true)
  assert.equal(await rolls(() => r.touch('web', Secret)), false)
  assert.equal(await rolls(() => r.client.create(Secret, { metadata: { name: 'unrelated' } })), false)
  assert.equal(r.proxy.count({ verb: 'get', name: 'unrelated' }), 0)
  assert.equal(
    await rolls(() => operator.stop().then(async () => (operator = await r.operate(reloader)))),
    false,
  )
  assert.equal(await rolls(() => r.client.delete(ConfigMap, 'web')), true)
})
