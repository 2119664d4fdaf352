import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { test } from 'node:test'

const oldNode = "data:text/javascript,Object.defineProperty(process.versions,'node',{value:'20.0.0'})"

/** A checkout with the real bootstrap, one dependency, and only the programs that a test writes to bin/. */
function checkout(t) {
  const root = mkdtempSync(join(tmpdir(), 'bootstrap-'))
  t.after(() => rmSync(root, { recursive: true }))
  const write = (path, text) => {
    mkdirSync(dirname(join(root, path)), { recursive: true })
    writeFileSync(join(root, path), text, { mode: 0o755 })
  }
  write('package.json', '{"type":"module"}')
  write('package-lock.json', '{"packages":{"node_modules/a":{"version":"2.0.0"}}}')
  write('node_modules/.package-lock.json', '{}')
  write('node_modules/a/package.json', '{"version":"2.0.0"}')
  write('scripts/tasks.ts', 'console.log(process.argv.slice(2).join()); process.exitCode = 7')
  cpSync(join(import.meta.dirname, '../scripts/run.js'), join(root, 'scripts/run.js'))
  const run = (...flags) =>
    spawnSync(process.execPath, [...flags, join(root, 'scripts/run.js'), 'demo', '--keep'], {
      env: { PATH: join(root, 'bin'), XDG_CACHE_HOME: join(root, 'cache') },
      encoding: 'utf8',
    })
  return { write, run }
}

test('an old Node with no way to get a new one gets a clear message', (t) => {
  const { write, run } = checkout(t)
  const { status, stderr } = run('--import', oldNode)
  assert.equal(status, 1)
  assert.match(stderr, /needs Node 24 or newer, and this is Node 20\.0\.0\. There is no micromamba/)
  write('bin/mamba', '#!/bin/sh\nexit 1')
  assert.match(run('--import', oldNode).stderr, /mamba could not install it\. Install Node 24/)
})

test('dependencies are installed only when stale, and the task keeps its arguments and exit code', (t) => {
  const { write, run } = checkout(t)
  write('node_modules/.bin/npm', '#!/bin/sh\necho "ran npm $1"')
  assert.partialDeepStrictEqual(run(), { status: 7, stdout: 'demo,--keep\n', stderr: '' })
  write('node_modules/a/package.json', '{"version":"1.0.0"}')
  assert.match(run().stderr, /ran npm ci/)
})
