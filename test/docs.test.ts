import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { after, test } from 'node:test'
import { promisify } from 'node:util'

const root = join(import.meta.dirname, '..')
const read = (path) => readFileSync(join(root, path), 'utf8')
const pages = [
  'README.md',
  'CHANGELOG.md',
  ...readdirSync(join(root, 'docs'))
    .filter((it) => it.endsWith('.md'))
    .map((it) => `docs/${it}`),
]

// Each block is a module. One that starts with a file's name in a comment can be imported by its page's others.
const scratch = mkdtempSync(join(tmpdir(), 'keelson-docs-'))
after(() => rmSync(scratch, { recursive: true }))
symlinkSync(join(root, 'node_modules'), join(scratch, 'node_modules'))
writeFileSync(join(scratch, 'package.json'), '{ "type": "module" }')
writeFileSync(
  join(scratch, 'tsconfig.json'),
  JSON.stringify({ extends: join(root, 'tsconfig.base.json'), compilerOptions: { noEmit: true } }),
)
const blocks = pages.flatMap((page) =>
  [...read(page).matchAll(/^```ts\n([^]*?)^```$/gm)].map(([, code], at) => {
    const file = join(scratch, page, /^\/\/ ([\w.]+\.ts)\n/.exec(code)?.[1] ?? `block-${at + 1}.ts`)
    mkdirSync(dirname(file), { recursive: true })
    writeFileSync(file, code)
    return file
  }),
)

const { NODE_TEST_CONTEXT: _, ...env } = process.env
const node = (...args) =>
  promisify(execFile)(process.execPath, args, { cwd: scratch, env }).catch(({ stdout, stderr }) =>
    assert.fail(stdout + stderr),
  )

test('the code in the docs compiles', async () => {
  assert.ok(blocks.length > 20)
  await node(join(root, 'node_modules/typescript/bin/tsc'), '-p', '.')
})

test("the walkthrough's test passes on its operator", async () => {
  const { stdout } = await node(
    '--conditions=keelson-source',
    '--test-reporter=tap',
    'docs/walkthrough.md/operator.test.ts',
  )
  assert.match(stdout, /^# pass 1$/m)
})

test('links lead to files and headings that exist', () => {
  const anchorsOf = (path) =>
    [...read(path).matchAll(/^#+ (.*)$/gm)].map(([, it]) =>
      it
        .toLowerCase()
        .replaceAll(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    )
  for (const page of pages) {
    for (const [link, file, anchor] of read(page)
      .replaceAll(/^```[^]*?^```$/gm, '')
      .matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)) {
      const target = file ? join(dirname(page), file) : page
      assert.ok(
        existsSync(join(root, target)) && (!anchor || anchorsOf(target).includes(anchor)),
        `${page}: ${link}`,
      )
    }
  }
})

test('each guarantee names a test that exists', () => {
  const cited = [...read('docs/guarantees.md').matchAll(/`([\w/.-]+\.ts)`: ((?:"[^"]+"(?:, )?)+)/g)]
  assert.ok(cited.length > 50)
  for (const [, file, names] of cited) {
    for (const [, name] of names.matchAll(/"([^"]+)"/g))
      assert.ok(read(file).includes(name), `${file} has no "${name}"`)
  }
})
