import assert from 'node:assert/strict'
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs'
import { get } from 'node:https'
import { createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { after, describe, test } from 'node:test'
import { defineKind } from 'keelson/decoder'
import { eventually, startCluster, startControlPlane } from 'keelson/testing'
import { z } from 'zod'
import { findBinaries } from '../src/binaries/find.ts'
import { onFreePort } from '../src/ports.ts'
import { Sandbox } from '../src/sandbox.ts'

const manifest = (kind, plural = `${kind.toLowerCase()}s`) => `# A comment
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: ${plural}.example.com }
spec:
  group: example.com
  scope: Namespaced
  names: { kind: ${kind}, plural: ${plural} }
  versions:
    - name: v1
      served: yes
      storage: true
      schema: { openAPIV3Schema: { type: object, properties: { day: { type: string, default: 2020-01-02 } } } }
`
const define = (kind, version = 'v1') =>
  defineKind({ apiVersion: `example.com/${version}`, kind, spec: z.object({ size: z.int() }) })
const Gizmo = define('Gizmo')
const folder = mkdtempDisposableSync(join(tmpdir(), 'crds-'))
const save = (name, text) => {
  writeFileSync(join(folder.path, name), text)
  return join(folder.path, name)
}
save('two.yaml', `\uFEFF${manifest('Widget')}---\n${manifest('Gadget')}---\n`.replaceAll('\n', '\r\n'))
const cluster = await startCluster({ crds: [folder.path, Gizmo], watchCache: false })
after(() => Promise.all([cluster.stop(), folder.remove()]))

const create = async (kind, metadata) => {
  const input = JSON.stringify({ apiVersion: 'example.com/v1', kind, metadata })
  return JSON.parse(await cluster.kubectl(['create', '--validate=false', '-o=json', '-f-'], { input }))
}
const names = (resource) => cluster.kubectl(['get', resource, '-o=jsonpath={.items[*].metadata.name}'])
const processesIn = (directory) =>
  execFileSync('ps', ['-Aww', '-o', 'args'], { encoding: 'utf8' })
    .split('\n')
    .filter((line) => line.includes(directory))

async function watch(path) {
  const headers = { authorization: `Bearer ${readFileSync(cluster.tokenFile, 'utf8')}` }
  const request = get(cluster.server + path, { ca: readFileSync(cluster.caFile), headers, agent: false })
  return (await once(request, 'response'))[0].resume()
}

describe('a control plane', { concurrency: true }, () => {
  test('serves the CRDs of a folder as people save them, and collects their garbage', async () => {
    const { metadata, day } = await create('Widget', { name: 'owner' })
    assert.equal(day, '2020-01-02')
    const owner = { apiVersion: 'example.com/v1', kind: 'Widget', name: 'owner', uid: metadata.uid }
    await create('Gadget', { name: 'child', ownerReferences: [owner] })
    await cluster.kubectl(['delete', 'widget', 'owner'])
    await eventually(async () => (await names('gadgets')) === '', { timeout: 20_000 })
  })

  test('serves kinds and their versions to its client as soon as they are installed', async () => {
    const [hub, kind] = [define('Sprocket', 'v2'), define('Sprocket')]
    await cluster.install({ hub, spokes: [{ kind }] })
    for (const it of [Gizmo, hub, kind])
      assert.deepEqual(await cluster.client.list(it, { namespace: 'default' }), [])
  })

  test('installs a CRD that was saved from another cluster, or whose text has control characters', async () => {
    const saved = await cluster.kubectl(['get', 'crd/gadgets.example.com', '-oyaml', '--show-managed-fields'])
    await cluster.install(
      save('saved.yaml', saved.replaceAll('example.com', 'example.org').replaceAll('adget', 'ambit')),
    )
    assert.equal(await names('gambits.example.org'), '')
    const garbled = manifest('Garble').replace('type: string', String.raw`$&, description: "it\x92s"`)
    await cluster.install(save('garbled.yaml', garbled))
    assert.match(await cluster.kubectl(['get', 'crd/garbles.example.com', '-ojson']), /it\u0092s/)
  })

  test('names the cause when a CRD cannot be installed', async () => {
    await assert.rejects(
      cluster.install(save('empty.yaml', '')),
      /empty.yaml has no CustomResourceDefinition/,
    )
    await assert.rejects(cluster.install(save('broken.yaml', 'a: [')), /broken.yaml is not valid.* line 1/)
    await assert.rejects(cluster.install(save('clash.yaml', manifest('Widget', 'clashes'))), /already in use/)
  })

  test('gives a ServiceAccount a real token and no rights', async () => {
    const kubeconfig = await cluster.kubeconfigFor({ name: 'robot', namespace: 'kube-public' })
    await assert.rejects(
      cluster.kubectl(['get', 'secrets', '--kubeconfig', kubeconfig]),
      /"system:serviceaccount:kube-public:robot" cannot list .* in the namespace "kube-public"/,
    )
  })

  test('leaves nothing behind when its owner is killed', async (t) => {
    const source = `const { startControlPlane } = await import('keelson/testing')
      console.log((await startControlPlane()).directory)
      process.stdin.resume()`
    const owner = spawn(process.execPath, ['--conditions=keelson-source', '-e', source], {
      cwd: import.meta.dirname,
      detached: true,
      stdio: ['pipe', 'pipe', 'inherit'],
    })
    t.after(() => owner.kill())
    const [directory] = await once(createInterface(owner.stdout), 'line')
    assert.equal(processesIn(directory).length, 4)
    process.kill(-owner.pid, 'SIGKILL')
    await eventually(() => assert.deepEqual([processesIn(directory), existsSync(directory)], [[], false]))
  })

  test('refuses a misspelt option', async () => {
    await assert.rejects(startCluster({ crd: [Gizmo] }), /no option "crd"; it takes crds/)
  })

  test('reports a bad flag in the words of the API server', async () => {
    await assert.rejects(
      startControlPlane({ apiServerFlags: ['--nonsense'] }),
      /kube-apiserver did not start.*unknown flag: --nonsense/s,
    )
  })

  test('tries another port when one is taken', async (t) => {
    const [sandbox, squatter] = [new Sandbox(), createServer()]
    t.after(() => Promise.all([sandbox.close(), squatter.close()]))
    await once(squatter.listen(0, '127.0.0.1'), 'listening')
    const url = `http://127.0.0.1:${squatter.address().port}`
    const flags = [`--data-dir=${sandbox.path('data')}`, '--listen-peer-urls=http://127.0.0.1:0']
    let attempts = 0
    await onFreePort(async () => {
      if (++attempts > 1) return
      const args = [...flags, `--listen-client-urls=${url}`, `--advertise-client-urls=${url}`]
      await (await sandbox.run((await findBinaries()).etcd, args)).ready(() => false)
    })
    assert.equal(attempts, 2)
  })
})

test('a restore takes objects back, and a restart keeps them', async () => {
  await create('Widget', { name: 'early' })
  const snapshot = await cluster.snapshot()
  await create('Widget', { name: 'late' })
  await cluster.restore(snapshot)
  assert.equal(await names('widgets'), 'early')

  const ended = once(await watch('/api/v1/pods?watch=1'), 'end')
  await cluster.restartApiServer({ signal: 'SIGTERM', flags: ['--runtime-config=batch/v1=false'] })
  await ended
  assert.equal(await names('widgets'), 'early')
  await assert.rejects(cluster.kubectl(['get', '--raw', '/apis/batch/v1']), /NotFound/)
})

test('compaction expires a continue token', async () => {
  const page = (query) => cluster.kubectl(['get', '--raw', `/api/v1/namespaces?limit=1${query}`])
  const { metadata } = JSON.parse(await page(''))
  await cluster.compact()
  await assert.rejects(page(`&continue=${metadata.continue}`), /Expired/)
})

test('open watches are counted at the API server', async () => {
  // The garbage collector does not watch events.
  const events = await watch('/apis/events.k8s.io/v1/events?watch=1')
  await eventually(async () => (await cluster.openWatches('events.events.k8s.io')) === 1)
  events.destroy()
  await eventually(async () => (await cluster.openWatches('events.events.k8s.io')) === 0)
})

test('stop leaves no process or file, and may be repeated', async () => {
  assert.equal(processesIn(cluster.directory).length, 4)
  const socket = join(cluster.directory, 'socket')
  const ended = assert.rejects(cluster.kubectl(['proxy', `--unix-socket=${socket}`]), { signal: 'SIGKILL' })
  await eventually(() => existsSync(socket))
  await cluster.stop()
  assert.deepEqual([processesIn(cluster.directory), existsSync(cluster.directory)], [[], false])
  await ended
  await cluster.stop()
})

test('kubectl does not run once its kubeconfig is gone, when it would look for another cluster', async () => {
  await assert.rejects(cluster.kubectl(['version', '--client']), /The cluster is stopped/)
})
