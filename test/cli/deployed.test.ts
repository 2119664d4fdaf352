import assert from 'node:assert/strict'
import { globSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { after, describe, test } from 'node:test'
import { connect, controller, crdOf, defineKind, defineOperator, start, unstructured } from 'keelson'
import { ConfigMap, Deployment, Lease, Namespace, Secret } from 'keelson/kinds'
import { eventually, startCluster } from 'keelson/testing'
import { z } from 'zod'
import { Bucket, Database } from '../../examples/composition/cloud.ts'
import { dnsLabel } from '../../packages/cli/src/dns-label.ts'
import { manifestsOf } from '../../packages/cli/src/manifests/run.ts'
import { toYaml } from '../../packages/cli/src/manifests/yaml.ts'
import { keelson, root } from './keelson.ts'

const cluster = await startCluster({
  crds: [Database, Bucket],
  controllerManager: false,
})
after(() => cluster.stop())
const { client } = cluster
const kubectl = (...args) => cluster.kubectl(args)
const apply = (input, ...flags) =>
  cluster.kubectl(['apply', '--warnings-as-errors', ...flags, '-f', '-'], { input })
const applyFile = (example, file) =>
  eventually(() => kubectl('apply', '-f', join(root, 'examples', example, file)))
const becomes = (object, condition) => kubectl('wait', '--timeout=60s', `--for=${condition}`, object)

/** Runs `use` while the operator works as its ServiceAccount, and checks that the server refused it nothing. */
async function asDeployed(options, use) {
  const name = dnsLabel(options.name)
  const namespace = `${name}-system`
  const kubeconfig = await cluster.kubeconfigFor({ name, namespace })
  await using own = await connect({ kubeconfig })
  // The server takes up a new role a moment after storing it, and this one was the last.
  await eventually(() => own.list(Lease, { namespace, fields: { 'metadata.name': name } }))
  await using watched = await connect({ kubeconfig })
  await using operator = await start({
    ...options,
    client: watched,
    http: false,
    logger: false,
    leaderElection: options.leaderElection ?? true,
    webhookServer: options.webhookServer && { ...options.webhookServer, port: 0 },
  })
  await operator.ready
  await use(own)
  assert.equal(
    (await client.list(Lease, { namespace })).some(({ spec }) => spec.holderIdentity),
    true,
  )
  const codes = (await operator.registry.metrics()).match(/(?<=^rest_client_requests_total.*code=")\d+/gm)
  assert.ok(codes.includes('200') && !codes.includes('403'), codes.join())
}

const EXAMPLES = {
  async website(own) {
    await applyFile('website', 'website.yaml')
    await becomes('website/hello', 'condition=Synced')
    await client.patch(Deployment, 'hello', { spec: { replicas: 9 } })
    await becomes('deployment/hello', 'jsonpath={.spec.replicas}=2')
    await kubectl('delete', '--timeout=60s', 'website/hello')
    await assert.rejects(own.list(Secret), { code: 403 })
  },
  async reloader(own) {
    await applyFile('reloader', 'workload.yaml')
    const web = () => client.get(Deployment, 'web')
    await eventually(async () => !!(await web()).metadata.annotations['example.com/config-digest'])
    await client.patch(Secret, 'web', { stringData: { password: 'second' } })
    await eventually(async () => !!(await web()).spec.template.metadata.annotations)
    await assert.rejects(own.delete(Deployment, { name: 'web', namespace: 'default' }), { code: 403 })
  },
  async composition() {
    await applyFile('composition', 'platform.yaml')
    await applyFile('composition', 'app.yaml')
    await eventually(() =>
      client.patch(Database, 'shop-db', { status: { endpoint: 'db' } }, { subresource: 'status' }),
    )
    await becomes('app/shop', 'condition=Synced')
    assert.deepEqual((await client.get(ConfigMap, 'shop-settings')).data, { DATABASE_HOST: 'db' })
    await kubectl('delete', '--timeout=60s', 'app/shop', 'definition/apps')
  },
  async 'versioned-api'() {
    await applyFile('versioned-api', 'export.yaml')
    await becomes('apiexport/shop', 'jsonpath={.status.schemaCount}=3')
    const Old = unstructured({ apiVersion: 'example.com/v1alpha1', kind: 'ApiExport' })
    assert.deepEqual((await client.get(Old, 'shop')).spec.schemas, ['orders', 'carts'])
    await assert.rejects(client.patch(Old, 'shop', { spec: { schemas: ['kube-a'] } }), /is reserved/)
    await client.patch(Old, 'shop', { spec: { schemas: ['orders'] } })
    await becomes('apiexport/shop', 'jsonpath={.status.schemaCount}=2')
  },
}

describe('on a real server', { concurrency: true }, () => {
  for (const file of globSync(join(root, 'examples/*/operator.ts'))) {
    const example = basename(dirname(file))
    test(`the ${example} example's manifests apply, and it runs under nothing but their RBAC`, async () => {
      const { code, stdout, stderr } = await keelson(['manifests', file]).ended
      assert.deepEqual([code, stderr], [0, ''])
      await apply(stdout)
      await asDeployed((await import(file)).default, EXAMPLES[example])
    })
  }

  test('an operator with an unusual name runs under Roles alone, and its Pods are "restricted"', async () => {
    const Vault = defineKind({ apiVersion: 'tenant.example.com/v1', kind: 'Vault', spec: z.object({}) })
    const vaults = controller(Vault, {
      owns: [Secret],
      reach: [ConfigMap],
      async reconcile({ metadata: { name } }, ctx) {
        await ctx.ensure(Secret, name, () => ({ stringData: { key: 'value' } }))
        await ctx.apply(ConfigMap, { metadata: { name, namespace: 'south' } })
        await ctx.prune()
        ctx.event({ reason: 'Done' })
      },
    })
    const options = defineOperator({
      name: '2nd_Op.v1',
      namespaces: ['north', 'south'],
      leaderElection: { leaseName: dnsLabel('2nd_Op.v1') },
      controllers: [vaults],
    })
    const manifests = manifestsOf({ options, exported: [] }, {}, assert.fail)
    assert.ok(!manifests.some(({ kind }) => kind.startsWith('ClusterRole')))
    const labels = { 'pod-security.kubernetes.io/warn': 'restricted' }
    for (const name of ['north', 'south', manifests[0].metadata.name])
      await client.create(Namespace, { metadata: { name, labels } })
    await apply(toYaml(manifests), '--server-side')
    const [vault, copy] = ['north', 'south'].map((namespace) => ({ name: 'v', namespace }))
    await asDeployed(options, async () => {
      await eventually(() => client.create(Vault, { metadata: vault, spec: {} }))
      await eventually(async () => /Done/.test(await kubectl('get', 'events', '-n', 'north')))
      assert.ok((await client.get(Secret, vault)) && (await client.get(ConfigMap, copy)))
      await client.delete(Vault, vault)
      await eventually(async () => !(await client.get(Vault, vault)) && !(await client.get(ConfigMap, copy)))
    })
  })

  test('kubectl reads every text back as it was written', async () => {
    const texts = [
      ...'on Off y N null Null ~ true 0644 0o14 0x1F 1e3 1_000 .5 +1 .inf 12:30 2027-01-02 = << - ? * --- a:b a#b'.split(
        ' ',
      ),
      ...'| a|a |a: b|a #b|a\nb|a\n\n|a\n  b\n---\nc|a\r\nb|a\tb|a\n\tb|a\n \n|a\'"\\|é😀'.split('|'),
      ...['\u0085', '\u2028', '\ufeff', '\u007f', '\u001b', '\u00a0'].map((it) => `a${it}b`),
    ]
    const shape = Object.fromEntries(
      texts.map((text) => [text, z.enum([text, 'x']).default(text).describe(`${text}.`)]),
    )
    const crd = crdOf(defineKind({ apiVersion: 'text.example.com/v1', kind: 'Text', spec: z.object(shape) }))
    const { spec } = JSON.parse(await apply(toYaml([crd]), '--output=json'))
    assert.deepEqual(spec.versions[0].schema, JSON.parse(JSON.stringify(crd.spec.versions[0].schema)))
  })
})

// This plugin takes up to 30 s to learn of a new CRD, so it is switched on once they are all there.
test('the rights suffice where the server checks who may set owner references', async () => {
  await cluster.restartApiServer({
    flags: ['--enable-admission-plugins=OwnerReferencesPermissionEnforcement'],
  })
  await kubectl('delete', 'configmap/hello', 'service/hello', 'deployment/hello')
  await asDeployed((await import('../../examples/website/operator.ts')).default, EXAMPLES.website)
})
