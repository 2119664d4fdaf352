import assert from 'node:assert/strict'
import { test } from 'node:test'
import { ConfigMap } from 'keelson/kinds'
import { controller } from 'keelson/reconciler'
import { runOnce, startCluster } from 'keelson/testing'

test('an object that exists is not called absent for a wrong ref or a narrowed cache', async () => {
  await using cluster = await startCluster({ controllerManager: false })
  const idle = controller(ConfigMap, { reconcile() {} })
  const object = await cluster.client.create(ConfigMap, { metadata: { name: 'here' } })
  assert.equal((await runOnce(idle, cluster, object.metadata)).outcome, 'success')
  await assert.rejects(runOnce(idle, cluster, object), /needs the name of the object/)
  await assert.rejects(
    runOnce(idle, cluster, 'here', { namespaces: ['kube-public'] }),
    /no default\/here within the given namespaces/,
  )
})
