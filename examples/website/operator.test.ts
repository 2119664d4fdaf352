import assert from 'node:assert/strict'
import { execFile, spawnSync } from 'node:child_process'
import { test } from 'node:test'
import { promisify } from 'node:util'
import { start } from 'keelson'
import { Deployment } from 'keelson/kinds'
import { startCluster } from 'keelson/testing'
import { dns } from './dns.ts'
import options, { Website } from './operator.ts'

test('kubectl applies a Website, waits for it and deletes it, and promtool accepts the metrics', async (t) => {
  await using cluster = await startCluster({ crds: [Website], controllerManager: false })
  await using operator = await start({ ...options, client: cluster.client, http: { port: 0 }, logger: false })
  await cluster.kubectl(['apply', '-f', `${import.meta.dirname}/website.yaml`])
  await cluster.kubectl(['wait', '--for=condition=Synced', 'website/hello'])
  assert.match(await cluster.kubectl(['get', 'site']), /hello +https:\/\/hello\.default\.example\.com +0/)
  assert.equal((await cluster.client.get(Deployment, 'hello')).spec.replicas, 2)
  assert.equal(dns.records.size, 1)
  await cluster.kubectl(['delete', 'website/hello'])
  assert.equal(dns.records.size, 0)

  const input = await (await fetch(`${operator.url}/metrics`)).text()
  assert.match(input, /^controller_runtime_reconcile_total\{controller="website",result="success"\} [1-9]/m)
  const promtool = spawnSync('promtool', ['check', 'metrics'], { input, encoding: 'utf8' })
  if (promtool.error && !process.env.CI) return t.skip('promtool is not installed')
  assert.deepEqual([promtool.status, promtool.stdout + promtool.stderr], [0, ''])
})

test('the demo tells its story without reading the KUBECONFIG', async () => {
  const env = { ...process.env, KUBECONFIG: '/nonexistent', NO_COLOR: '1' }
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ['--conditions=keelson-source', `${import.meta.dirname}/demo.ts`],
    { env },
  )
  assert.match(
    stdout,
    /hello created[^]*service\/hello[^]*replicas: 2[^]*Children left: none\s+DNS records: none[^]*reconcile_total/,
  )
})
