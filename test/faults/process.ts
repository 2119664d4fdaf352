import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { test } from 'node:test'
import { ConfigMap } from 'keelson/kinds'
import { eventually } from 'keelson/testing'
import { scene, times } from './scene.ts'

function launch(t, kubeconfig, namespace, scenario) {
  const args = [
    '--conditions=keelson-source',
    join(import.meta.dirname, 'subject.ts'),
    kubeconfig,
    namespace,
    scenario,
  ]
  const child = spawn(process.execPath, args, {
    stdio: ['ignore', 'pipe', 'pipe', ...(scenario === 'churn' ? ['ipc'] : [])],
  })
  const closed = once(child, 'close')
  t.after(() => child.kill('SIGKILL'))
  let output = ''
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk))
  return {
    output: () => output,
    says: (pattern) => eventually(() => assert.match(output, pattern), { timeout: '90s' }),
    async ask(command) {
      child.send(command)
      return (await once(child, 'message', { signal: AbortSignal.timeout(60_000) }))[0].result
    },
    async terminate() {
      child.kill('SIGTERM')
      return (await eventually(() => closed, { timeout: '5s' }))[0]
    },
  }
}

export function shutdownTests(cluster) {
  async function reconciled(t, scenario) {
    const { admin, proxy, namespace } = await scene(t, cluster)
    await admin.create(ConfigMap, { metadata: { name: 'front' } })
    const subject = launch(t, proxy.kubeconfig, namespace, scenario)
    await subject.says(/Reconciled/)
    return { subject, proxy, namespace }
  }

  test('SIGTERM ends a forbidden operator within 5 s', async (t) => {
    const { proxy, namespace } = await scene(t, cluster)
    const subject = launch(t, await proxy.kubeconfigFor({ name: 'nobody', namespace }), namespace, 'requeue')
    await subject.says(/Add this rule/)
    assert.equal(await subject.terminate(), 0)
  })

  test('SIGTERM ends an operator with stalled sockets and a requeue in an hour within 5 s', async (t) => {
    const { subject, proxy } = await reconciled(t, 'requeue')
    proxy.stall()
    assert.equal(await subject.terminate(), 0)
  })

  test('SIGTERM during a reconcile that never returns fails at the grace limit, naming the key', async (t) => {
    const { subject, namespace } = await reconciled(t, 'stuck')
    assert.equal(await subject.terminate(), 1)
    assert.match(subject.output(), new RegExp(`Gave up after 1000 ms .*${namespace}/front`))
  })
}

export function leakTests(cluster) {
  test('after 5,000 objects, 200 watches and 50 cuts, series, sockets, timers and memory are as before', async (t) => {
    const { admin, proxy, namespace } = await scene(t, cluster)
    const subject = launch(t, proxy.kubeconfig, namespace, 'churn')
    await subject.says(/Ready/)
    let made = 0
    async function churn(objects, watches) {
      await times(10, async () => {
        for (let at = 0; at < objects / 10; at++)
          await admin.create(ConfigMap, { metadata: { name: `m${made++}` } })
      })
      await eventually(async () => (await subject.ask('progress')).runs >= made, { timeout: '90s' })
      await cluster.kubectl(['delete', '--raw', `/api/v1/namespaces/${namespace}/configmaps`])
      await eventually(async () => assert.deepEqual((await subject.ask('progress')).objects, [0, 0]))
      for (let at = 1; at <= watches; at++) {
        await subject.ask('startAndStopWatch')
        if (at % 4 === 0) proxy.cut()
      }
      await eventually(() => proxy.open({ verb: 'watch', status: 200 }) === 2, { timeout: '90s' })
    }
    await churn(300, 20)
    const before = await subject.ask('measure')
    await churn(5000, 200)
    // The store's open slab lists a few released entries, a connection may idle, and compiled code grows.
    const slack = { entries: 500, sockets: 2, timers: 4, bytes: 2 * 2 ** 20 }
    const settled = async () => {
      const after = await subject.ask('measure')
      for (const what of Object.keys(before)) {
        assert.ok(
          after[what] <= before[what] + (slack[what] ?? 0),
          `${what}: ${before[what]}, then ${after[what]}`,
        )
      }
      return after
    }
    t.diagnostic(JSON.stringify([before, await eventually(settled, { interval: '500ms', timeout: '90s' })]))
    assert.ok(proxy.connections <= 2 && proxy.connectionAttempts > 50)
  })
}
