import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { cpSync, mkdirSync, mkdtempDisposableSync, readdirSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { test } from 'node:test'

const root = dirname(import.meta.dirname)
const layers = (
  'workqueue metrics decoder kinds client informer watch-manager ownership reconciler coordination ' +
  'webhook operator testing cli'
).split(' ')

/** Lints each [package, source] as a file of that package, and returns those that the rule refuses. */
function refused(cases) {
  using copy = mkdtempDisposableSync(join(tmpdir(), 'imports-'))
  cpSync(join(root, '.oxlintrc.json'), join(copy.path, '.oxlintrc.json'))
  const files = cases.map(([name, source], index) => {
    const file = `packages/${name}/src/case-${index}.ts`
    mkdirSync(join(copy.path, dirname(file)), { recursive: true })
    writeFileSync(join(copy.path, file), source)
    return file
  })
  const lint = spawnSync(join(root, 'node_modules/.bin/oxlint'), ['--format=json'], { cwd: copy.path })
  assert.equal(lint.status, 1)
  const found = JSON.parse(lint.stdout).diagnostics.filter(({ code }) =>
    code.includes('no-restricted-imports'),
  )
  return cases.filter((_, index) => found.some(({ filename }) => filename === files[index]))
}

test('every package may import those before it, and no other', () => {
  assert.deepEqual(readdirSync(join(root, 'packages')).sort(), layers.toSorted())
  const pairs = layers.flatMap((from) => layers.map((to) => [from, `export * from 'keelson/${to}'`, to]))
  const upward = pairs.filter(([from, , to]) => layers.indexOf(to) >= layers.indexOf(from))
  assert.deepEqual(refused(pairs), upward)
})

test('an upward import is refused however it is written', () => {
  const cases = [
    "import '../../informer/src/index.ts'",
    "import './../../../packages/informer/dist/index.js'",
    "import 'keelson'",
    "import '@keelson/informer'",
    "export type { Informer } from 'keelson/informer'",
    "await import('keelson/informer')",
  ].map((source) => ['client', source])
  assert.deepEqual(refused([...cases, ['client', "import '../errors.ts'"]]), cases)
})
