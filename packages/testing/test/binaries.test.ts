import assert from 'node:assert/strict'
import { execFile, spawnSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { test } from 'node:test'
import { promisify } from 'node:util'
import { archiveName } from '../src/binaries/envtest.ts'
import { findBinaries } from '../src/binaries/find.ts'

/** A machine with an empty PATH and cache, whose envtest index is on loopback. */
async function machine(t, { hash, programs = ['etcd', 'kube-apiserver', 'kubectl'] } = {}) {
  const root = mkdtempSync(join(tmpdir(), 'binaries-'))
  t.after(() => rmSync(root, { recursive: true }))
  const script = (path, text = '') => {
    mkdirSync(dirname(join(root, path)), { recursive: true })
    writeFileSync(join(root, path), `#!/bin/sh\n${text}`, { mode: 0o755 })
  }
  for (const name of programs) script(`controller-tools/envtest/${name}`, `echo ${name}`)
  const archive = spawnSync('tar', ['-cz', 'controller-tools'], { cwd: root }).stdout
  const requests = []
  const server = createServer(({ url }, response) => {
    requests.push(url)
    const release = `{ hash: ${hash ?? createHash('sha512').update(archive).digest('hex')}, selfLink: "${origin}/archive" }`
    response.end(
      url === '/archive' ? archive : `releases:\n  v1.34.1:\n    ${archiveName('v1.34.1')}: ${release}`,
    )
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close())
  const origin = `http://127.0.0.1:${server.address().port}`
  const env = { PATH: join(root, 'bin'), XDG_CACHE_HOME: root, KEELSON_ENVTEST_INDEX: `${origin}/index` }
  return { root, script, env, requests, cache: join(root, 'keelson') }
}

test('KUBEBUILDER_ASSETS comes before PATH, and a wrong one is an error', async (t) => {
  const { root, script, env } = await machine(t)
  for (const name of ['etcd', 'kube-apiserver']) script(`bin/${name}`)
  const assets = join(root, 'controller-tools/envtest')
  assert.equal((await findBinaries(env)).etcd, join(root, 'bin/etcd'))
  assert.equal((await findBinaries({ ...env, KUBEBUILDER_ASSETS: assets })).etcd, join(assets, 'etcd'))
  await assert.rejects(findBinaries({ ...env, KUBEBUILDER_ASSETS: root }), /KUBEBUILDER_ASSETS .* must hold/)
})

test('without conda the envtest archive is downloaded once, despite a dead lock', async (t) => {
  const { env, requests, script, cache } = await machine(t)
  script('keelson/kubernetes-1.34.lock')
  writeFileSync(join(cache, 'kubernetes-1.34.lock'), `${spawnSync('true').pid} ${Date.now()}`)
  const found = await findBinaries(env)
  assert.equal(spawnSync(found.apiServer).stdout.toString(), 'kube-apiserver\n')
  assert.deepEqual(await findBinaries(env), found)
  assert.deepEqual(requests, ['/index', '/archive'])
})

test('an archive with the wrong SHA-512, or without etcd, is not kept', async (t) => {
  for (const [options, message] of [
    [{ hash: 'abc' }, /has the SHA-512 [0-9a-f]{128}, but the index says abc/],
    [{ programs: ['kubectl'] }, /must hold both etcd and kube-apiserver/],
  ]) {
    const { env, cache } = await machine(t, options)
    await assert.rejects(findBinaries(env), message)
    assert.deepEqual(readdirSync(cache), [])
  }
})

test('processes that race install from conda-forge once', async (t) => {
  const { root, script, env, requests } = await machine(t)
  const install = `PATH=/bin:/usr/bin; echo "$@" >> '${root}/calls'; mkdir -p "$4/bin"; cd "$4/bin"`
  script('bin/mamba', `${install}; touch etcd; sleep 0.3; touch kube-apiserver`)
  const source = `import('${import.meta.resolve('../src/binaries/find.ts')}').then((it) => it.findBinaries())`
  await Promise.all([1, 2, 3].map(() => promisify(execFile)(process.execPath, ['-e', source], { env })))
  assert.match(
    readFileSync(join(root, 'calls'), 'utf8'),
    /^create .* conda-forge kubernetes-server=1.34 .*\n$/,
  )
  assert.deepEqual(requests, [])
})
