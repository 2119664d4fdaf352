import assert from 'node:assert/strict'
import { cpSync, existsSync, globSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { pathToFileURL } from 'node:url'
import { connect } from 'keelson/client'
import { parseManifests } from 'keelson/decoder'
import { Deployment } from 'keelson/kinds'
import { eventually } from 'keelson/testing'
import { Website } from '../examples/website/operator.ts'
import { keelson, launch, root, scratch } from './cli/keelson.ts'

const home = scratch()
const env = { npm_config_prefer_offline: 'true', npm_config_audit: 'false' }
const BIN = 'node_modules/.bin/keelson'

async function succeeds(launched) {
  const { code, stdout, all } = await launched.ended
  assert.equal(code, 0, all)
  return stdout
}
const run = (cwd, program, ...args) => succeeds(launch(program, args, { cwd, env }))

/** The work tree as it is now, committed to a repository of its own. */
async function repositoryUrl() {
  const repository = join(home, 'keelson.git')
  const git = (...args) => run(root, 'git', `--git-dir=${repository}`, `--work-tree=${root}`, ...args)
  await run(home, 'git', 'init', '--bare', repository)
  await git('add', '--all')
  await git(
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.com',
    '-c',
    'commit.gpgsign=false',
    'commit',
    '--no-verify',
    '--message=Snapshot',
  )
  return `git+${pathToFileURL(repository).href}`
}

/** Makes a project with `keelson init`, which is the one install, and tries the Website example in it. */
async function installAndTry(t, name, flags) {
  const project = join(home, name)
  await succeeds(keelson(['init', project, ...flags], { env }))
  cpSync(join(root, 'examples'), join(project, 'examples'), {
    recursive: true,
    filter: (path) => !path.endsWith('.test.ts'),
  })

  await t.test('the project and the examples type-check', () => run(project, 'npm', 'run', 'typecheck'))

  await t.test('the Website example runs under keelson dev', async () => {
    await using dev = launch(BIN, ['dev', 'examples/website'], { cwd: project })
    const [, kubeconfig] = await dev.says(/KUBECONFIG=(\S+)[^]*Ctrl-C/)
    await using client = await connect({ kubeconfig })
    await client.create(Website, { metadata: { name: 'hello' }, spec: { html: 'Hello', replicas: 3 } })
    await eventually(async () => assert.equal((await client.get(Deployment, 'hello'))?.spec.replicas, 3))
  })

  await run(project, BIN, 'init', '../next-' + name, '--no-install')
  const next = join(home, `next-${name}`)
  return {
    project,
    next,
    source: JSON.parse(readFileSync(join(next, 'package.json'), 'utf8')).dependencies.keelson,
  }
}

describe('installed outside the checkout', { concurrency: true }, () => {
  test('from npm pack', async (t) => {
    // Given no source, `keelson init` in a checkout runs npm pack.
    const { project, next, source } = await installAndTry(t, 'from-tarball', [])

    await t.test("the project's tests pass as generated", async () => {
      assert.match(await run(project, 'npm', 'test'), /pass 1\n. fail 0/)
    })

    await t.test('keelson manifests needs no argument', async () => {
      const manifests = await parseManifests(await run(project, BIN, 'manifests'), 'the output')
      const named = manifests.map(({ kind, metadata }) => `${kind} ${metadata.name}`)
      for (const it of ['CustomResourceDefinition greetings.example.com', 'Deployment from-tarball'])
        assert.ok(named.includes(it), it)
    })

    await t.test('its keelson init makes a whole project, with a tarball of that copy', async () => {
      assert.equal(source, 'file:vendor/keelson.tgz')
      for (const file of ['.gitignore', '.dockerignore', 'Dockerfile', 'README.md'])
        assert.ok(existsSync(join(next, file)), file)
      const list = (folder) => run(folder, 'tar', '-tzf', 'vendor/keelson.tgz')
      assert.equal(await list(next), await list(project))
    })

    await t.test('its types name no module that only the checkout has, which would make them `any`', () => {
      const files = globSync(join(project, 'node_modules/keelson/packages/*/dist/**/*.d.ts'))
      assert.ok(files.length > 100)
      assert.deepEqual(
        files.filter((file) => /["']@keelson\/|\/src\/.*\.ts["']/.test(readFileSync(file, 'utf8'))),
        [],
      )
    })

    await t.test('the dashboards and alerts come with it', () => {
      assert.deepEqual(
        readdirSync(join(project, 'node_modules/keelson/monitoring')),
        readdirSync(join(root, 'monitoring')),
      )
    })

    await t.test(
      'importing keelson loads nothing that only the CLI, tests, webhooks, the inspector or a kubeconfig need',
      async () => {
        const script = `process.getBuiltinModule('module').registerHooks({ load: (url, context, next) => (console.log(url), next(url, context)) })
        await import('keelson')
        await import('keelson/kinds')`
        const loaded = (await run(project, process.execPath, '--input-type=module', '-e', script)).split('\n')
        assert.ok(loaded.some((url) => url.endsWith('/reconciler/dist/runner.js')))
        const libraries =
          /node_modules\/(@kubernetes|@peculiar|commander|fast-check|reflect-metadata|socks|tar|yaml)\//
        const own =
          /packages\/(cli|testing|webhook)\/|\/inspector\/(?!options)|\/dist\/(kubeconfig|exec-plugin|oidc)/
        assert.deepEqual(
          loaded.filter((url) => libraries.test(url) || own.test(url)),
          [],
        )
      },
    )
  })

  test('from a git URL', async (t) => {
    const url = await repositoryUrl()
    const { source } = await installAndTry(t, 'from-git', ['--keelson', url])

    await t.test('its keelson init installs from the same commit', () => {
      assert.equal(source.replace(/#[0-9a-f]{40}$/, '#commit'), `${url}#commit`)
    })
  })
})
