import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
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
import { after, describe, test } from 'node:test'
import { pathToFileURL } from 'node:url'
import { KeelsonError, parseManifests } from 'keelson/decoder'
import { startCluster } from 'keelson/testing'
import { stringify } from 'yaml'
import { compile } from '../../kinds/test/compile.ts'
import { importCommand } from '../src/import/command.ts'

const directory = mkdtempSync(join(tmpdir(), 'keelson-import-'))
symlinkSync(join(import.meta.dirname, '../../../node_modules'), join(directory, 'node_modules'))
after(() => rmSync(directory, { recursive: true }))

function save(content, name = `${crypto.randomUUID()}.yaml`) {
  const file = join(directory, name)
  mkdirSync(dirname(file), { recursive: true })
  writeFileSync(
    file,
    typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content),
  )
  return file
}
const run = (...args) => importCommand().parseAsync(args, { from: 'user' })
async function generate(...args) {
  const out = join(directory, 'out', `${crypto.randomUUID()}.mts`)
  await run(...args, '--out', out)
  return readFileSync(out, 'utf8')
}
const load = (text) => import(pathToFileURL(save(text, `${crypto.randomUUID()}.mts`)).href)
const refuses = (running, pattern) =>
  assert.rejects(running, (error) => {
    assert.ok(error instanceof KeelsonError, String(error))
    assert.match(error.message, pattern)
    return true
  })

const object = (properties, more) => ({ type: 'object', properties, ...more })
const string = { type: 'string' }
const version = (name, spec, more) => ({
  name,
  served: true,
  storage: false,
  schema: { openAPIV3Schema: object({ spec }, { required: ['spec'] }) },
  ...more,
})
const crd = (
  kind,
  group,
  versions = [version('v1', object({ a: string }), { storage: true })],
  plural = `${kind.toLowerCase()}s`,
) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${plural}.${group}` },
  spec: { group, scope: 'Namespaced', names: { kind, plural }, versions },
})

const mouseSpec = object(
  {
    size: { type: 'integer', default: 3, description: 'How bïg it is.\nIn centimetres.' },
    mode: { type: 'string', enum: ['on', 'off'] },
    port: { 'x-kubernetes-int-or-string': true },
    note: { type: 'string', nullable: true },
    tails: { type: 'array', items: object({ length: { type: 'number' } }, { required: ['length'] }) },
    modes: { type: 'array', items: { type: 'string', enum: ['a', 'b'] } },
    labels: { type: 'object', additionalProperties: string },
    free: { 'x-kubernetes-preserve-unknown-fields': true },
    empty: { type: 'object' },
    template: {
      type: 'object',
      'x-kubernetes-embedded-resource': true,
      'x-kubernetes-preserve-unknown-fields': true,
    },
  },
  { required: ['mode'] },
)
const mouse = crd(
  'Mouse',
  'example.com',
  [
    version('v1alpha1', object({ old: string }), { deprecated: true, deprecationWarning: 'Use v1.' }),
    version('v1', mouseSpec, { storage: true }),
    version('v0', object({}), { served: false }),
  ],
  'mice',
)
const cat = crd('Cat', 'example.org')
const yaml = (value) => stringify(value, { version: '1.1' })

test('each served version is a kind with its real plural and scope', async () => {
  const text = await generate(save(mouse))
  const kinds = Object.entries(await load(text)).map(([name, it]) => [name, it.gvk, it.plural, it.scope])
  assert.deepEqual(kinds, [
    ['Mouse', 'example.com/v1/Mouse', 'mice', 'Namespaced'],
    ['MouseV1alpha1', 'example.com/v1alpha1/Mouse', 'mice', 'Namespaced'],
  ])
  assert.match(
    text,
    /\* How bïg it is\.\n +\* In centimetres\.\n +\* @default 3\n +\*\/\n +readonly size: number/,
  )
  assert.match(text, /@deprecated Use v1\. \*\/\nexport const MouseV1alpha1/)
})

test('the types follow the schema, and wrong code does not compile', async () => {
  const use = `
    import type { Body } from 'keelson'
    import type { Mouse, MouseSpecTailsItem } from './kinds.ts'
    declare const mouse: Mouse
    export const read: [number, 'on' | 'off', string] = [mouse.spec.size, mouse.spec.mode, mouse.metadata.name]
    export const tail: MouseSpecTailsItem | undefined = mouse.spec.tails?.[0]
    export const right: Body<typeof Mouse>[] = [
      mouse,
      { spec: { port: 1, note: null, modes: ['a', 'b'], labels: { a: 'b' }, free: [{}], empty: {} } },
      { spec: { port: 'http', template: { kind: 'Pod', metadata: { name: 'a' }, spec: {} } } },
    ]
    ${[
      `sise: 1`,
      `mode: 'auto'`,
      `port: true`,
      `size: null`,
      `tails: [{ length: '1' }]`,
      `labels: { a: 1 }`,
      `empty: { a: 1 }`,
    ]
      .map(
        (it, at) => `// @ts-expect-error\nexport const wrong${at}: Body<typeof Mouse> = { spec: { ${it} } }`,
      )
      .join('\n')}
    // @ts-expect-error
    mouse.spec.size = 1
    // @ts-expect-error
    mouse.spec.free.a`
  assert.deepEqual(await compile({ 'kinds.ts': await generate(save(mouse)), 'use.ts': use }), [])
})

test('awkward names and text give distinct identifiers, and stay text', async () => {
  const odd = [
    '*/ throw 1 /*',
    '@ts-expect-error',
    'a\u2028b\u202e',
    '"\\`${a}\'\n',
    '',
    '1',
    'a-b',
    'aB',
    'a.b',
    'class',
    '名',
  ]
  const fields = odd.map((it) => [
    it,
    object({ a: { type: 'string', description: it, enum: [it], default: it } }, { description: it }),
  ])
  const crds = [
    crd('Odd', 'example.com', [
      version('v1', object(Object.fromEntries(fields)), { deprecated: true, deprecationWarning: odd[0] }),
    ]),
    ...['OddSpec', 'ObjectMeta', 'Partial', 'class', 'my-kind', 'MyKind', 'Object'].map((it) =>
      crd(it, 'example.com'),
    ),
    ...['s3.aws.example.com', 's3.other.example.com', '3scale.example.com'].map((it) => crd('Bucket', it)),
  ]
  const text = await generate(save(crds))
  const names =
    'Class MyKind MyKind_2 Object ObjectMeta_2 Odd OddSpec Partial_2 S3AwsBucket S3OtherBucket _3scaleBucket'
  assert.equal(Object.keys(await load(text)).join(' '), names)
  assert.doesNotMatch(text, /[\u2028\u202e]/)
  const spec = JSON.stringify(Object.fromEntries(odd.map((it) => [it, { a: it }])))
  const use = `import type { Odd } from './kinds.ts'\nexport const spec: Required<Odd['spec']> = ${spec}`
  assert.deepEqual(await compile({ 'kinds.ts': text, 'use.ts': use }), [])
})

test('files give the same module however they were saved', async () => {
  const expected = await generate(save(mouse), save(cat))
  const both = `# CRDs\n---\n${yaml(cat)}---\n---\nkind: ConfigMap\n---\n${yaml(mouse)}...\n`
  const items = [mouse, cat]
  save(mouse, 'folder/a.JSON')
  save(yaml(cat), 'folder/below/b.yml')
  save('resources: [a.JSON]', 'folder/kustomization.yaml')
  save({ ...cat, spec: { conversion: { strategy: 'Webhook' } } }, 'folder/patches/webhook.json')
  save({ ...cat, spec: undefined }, 'folder/patches/annotation.json')
  save('{{', 'folder/.hidden/a.yaml')
  save('{{', 'folder/README.md')
  for (const sources of [
    [save(both)],
    [save(`\ufeff${both.replaceAll('\n', '\r\n')}`)],
    [save(both.replaceAll('\n', '\r'))],
    [save(`\ufeff${JSON.stringify({ apiVersion: 'v1', kind: 'List', items }, null, '\t')}`)],
    [
      save({
        ...mouse,
        kind: 'CustomResourceDefinitionList',
        items: items.map(({ metadata, spec }) => ({ metadata, spec })),
      }),
    ],
    [join(directory, 'folder')],
    [save(both), save(cat)],
  ]) {
    assert.equal(await generate(...sources), expected)
  }
  const program = `await (await import(${JSON.stringify(import.meta.resolve('../src/import/command.ts'))})).importCommand().parseAsync()`
  const piped = execFileSync(
    process.execPath,
    ['--conditions=keelson-source', save(program, 'main.mjs'), '-'],
    { input: both, encoding: 'utf8' },
  )
  assert.equal(piped, expected)
  assert.equal(await generate(save(both), '--kind', 'cat'), await generate(save(cat)))
})

test('bad input names its cause, and nothing is written', async () => {
  const out = join(directory, 'never.ts')
  for (const [args, pattern] of [
    [[], /Name the CRDs/],
    [[save(cat), '--context', 'a'], /not both/],
    [['--kubeconfig', ''], /cannot be empty/],
    [[save(cat), join(directory, 'absent.yaml')], /Cannot read .*absent\.yaml/],
    [[save('a: 1\n\tb: 2', 'tab.yaml')], /tab\.yaml is not valid.*line \d/s],
    [[save(Buffer.from(`\ufeff${yaml(cat)}`, 'utf16le'))], /not valid for encoding utf-8/],
    [[save('', 'empty.yaml')], /no CustomResourceDefinition in .*empty\.yaml/],
    [[save({ ...cat, apiVersion: 'apiextensions.k8s.io/v1beta1' })], /cats\.example\.org.*v1beta1/],
    [
      [save(crd('Cat', 'example.org', [version('v1', object({ a: { type: 'text' } }))]))],
      /properties\.a\.type/,
    ],
    [[save({ ...cat, spec: {} })], /spec\.group/],
    [[save(crd('Cat"', 'example.org'))], /kind must be a name/],
    [[save(crd('Cat', 'example.org', [version('v1', string, { served: false })]))], /served/],
    [[save(cat), save(crd('Cat', 'example.org', [version('v2', string)]))], /defined in two ways/],
    [[save(cat), '--group', 'example.com'], /"example\.com"\. Found: example\.org/],
  ]) {
    await refuses(run(...args, '--out', out), pattern)
  }
  assert.equal(existsSync(out), false)
})

test('its own output is replaced, and any other file is kept', async () => {
  const out = join(directory, 'again.ts')
  await run(save(cat), '--out', out)
  await run(save(mouse), '--out', out)
  assert.equal(readFileSync(out, 'utf8'), await generate(save(mouse)))
  await refuses(run(save(cat), '--out', save('// mine', 'mine.ts')), /did not write it/)
  assert.equal(readFileSync(join(directory, 'mine.ts'), 'utf8'), '// mine')
})

/** The least value that a schema accepts, as far as its types, enums and simple bounds tell. */
function leastValue(schema) {
  if (schema.enum) return schema.enum[0]
  if (schema.type === 'array')
    return Array.from({ length: schema.minItems ?? 0 }, () => leastValue(schema.items))
  if (schema.type === 'object')
    return Object.fromEntries((schema.required ?? []).map((it) => [it, leastValue(schema.properties[it])]))
  return schema.type === 'string' ? 'a' : schema.type === 'boolean' ? false : (schema.minimum ?? 1)
}

describe('on a cluster', { concurrency: true }, async () => {
  const cluster = await startCluster({ controllerManager: false, crds: [mouse, cat] })
  after(() => cluster.stop())
  const { client } = cluster

  test('its CRDs give the same module as their files', async () => {
    assert.equal(
      await generate('--kubeconfig', cluster.kubeconfig, '--group', 'example.com'),
      await generate(save(mouse)),
    )
  })

  const folder = process.env.KEELSON_TEST_CRDS
  test(
    'published CRDs import, compile, read and write',
    { skip: !folder && 'KEELSON_TEST_CRDS is not set' },
    async () => {
      const files = readdirSync(folder).filter((it) => /\.(ya?ml|json)$/.test(it))
      const crds = (
        await Promise.all(files.map((it) => parseManifests(readFileSync(join(folder, it), 'utf8'), it)))
      ).flat()
      assert.ok(crds.length > 0)
      await cluster.install(...crds)
      const text = await generate(folder)
      const checks = Object.entries(await load(text)).map(async ([name, kind]) => {
        const { versions } = crds.find((it) => it.metadata.name === `${kind.plural}.${kind.group}`).spec
        const body = {
          metadata: { name: name.toLowerCase() },
          spec: leastValue(
            versions.find((it) => it.name === kind.version).schema.openAPIV3Schema.properties.spec,
          ),
        }
        const created = await client.create(kind, body)
        await client.update(kind, created.metadata, (draft) => void (draft.metadata.labels = { a: 'b' }))
        const read = await client.get(kind, created.metadata)
        assert.deepEqual([read.metadata.labels, read.spec], [{ a: 'b' }, created.spec])
        return `
        await client.create(kinds.${name}, ${JSON.stringify(body)})
        export const ${name}: kinds.${name} = ${JSON.stringify(read)}
        // @ts-expect-error
        await client.create(kinds.${name}, { spec: { noSuchField: 1 } })`
      })
      const use = `
      import type { Client } from 'keelson/client'
      import * as kinds from './kinds.ts'
      declare const client: Client
      ${(await Promise.all(checks)).join('\n')}`
      assert.deepEqual(await compile({ 'kinds.ts': text, 'use.ts': use }), [])
    },
  )
})
