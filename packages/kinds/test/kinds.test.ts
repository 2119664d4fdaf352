import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { after, test } from 'node:test'
import * as exported from 'keelson/kinds'
import { startCluster } from 'keelson/testing'
import { compile } from './compile.ts'

const kinds = { ...exported }
const cluster = await startCluster({ controllerManager: false })
after(() => cluster.stop())
const { client } = cluster
const raw = async (path) => JSON.parse(await cluster.kubectl(['get', '--raw', path]))
const pathOf = (apiVersion) => (apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`)

const groups = (await raw('/apis')).groups.flatMap((it) =>
  it.versions.map(({ groupVersion }) => groupVersion),
)
const stable = ['v1', ...groups].filter((it) => /(^|\/)v\d+$/.test(it))
const resources = (
  await Promise.all(
    stable.map(async (apiVersion) =>
      (await raw(pathOf(apiVersion))).resources.map((it) => ({ ...it, apiVersion })),
    ),
  )
).flat()
const served = resources.filter((it) => !it.name.includes('/'))
const nameOf = (apiVersion, kind) =>
  Object.keys(kinds).find((it) => kinds[it].gvk === `${apiVersion}/${kind}`)

test('every stable kind that the server has is there, with its plural and scope', () => {
  assert.ok(served.length > 60)
  for (const { apiVersion, kind, name, namespaced } of served) {
    const { plural, scope } = kinds[nameOf(apiVersion, kind)] ?? {}
    assert.deepEqual([kind, plural, scope], [kind, name, namespaced ? 'Namespaced' : 'Cluster'])
  }
})

test('every other kind is the body of a subresource, or newer than the oldest supported server', () => {
  const known = resources.map((it) =>
    nameOf(it.version ? `${it.group}/${it.version}` : it.apiVersion, it.kind),
  )
  const others = Object.keys(kinds).filter(
    (it) => !known.includes(it) && !it.startsWith('MutatingAdmissionPolicy'),
  )
  assert.deepEqual(others, [])
})

test('only Secrets are cached on demand', () => {
  assert.deepEqual(
    Object.keys(kinds).filter((it) => kinds[it].onDemand),
    ['Secret'],
  )
})

test('importing the kinds loads no library', () => {
  const script = `
    (await import('node:module')).registerHooks({ load: (url, context, next) => (console.log(url), next(url, context)) })
    await import('keelson/kinds')`
  const loaded = execFileSync(
    process.execPath,
    ['--conditions=keelson-source', '--input-type=module', '-e', script],
    {
      cwd: import.meta.dirname,
      encoding: 'utf8',
    },
  )
  assert.match(loaded, /kinds\/src\/core\.ts/)
  assert.doesNotMatch(loaded, /node_modules/)
})

/** A value with every field that an OpenAPI schema has. */
function fullValue(schema, components) {
  const reference = (schema.$ref ?? schema.allOf?.[0].$ref)?.split('/').at(-1)
  if (reference?.endsWith('.ObjectMeta')) return { name: 'a' }
  // This type holds only what a CRD may, which is less than the server's schema of it lists.
  if (reference?.endsWith('.JSONSchemaProps')) return { 'x-kubernetes-int-or-string': true }
  if (reference?.endsWith('.IntOrString')) return 1
  if (reference) return fullValue(components[reference], components)
  if (schema.properties) {
    return Object.fromEntries(
      Object.entries(schema.properties).map(([name, it]) => [name, fullValue(it, components)]),
    )
  }
  if (schema.additionalProperties) return { key: fullValue(schema.additionalProperties, components) }
  if (schema.items) return [fullValue(schema.items, components)]
  return { integer: 1, number: 1, boolean: true, object: {} }[schema.type] ?? 'text'
}

const moduleOf = (lines) =>
  `import type * as kinds from 'keelson/kinds'\nimport type { Body } from 'keelson/decoder'\n${lines.join('\n')}`

test("every field in the server's OpenAPI has that name and type here", async () => {
  const documents = await Promise.all(stable.map((it) => raw(`/openapi/v3${pathOf(it)}`)))
  const components = Object.assign({}, ...documents.map((it) => it.components.schemas))
  const lines = Object.values(components).flatMap((schema) => {
    const { group, version, kind } = schema['x-kubernetes-group-version-kind']?.[0] ?? {}
    const name = nameOf(group ? `${group}/${version}` : version, kind)
    return name
      ? [
          `export const ${name}: Body<typeof kinds.${name}> = ${JSON.stringify(fullValue(schema, components), null, 1)}`,
        ]
      : []
  })
  assert.ok(lines.length >= served.length)
  const errors = await compile({
    'fields.ts': moduleOf(lines),
    'wrong.ts': moduleOf([
      'export const a: Body<typeof kinds.Pod> = { spec: { containers: [{ imagee: "" }] } }',
    ]),
  })
  assert.deepEqual(
    errors.map((it) => (it.startsWith('wrong.ts') ? 'wrong.ts' : it)),
    ['wrong.ts'],
  )
})

test('what the server sends has every field that the types promise, and null only where they allow it', async () => {
  const labels = { app: 'a' }
  const podSpec = { containers: [{ name: 'a', image: 'a' }] }
  const template = { metadata: { labels }, spec: podSpec }
  const workload = { spec: { selector: { matchLabels: labels }, template } }
  const job = { spec: { template: { spec: { ...podSpec, restartPolicy: 'Never' } } } }
  const scaled = {
    spec: { maxReplicas: 1, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'a' } },
  }
  const storage = { accessModes: ['ReadWriteOnce'] }
  const least = {
    ...Object.fromEntries(
      'ConfigMap Secret ServiceAccount Endpoints LimitRange ResourceQuota Node Lease Role ClusterRole NetworkPolicy PodDisruptionBudget CSIDriver CSINode DeviceClass ResourceClaim ValidatingWebhookConfiguration'
        .split(' ')
        .map((it) => [it, {}]),
    ),
    ...Object.fromEntries(
      ['Deployment', 'DaemonSet', 'StatefulSet', 'ReplicaSet'].map((it) => [it, workload]),
    ),
    ReplicationController: { spec: { template } },
    Pod: { spec: podSpec },
    PodTemplate: { template },
    Job: job,
    CronJob: { spec: { schedule: '@daily', jobTemplate: job } },
    Service: { spec: { ports: [{ port: 80 }] } },
    EndpointSlice: { addressType: 'IPv4' },
    Ingress: { spec: { rules: [{ host: 'a.example.com' }] } },
    IngressClass: { spec: { controller: 'example.com/a' } },
    Event: { involvedObject: { namespace: 'default' } },
    HorizontalPodAutoscaler: scaled,
    ResourceClaimTemplate: { spec: { spec: {} } },
    PersistentVolume: { spec: { ...storage, capacity: { storage: 1 }, hostPath: { path: '/a' } } },
    PersistentVolumeClaim: { spec: { ...storage, resources: { requests: { storage: 1 } } } },
    CustomResourceDefinition: {
      metadata: { name: 'as.example.com' },
      spec: {
        group: 'example.com',
        scope: 'Cluster',
        names: { kind: 'A', plural: 'as' },
        versions: [
          { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } },
        ],
      },
    },
  }
  const created = await Promise.all(
    Object.entries(least).map(async ([name, body]) => [
      name,
      await client.create(kinds[name], { metadata: { name: 'a' }, ...body }),
    ]),
  )
  const conditions = [{ type: 'Ready', status: 'False' }]
  for (const name of ['Pod', 'Node', 'Deployment', 'Job']) {
    created.push([
      name,
      await client.patch(kinds[name], 'a', { status: { conditions } }, { subresource: 'status' }),
    ])
  }
  const listable = served.filter((it) => it.verbs.includes('list') && it.kind !== 'ComponentStatus')
  const listed = await Promise.all(
    listable.map(async ({ apiVersion, kind }) => {
      const name = nameOf(apiVersion, kind)
      return (await client.list(kinds[name])).slice(0, 3).map((it) => [name, it])
    }),
  )
  const lines = [...created, ...listed.flat()].map(
    ([name, it], at) => `export const ${name}${at}: kinds.${name} = ${JSON.stringify(it)}`,
  )
  assert.deepEqual(await compile({ 'stored.ts': moduleOf(lines) }), [])
})

test('a project that emits declarations can export types inferred from the kinds', async () => {
  assert.deepEqual(
    await compile({ 'a.ts': moduleOf(['export const specOf = (it: kinds.Deployment) => it.spec']) }),
    [],
  )
})
