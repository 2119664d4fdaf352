import assert from 'node:assert/strict'
import { test } from 'node:test'
import { controller, defineKind, defineOperator, kindsMatching, task, unstructured } from 'keelson'
import { ClusterRole, ConfigMap, Deployment, Node, Pod, Secret } from 'keelson/kinds'
import { validating } from 'keelson/webhook'
import { z } from 'zod'
import { manifestsOf } from '../../packages/cli/src/manifests/run.ts'
import { toYaml } from '../../packages/cli/src/manifests/yaml.ts'

const kindOf = (kind, more) => defineKind({ apiVersion: 'example.com/v1', kind, spec: z.object({}), ...more })
const Shop = kindOf('Shop', { status: z.object({}), categories: ['retail'] })
const Region = kindOf('Region', { scope: 'Cluster' })
const on = (subject, options) => controller(subject, { reconcile() {}, ...options })

function generate(options, deploy = {}, exported = []) {
  const warnings = []
  const module = { options: defineOperator({ name: 'op', leaderElection: false, ...options }), exported }
  const manifests = JSON.parse(JSON.stringify(manifestsOf(module, deploy, (it) => warnings.push(it))))
  const all = (kind) => manifests.filter((it) => it.kind === kind)
  const rights = [...all('ClusterRole'), ...all('Role')].flatMap(({ metadata: { namespace = '*' }, rules }) =>
    rules.flatMap(({ resources, resourceNames = [], verbs }) =>
      resources.map((resource) => `${[namespace, resource, ...resourceNames].join(' ')}: ${verbs.join(' ')}`),
    ),
  )
  return { manifests, all, rights: rights.sort(), warnings: warnings.join('\n') }
}

test('a controller that only reads gets no right to write, except events', () => {
  const { rights, warnings } = generate({ controllers: [on(Deployment, { reads: [Secret] })] })
  assert.deepEqual(rights, [
    '* deployments: get list watch',
    '* events: create patch',
    '* secrets: get list watch',
  ])
  assert.equal(warnings, '')
})

test('status, a finalizer and children each add only their own rights', () => {
  const onShops = (options) =>
    generate({ controllers: [on(Shop, options)] }).rights.filter((it) => /shops/.test(it))
  const [read, status] = ['* shops: get list watch', '* shops/status: patch']
  assert.deepEqual(onShops({}), [status, read])
  assert.deepEqual(onShops({ finalizer: { name: 'example.com/a', cleanup() {} } }), [status, `${read} patch`])
  assert.deepEqual(onShops({ owns: [Pod] }), ['* shops/finalizers: update', status, read])
})

test('with namespaces, only cluster-scoped kinds are granted cluster-wide', () => {
  const { rights } = generate({
    namespaces: ['a'],
    cache: [{ kind: Secret, namespaces: ['vault'] }],
    leaderElection: { namespace: 'locks', leaseName: 'mine' },
    controllers: [
      on(Region, {
        owns: [ConfigMap],
        reads: [Secret],
        permissions: [
          { kind: Pod, subresource: 'log', verbs: ['get'] },
          { apiGroups: [''], resources: ['nodes'], resourceNames: ['n1'], verbs: ['patch'] },
        ],
      }),
    ],
  })
  assert.deepEqual(rights, [
    '* nodes n1: patch',
    '* regions/finalizers: update',
    '* regions: get list watch',
    'a configmaps: get list watch create patch delete',
    'a pods/log: get',
    'default events: create patch',
    'locks leases mine: get list watch update',
    'locks leases: create',
    'vault secrets: get list watch',
  ])
})

test('children can be written only where their parents are, unless their kind is in reach', () => {
  const { rights } = generate({
    cache: [{ kind: Shop, namespaces: ['a'] }],
    controllers: [on(Shop, { owns: [Secret], reach: [ConfigMap] })],
  })
  assert.deepEqual(
    rights.filter((it) => /secrets|configmaps|shops:/.test(it)),
    [
      '* configmaps: get list watch create patch delete',
      '* secrets: get list watch',
      'a secrets: create patch delete',
      'a shops: get list watch patch',
    ],
  )
})

test('what cannot be derived is warned of, and never granted by a wildcard', () => {
  const Mouse = unstructured({ apiVersion: 'zoo.example.com/v1', kind: 'Mouse' })
  for (const [it, pattern] of [
    [
      on(kindsMatching({ category: 'retail' }), { reads: [Shop] }),
      /category "retail".*rights on Shop.example.com/,
    ],
    [on(Shop, { reach: '*' }), /reach: '\*'/],
    [
      on(Shop, { reads: [Mouse] }),
      /Mouse.zoo.example.com is taken to be namespaced, with the plural "mouses"/,
    ],
    [on(Region, { owns: [ClusterRole] }), /"escalate" or "bind"/],
  ]) {
    const { warnings, rights } = generate({ controllers: [it] })
    assert.match(warnings, pattern)
    assert.deepEqual(
      rights.filter((right) => right.slice(1).includes('*')),
      [],
    )
  }
})

test('an untyped view of a known kind gets its real plural and scope', () => {
  const { rights, warnings } = generate({
    namespaces: ['a'],
    controllers: [task('t', { run() {}, reads: [unstructured(Node)] })],
  })
  assert.deepEqual([rights, warnings], [['* nodes: get list watch'], ''])
})

test('a malformed permission is refused, since an empty list of names would mean all names', () => {
  for (const permission of [
    { kind: Secret, verbs: ['get'], resourceNames: [] },
    { kind: 'Pod', verbs: ['get'] },
    { kind: Pod },
  ])
    assert.throws(
      () => generate({ controllers: [on(Shop, { permissions: [permission] })] }),
      /"permissions" of shop/,
    )
})

test("a view of another group's kind does not replace that kind's CRD, unless it is exported", () => {
  const Certificate = defineKind({ apiVersion: 'cert-manager.io/v1', kind: 'Certificate' })
  const options = { controllers: [on(Shop, { owns: [Certificate], reads: [Region] })] }
  const crds = ({ all }) => all('CustomResourceDefinition').map(({ spec }) => spec.names.kind)
  assert.deepEqual(crds(generate(options)), ['Region', 'Shop'])
  assert.match(generate(options).warnings, /certificates.cert-manager.io is left out/)
  assert.deepEqual(crds(generate(options, {}, [Certificate])), ['Certificate', 'Region', 'Shop'])
})

test('two versions of a kind with no conversion are refused', () => {
  const Next = kindOf('Shop', { apiVersion: 'example.com/v2' })
  assert.throws(
    () => generate({ controllers: [on(Shop)] }, {}, [Next]),
    /defined as v1 and v2: add a conversion/,
  )
})

test('the order of declarations does not change the output', () => {
  const yaml = (order) =>
    toYaml(
      generate({
        namespaces: order(['a', 'b']),
        controllers: order([
          on(Shop, { owns: order([Pod, Secret]) }),
          on(Region, { reads: order([Node, Pod]) }),
        ]),
      }).manifests,
    )
  assert.equal(
    yaml((it) => it),
    yaml((it) => it.toReversed()),
  )
})

test("the Deployment follows the operator's port, shutdown time and leader election", () => {
  const controllers = [on(Shop)]
  const [{ spec }] = generate(
    { controllers, http: { port: 9000 }, shutdownTimeout: '1m' },
    { image: 'a/b:1' },
  ).all('Deployment')
  const [{ image, ports, readinessProbe }] = spec.template.spec.containers
  assert.deepEqual([image, ports], ['a/b:1', [{ name: readinessProbe.httpGet.port, containerPort: 9000 }]])
  assert.equal(spec.template.spec.terminationGracePeriodSeconds, 65)
  assert.deepEqual(spec.strategy, { type: 'Recreate' })
  assert.throws(() => generate({ controllers }, { replicas: 2 }), /twice at once/)
  assert.throws(() => generate({ http: { host: '127.0.0.1' } }), /Nothing could reach "http"/)
  assert.doesNotMatch(JSON.stringify(generate({ http: false }).manifests), /Probe|"Service"/)
})

test('a namespace that the user names is not included, so deleting the manifests leaves it', () => {
  assert.equal(generate({}).all('Namespace')[0].metadata.name, 'op-system')
  assert.deepEqual(generate({}, { namespace: 'shared' }).all('Namespace'), [])
})

test('without manage, the certificate is mounted, and cert-manager can issue it', () => {
  const options = { webhooks: [validating(Pod, () => {})] }
  assert.match(generate(options).warnings, /Nothing issues the webhooks' certificate/)
  const { all, warnings, rights } = generate(options, { certManager: true })
  const [[certificate], [configuration], [deployment]] = [
    'Certificate',
    'ValidatingWebhookConfiguration',
    'Deployment',
  ].map(all)
  const { name, namespace } = configuration.webhooks[0].clientConfig.service
  assert.deepEqual([warnings, rights], ['', []])
  assert.ok(all('Service').some(({ metadata }) => metadata.name === name))
  assert.deepEqual(certificate.spec.dnsNames, [`${name}.${namespace}.svc`])
  assert.equal(deployment.spec.template.spec.volumes.at(-1).secret.secretName, certificate.spec.secretName)
  assert.deepEqual(configuration.metadata.annotations, {
    'cert-manager.io/inject-ca-from': `${namespace}/${certificate.metadata.name}`,
  })
})
