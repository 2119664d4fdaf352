import assert from 'node:assert/strict'
import { test } from 'node:test'
import { controller } from 'keelson'
import { ConfigMap, CustomResourceDefinition, Event, RoleBinding } from 'keelson/kinds'
import { eventually } from 'keelson/testing'
import { grant, resize, scene, sizer, SIZER_RULES } from './scene.ts'

const RULE = {
  apiGroups: ['apiextensions.k8s.io'],
  resources: ['customresourcedefinitions'],
  verbs: ['get', 'list', 'watch'],
}

export function rightsTests(cluster) {
  async function asRobot(t, rules) {
    const connectOptions = async (proxy, namespace) => ({
      kubeconfig: await proxy.kubeconfigFor({ name: 'robot', namespace }),
    })
    const stage = await scene(t, cluster, { connectOptions })
    const account = { name: 'robot', namespace: stage.namespace }
    await grant(stage.admin, account, rules)
    return { ...stage, account }
  }

  async function readiness(operator) {
    const response = await fetch(`${operator.url}/readyz`)
    return [response.status, await response.text()]
  }

  for (const [held, optional] of [
    [[], false],
    [[], true],
    [['list'], false],
  ]) {
    const which = `${optional ? 'an optional' : 'a'} controller that may ${held.length > 0 ? 'list but not watch' : 'not list'} its kind`
    test(`${which} names the rule once, holds up no other, and recovers within 10 s`, async (t) => {
      const { admin, proxy, operate, account, complaints } = await asRobot(t, SIZER_RULES)
      if (held.length > 0) await grant(admin, account, [{ ...RULE, verbs: held }], { clusterWide: true })
      let reconciled = false
      const definitions = controller(CustomResourceDefinition, {
        optional,
        reconcile: () => (reconciled = true),
      })
      const operator = await operate([definitions, sizer()], { http: { port: 0 } })
      await resize(admin, 'a', 1)
      await eventually(() => proxy.count({ status: 403 }) >= 6)
      assert.equal(complaints().length, 1, complaints().join('\n'))
      const [status, text] = await readiness(operator)
      assert.equal(status, optional ? 200 : 503)
      for (const told of optional ? complaints() : [...complaints(), text]) {
        assert.ok(
          told.includes(`"system:serviceaccount:${account.namespace}:robot" needs get, list, watch`),
          told,
        )
        assert.ok(told.includes(`ClusterRole bound to that user: ${JSON.stringify(RULE)}`), told)
      }
      await grant(admin, account, [RULE], { clusterWide: true })
      const recovered = async () =>
        reconciled &&
        operator.watches.list().every(({ state }) => state.phase === 'synced') &&
        (await readiness(operator))[0] === 200
      await eventually(recovered, { timeout: '10s' })
    })
  }

  test('a right that is taken away makes reads throw rather than go stale, until it is back', async (t) => {
    const { admin, proxy, watches, account, watching } = await asRobot(t, SIZER_RULES)
    const rules = [{ ...RULE, apiGroups: [''], resources: ['configmaps'] }]
    const binding = await grant(admin, account, rules)
    const watch = watches().acquire(ConfigMap)
    await watch.synced
    await watching('configmaps')
    await admin.delete(RoleBinding, binding.metadata)
    await eventually(() => {
      proxy.endWatches({ status: 200 })
      return watch.state.phase === 'unavailable'
    })
    await admin.create(ConfigMap, { metadata: { name: 'a' } })
    await assert.rejects(watch.get('a'), /Add this rule to a Role/)
    await grant(admin, account, rules)
    await eventually(async () => !!(await watch.get('a')), { timeout: '10s' })
  })

  test("an operator asks for nothing but discovery, its controllers' kinds and events", async (t) => {
    const events = { apiGroups: ['events.k8s.io'], resources: ['events'], verbs: ['create', 'patch'] }
    const { admin, proxy, operate, namespace, complaints } = await asRobot(t, [...SIZER_RULES, events])
    controller(CustomResourceDefinition, { owns: [ConfigMap], reconcile() {} })
    const operator = await operate([sizer((_, ctx) => ctx.event({ reason: 'Sized' }))])
    await resize(admin, 'a', 1)
    await eventually(async () => (await admin.list(Event, { namespace })).length > 0)
    await operator.stop()
    const asked = new Set(proxy.requests.map(({ resource, path }) => resource ?? path))
    assert.deepEqual(asked, new Set(['/api', '/apis', 'widgets', 'events']))
    assert.deepEqual([proxy.count({ status: 403 }), complaints()], [0, []])
  })
}
