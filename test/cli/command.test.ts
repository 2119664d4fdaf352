import assert from 'node:assert/strict'
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { gzipSync } from 'node:zlib'
import { loadModule } from '../../packages/cli/src/operator-module.ts'
import { bin, keelson, launch, project, root, scratch } from './keelson.ts'

const home = scratch()
const run = (...args) => keelson(args, { cwd: home }).ended
const readJson = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'))
const url = 'git+https://example.com/keelson.git#v1'

describe('keelson', { concurrency: 2 }, () => {
  test('--help names every command, and --version gives the version', async () => {
    const help = await run('--help')
    assert.equal(help.code, 0)
    assert.match(help.stdout, /init[^]*dev[^]*manifests[^]*import/)
    assert.equal((await run('--version')).stdout, `${readJson(root, 'package.json').version}\n`)
  })

  test('wrong usage exits with 2 and says why, with no stack', async () => {
    for (const [args, pattern] of [
      [[], /Usage: keelson/],
      [['manifest'], /Did you mean manifests/],
      [['manifests', '--replicas', 'two'], /whole number/],
      [['manifests', '--image', 'registry.example.com/operator:'], /must be like/],
      [['manifests', '--image', '/operator:1'], /must be like/],
      [['manifests', '--image', '--cert-manager'], /must be like/],
      [['manifests', '--image', 'localhost:5000/my_team/op:V1.0-@sha256:0a'], /There is no operator.ts/],
      [['manifests', '--image', '${IMAGE}'], /There is no operator.ts/],
      [['manifests'], /There is no operator.ts/],
      [['dev', '--crds', 'a', '--context', 'b'], /cannot be used with/],
      [['import'], /Name the CRDs/],
      [['init', 'a', '--name', 'Not/Valid'], /--name must be/],
      [['init', 'a', '--keelson', 'keelson'], /--keelson must be a .tgz/],
    ]) {
      const { code, stdout, stderr } = await run(...args)
      assert.deepEqual([code, stdout], [2, ''], args.join(' '))
      assert.match(stderr, pattern)
      assert.doesNotMatch(stderr, /^\s+at /m)
    }
    assert.ok(!existsSync(join(home, 'a')))
  })

  test('an old Node gets a message before anything is imported', async () => {
    const pretend = `Object.defineProperty(process.versions, 'node', { value: '20.1.0' })
      process.getBuiltinModule('module').registerHooks({ resolve(name, context, next) {
        if (context.parentURL?.endsWith('/bin.ts')) throw new Error('imported ' + name)
        return next(name, context)
      } })`
    const { code, stderr } = await launch(process.execPath, [
      `--import=data:text/javascript,${encodeURIComponent(pretend)}`,
      bin,
    ]).ended
    assert.equal(code, 1)
    assert.match(stderr, /^keelson: Node 24 or newer is needed, and this is Node 20.1.0/)
  })

  test('a module that cannot be used exits with 1, says why and prints no YAML', async () => {
    const cases = {
      'syntax.ts': ['export const a = {{\n', /syntax.ts:1/],
      'throws.ts': ['\nthrow new Error("no licence key")', /no licence key[^]*throws.ts:2/],
      'bare.ts': ['export const a = 1', /bare.ts is not an operator/],
      'option.ts': ['export default { name: "a", controlers: [] }', /no option "controlers"/],
      'eager.ts': [
        'import { start } from "keelson"\nawait start({ name: "a" })',
        /calls start\(\) or connect\(\)/,
      ],
    }
    const files = Object.fromEntries(Object.entries(cases).map(([name, [text]]) => [name, text]))
    const cwd = project(join(home, 'faulty'), files)
    for (const [name, [, pattern]] of Object.entries(cases))
      await assert.rejects(loadModule(join(cwd, name)), pattern)
    const { code, stdout, stderr } = await keelson(['manifests', 'option.ts'], { cwd }).ended
    assert.deepEqual([code, stdout], [1, ''])
    assert.match(stderr, /^error: Cannot load option.ts/)
  })

  test('a module with a BOM and CRLF, which prints and leaves a timer, gives the same YAML as a clean one', async () => {
    const clean = readFileSync(join(root, 'packages/cli/template/operator.ts'), 'utf8')
    const untidy = `\ufeff${clean}console.log('hello')\nsetInterval(() => {}, 1000)\n`.replaceAll(
      '\n',
      '\r\n',
    )
    const cwd = project(join(home, 'untidy #1'), { 'operator.ts': clean, 'é 2.ts': untidy })
    const [first, second] = await Promise.all(
      [[], ['é 2.ts']].map((args) => keelson(['manifests', ...args], { cwd }).ended),
    )
    assert.match(first.stdout, /kind: CustomResourceDefinition/)
    assert.deepEqual([first.stderr, second.stderr, second.code], ['', 'hello\n', 0])
    assert.equal(second.stdout, first.stdout)
  })

  test("init names the operator after its folder, and keeps a tarball where an image's build can reach it", async () => {
    writeFileSync(join(home, 'given.tgz'), gzipSync('content'))
    const { code, stdout } = await run('init', "2027 Ann's_Shop", '--keelson', 'given.tgz', '--no-install')
    assert.equal(code, 0)
    assert.match(stdout, /cd '2027 Ann'\\''s_Shop'\n {2}npm install/)
    const folder = join(home, "2027 Ann's_Shop")
    assert.match(readFileSync(join(folder, 'operator.ts'), 'utf8'), /name: 'ann-s-shop'/)
    assert.equal(readJson(folder, 'package.json').dependencies.keelson, 'file:vendor/keelson.tgz')
    assert.deepEqual(readFileSync(join(folder, 'vendor/keelson.tgz')), gzipSync('content'))
  })

  test('init takes the URL of a repository as people copy it', async () => {
    await run('init', 'from-url', '--keelson', url.slice('git+'.length), '--no-install')
    assert.equal(readJson(home, 'from-url/package.json').dependencies.keelson, url)
  })

  test('init writes nothing where it would overwrite a file, or write through a link', async () => {
    const folder = join(home, 'taken')
    mkdirSync(folder)
    writeFileSync(join(folder, 'README.md'), 'mine')
    symlinkSync('elsewhere', join(folder, 'Dockerfile'))
    const { code, stderr } = await run('init', 'taken', '--keelson', url, '--no-install')
    assert.equal(code, 1)
    assert.match(stderr, /already has Dockerfile, README.md, so nothing was written/)
    assert.deepEqual(readdirSync(folder), ['Dockerfile', 'README.md'])
    assert.equal(readFileSync(join(folder, 'README.md'), 'utf8'), 'mine')
  })
})
