import assert from 'node:assert/strict'
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { stripVTControlCharacters } from 'node:util'
import { connect, crdOf, defineKind, unstructured } from 'keelson'
import { CustomResourceDefinition, ValidatingWebhookConfiguration } from 'keelson/kinds'
import { eventually } from 'keelson/testing'
import { parse } from 'yaml'
import { readable } from '../../packages/cli/src/dev/log-line.ts'
import { keelson, project, scratch } from './keelson.ts'

const home = scratch()
const operator = ({
  kind = 'Note',
  version = 'v1',
  scope = 'Namespaced',
  spec = 'z.string()',
  words = './words.ts',
  webhooks = true,
  options = '',
} = {}) => `
import { controller, defineKind, defineOperator, start } from 'keelson'
import { Denied, validating } from 'keelson/webhook'
import { z } from 'zod'
import { word } from '${words}'
const Kind = defineKind({ apiVersion: 'example.com/${version}', kind: '${kind}', scope: '${scope}', spec: z.object({ text: ${spec} }) })
const refuse = validating(Kind, ({ spec }) => { if (spec.text === 'rude') throw new Denied('mind your language') })
const operator = defineOperator({
  name: '${kind.toLowerCase()}',
  namespaces: ['team'],
  controllers: [controller(Kind, { reconcile: ({ spec }, ctx) => ctx.log.info({ by: process.pid }, word + ' ' + spec.text) })],
  webhooks: ${webhooks} ? [refuse] : [],
  ${options}
})
export default operator
if (import.meta.main) await (await start(operator)).done
`
const isAlive = (pid) => {
  try {
    return process.kill(Number(pid), 0)
  } catch {
    return false
  }
}
const create = (client, kind, name, text) =>
  client.create(unstructured({ apiVersion: 'example.com/v1', kind }), {
    metadata: { name, namespace: 'team' },
    spec: { text },
  })

test('keelson dev', async (t) => {
  const cwd = project(join(home, 'notes'), {
    'operator.ts': operator(),
    'words.ts': 'export const word = "first"',
    'crd/bases/gadgets.json': JSON.stringify(
      crdOf(defineKind({ apiVersion: 'other.example/v1', kind: 'Gadget' })),
    ),
  })
  const save = (name, text) => {
    writeFileSync(join(cwd, 'swap'), text)
    renameSync(join(cwd, 'swap'), join(cwd, name))
  }
  const TMPDIR = join(home, 'tmp')
  mkdirSync(TMPDIR)
  // Whatever read this would fail.
  writeFileSync(join(home, 'own-kubeconfig'), 'not: [a kubeconfig')
  await using dev = keelson(['dev', '--crds', 'crd'], {
    cwd,
    env: { TMPDIR, KUBECONFIG: join(home, 'own-kubeconfig') },
  })
  const [, inspector, kubeconfig] = await dev.says(/Inspector +(\S+)[^]*export KUBECONFIG=(\S+)[^]*Ctrl-C/)
  await using client = await connect({ kubeconfig })
  let pid

  await t.test(
    'runs the operator on a cluster of its own, with its CRD, webhooks, inspector and readable logs',
    async () => {
      await eventually(() => assert.match(dev.said.all, /INFO +Ready/))
      await eventually(() =>
        assert.rejects(create(client, 'Note', crypto.randomUUID(), 'rude'), /mind your language/),
      )
      await create(client, 'Note', 'a', 'note')
      ;[, pid] = await dev.says(/^\d\d:\d\d:\d\d INFO +note team\/a first note by=(\d+)$/m)
      assert.match(await (await fetch(inspector)).text(), /team\/a/)
    },
  )

  await t.test('installs the CRDs at any depth of a folder', async () => {
    assert.ok(await client.get(CustomResourceDefinition, 'gadgets.other.example'))
  })

  await t.test('restarts when an imported file is saved, and keeps the objects and the address', async () => {
    save('words.ts', 'export const word = "second"')
    await dev.says(/words.ts changed[^]*team\/a second note/)
    assert.ok(!isAlive(pid))
    assert.equal((await fetch(inspector)).status, 200)
  })

  await t.test('starts again when the module comes back, or its package.json is mended', async () => {
    rmSync(join(cwd, 'operator.ts'))
    await dev.says(/Cannot find module[^]*Save a file to try again/)
    save('operator.ts', operator())
    await dev.says(/team\/a second note/)
    save('package.json', '{ "type": "module", }')
    await dev.says(/package.json[^]*Save a file to try again/)
    save('package.json', '{ "type": "module" }')
    await dev.says(/team\/a second note/)
  })

  await t.test('says that a new scope or version needs a new cluster, and keeps the objects', async () => {
    for (const change of [{ scope: 'Cluster' }, { version: 'v2' }]) {
      save('operator.ts', operator(change))
      await dev.says(/notes.example.com.* is invalid.*\n.*run keelson dev again[^]*Save a file to try again/)
    }
    assert.doesNotMatch(dev.said.stderr, /"kind":"Status"/)
    save('operator.ts', operator())
    await dev.says(/team\/a second note/)
  })

  await t.test('gives way to a port that the module names, and to its inspector: false', async () => {
    save('operator.ts', operator({ options: `http: { port: ${new URL(inspector).port} }` }))
    const [, moved, probes] = await dev.says(/Inspector +(\S+)\s+Metrics +(\S+)\/metrics/)
    assert.equal(probes, inspector)
    assert.match(await (await fetch(moved)).text(), /Keelson inspector/)
    save('operator.ts', operator({ options: 'inspector: false' }))
    const [banner] = await dev.says(/changed[^]*Metrics/)
    assert.doesNotMatch(banner, /Inspector/)
  })

  await t.test('survives a syntax error, a missing file and a CRD that the server refuses', async () => {
    save('words.ts', 'export const word = = "third"')
    await dev.says(/words.ts:1[^]*Save a file to try again/)
    const words = './later/words.ts'
    save(
      'operator.ts',
      operator({ words, spec: `z.string().meta({ 'x-kubernetes-validations': [{ rule: '((' }] })` }),
    )
    await dev.says(/Cannot find module[^]*Save a file to try again/)
    mkdirSync(join(cwd, 'later'))
    save(words, 'export const word = "third"')
    await dev.says(/compilation failed[^]*Save a file to try again/)
    save('operator.ts', operator({ words, spec: 'z.string().max(9)', webhooks: false }))
    ;[, pid] = await dev.says(/team\/a third note by=(\d+)/)
  })

  await t.test('updates the CRD, and removes webhooks that the module no longer has', async () => {
    await eventually(() =>
      assert.rejects(create(client, 'Note', crypto.randomUUID(), 'far too long'), /spec.text: Too long/),
    )
    await eventually(() => create(client, 'Note', 'b', 'rude'))
  })

  await t.test(
    'uses another cluster when it is named, registers no webhook there, and goes when killed',
    async () => {
      const other = project(join(home, 'memos'), {
        'operator.ts': operator({ kind: 'Memo' }),
        'words.ts': 'export const word = "a"',
      })
      const config = parse(readFileSync(kubeconfig, 'utf8'))
      writeFileSync(join(other, 'config'), JSON.stringify({ ...config, 'current-context': 'some-other' }))
      const env = { KUBECONFIG: join(other, 'config'), TMPDIR: other }
      await using named = keelson(['dev', '--context', config['current-context']], { cwd: other, env })
      await named.says(/Inspector/)
      assert.match(named.said.stderr, /Webhooks are off/)
      assert.ok(await client.get(CustomResourceDefinition, 'memos.example.com'))
      assert.deepEqual(await client.list(ValidatingWebhookConfiguration), [])
      await create(client, 'Memo', 'm', 'memo')
      await named.says(/team\/m a memo by=(\d+)/)
      named.child.kill('SIGKILL')
      // The operator's process shares its standard error, which closes only when both have gone.
      await eventually(() => named.child.stderr.closed)
    },
  )

  await t.test('leaves no process and no file behind on Ctrl-C', async () => {
    dev.child.kill('SIGINT')
    const { code, stdout } = await dev.ended
    assert.equal(code, 0)
    assert.match(stdout, /Stopped\n$/)
    assert.ok(!isAlive(pid) && !existsSync(kubeconfig))
    assert.deepEqual(readdirSync(TMPDIR), [])
    await assert.rejects(fetch(client.server), (error) => error.cause.code === 'ECONNREFUSED')
  })
})

test("a log line's text cannot drive the terminal or pass for another line, and other output is untouched", () => {
  const line = JSON.stringify({
    level: 50,
    time: 0,
    name: 'a',
    msg: 'x\u001b[2J\r\n00:00:00 INFO',
    err: { stack: 'E\n at f\n at g (node:fs:1:1)' },
  })
  assert.equal(
    stripVTControlCharacters(readable(line)).slice(9),
    'ERROR a x\\x1b[2J\\x0d\n    00:00:00 INFO\n    E\n     at f',
  )
  for (const other of ['plain text', '{"a":1}', 'null']) assert.equal(readable(other), other)
})
