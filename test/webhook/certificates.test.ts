import assert from 'node:assert/strict'
import { X509Certificate } from 'node:crypto'
import { once } from 'node:events'
import { mkdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs'
import { request as https } from 'node:https'
import { join } from 'node:path'
import { after, before, describe, test } from 'node:test'
import { connect, defineKind, type Kind } from 'keelson'
import {
  CustomResourceDefinition,
  MutatingWebhookConfiguration,
  Secret,
  ValidatingWebhookConfiguration,
} from 'keelson/kinds'
import { type Cluster, eventually, faultProxy, startCluster } from 'keelson/testing'
import { conversion, Denied, mutating, validating, webhookManifests } from 'keelson/webhook'
import { issue } from '../../packages/webhook/src/certificates/issue.ts'
import { serve, servedFingerprint } from './serving.ts'

const kindNamed = (kind: string, version = 'v1') => defineKind({ apiVersion: `example.com/${version}`, kind })
const [Rotated, Mounted, Kept] = ['Rotated', 'Mounted', 'Kept'].map((it) => kindNamed(it)) as [
  Kind,
  Kind,
  Kind,
]
const stamp = (kind: Kind) => mutating(kind, (draft) => void (draft.metadata.labels = { stamped: 'yes' }))
const fingerprint = (pem: string) => new X509Certificate(pem).fingerprint256

let cluster: Cluster
const stamped = async (kind: Kind) => {
  const { metadata } = await cluster.client.create(kind, { metadata: { name: 'x' } }, { dryRun: true })
  assert.deepEqual(metadata.labels, { stamped: 'yes' })
}

/** Calls `act` again and again until stopped, which gives the failures. */
function steadily(act: () => Promise<unknown>) {
  const failures: string[] = []
  let [count, going] = [0, true]
  const running = (async () => {
    for (; going; count++) await act().catch((error: Error) => failures.push(error.message))
  })()
  const stop = async () => {
    going = false
    await running
    return { count, failures }
  }
  return { stop, [Symbol.asyncDispose]: () => stop().then(() => {}) }
}

before(async () => {
  cluster = await startCluster({ crds: [Rotated, Mounted, Kept], controllerManager: false })
})
after(() => cluster?.stop())

describe('certificates', { concurrency: true }, () => {
  test('two replicas share certificates that rotate under a steady stream of requests, with no failure', async () => {
    const webhookServer = { manage: true, port: 0, certificateValidity: '15s' }
    const options = { name: 'rotating', webhooks: [stamp(Rotated)], webhookServer, leaderElection: true }
    await using replicas = new AsyncDisposableStack()
    const both = (await Promise.all([1, 2].map(() => serve(cluster.client, options)))).map((it) =>
      replicas.use(it),
    )
    await Promise.all(both.map(({ ready }) => ready))
    await eventually(() => stamped(Rotated))
    const served = both.map(() => new Set<string>())
    await using viaServer = steadily(() => stamped(Rotated))
    // The API server keeps its connections and calls one replica, so this makes a new one to each.
    await using viaNewConnections = steadily(async () => {
      for (const [at, { port }] of both.entries()) {
        const { webhooks } = (await cluster.client.get(MutatingWebhookConfiguration, 'rotating.keelson.dev'))!
        const ca = Buffer.from(webhooks![0]!.clientConfig.caBundle!, 'base64')
        const [response] = await once(https({ host: '127.0.0.1', port, ca, agent: false }).end(), 'response')
        served[at]!.add(response.socket.getPeerCertificate().fingerprint256)
        response.resume()
      }
    })
    await eventually(() => served[0]!.intersection(served[1]!).size >= 3, { timeout: 60_000 })
    for (const stream of [viaServer, viaNewConnections]) {
      const { count, failures } = await stream.stop()
      assert.deepEqual(failures, [])
      assert.ok(count >= 3)
    }
    assert.doesNotMatch(both.flatMap(({ lines }) => lines).join(), /PRIVATE KEY/)
  })

  test('mounted files are reloaded, and a mismatched pair in between is passed over', async () => {
    const hour = 3_600_000
    const pair = (from: number, to: number) =>
      issue(['127.0.0.1'], new Date(Date.now() + from), new Date(Date.now() + to))
    const [first, second, expired] = [
      await pair(-hour, hour),
      await pair(-hour, hour),
      await pair(-2 * hour, -hour),
    ]
    const certDir = join(cluster.directory, 'mounted')
    let swaps = 0
    /** As the kubelet does it. */
    const mount = ({ cert, key }: { cert: string; key: string }) => {
      const folder = join(certDir, `..${swaps++}`)
      mkdirSync(folder, { recursive: true })
      writeFileSync(join(folder, 'tls.crt'), cert)
      writeFileSync(join(folder, 'tls.key'), key)
      symlinkSync(folder, join(certDir, '..next'))
      renameSync(join(certDir, '..next'), join(certDir, '..data'))
    }
    const webhooks = [stamp(Mounted)]
    await using proxy = await faultProxy(cluster)
    await using client = await connect({ kubeconfig: proxy.kubeconfig })
    const options = { name: 'mounted', webhooks, webhookServer: { port: 0, certDir } }
    await assert.rejects(serve(client, options), /Cannot use tls.crt and tls.key in .*mounted.*"manage"/)
    mount(first)
    for (const file of ['tls.crt', 'tls.key']) symlinkSync(join('..data', file), join(certDir, file))
    await using operator = await serve(client, options)
    const { configurations } = webhookManifests('mounted', webhooks, {
      service: { name: 'unused', namespace: 'default' },
      url: `https://127.0.0.1:${operator.port}`,
      caBundle: Buffer.from(first.cert + second.cert).toString('base64'),
    })
    await cluster.kubectl(['apply', '-f', '-'], { input: JSON.stringify(configurations[0]) })
    await eventually(() => stamped(Mounted))
    await using stream = steadily(() => stamped(Mounted))
    for (const [bad, complaint] of [
      [{ cert: second.cert, key: first.key }, 'not that of the certificate'],
      [{ cert: second.cert, key: second.key.slice(0, 80) }, 'the key is not valid PEM'],
      [expired, 'valid only from'],
    ] as const) {
      mount(bad)
      await eventually(() => operator.lines.some((line) => line.includes(complaint)))
      assert.equal(await servedFingerprint(operator.port), fingerprint(first.cert))
    }
    const saved = (text: string) => `\uFEFF${text.replaceAll('\n', '\r\n')}`
    mount({ cert: saved(second.cert), key: saved(second.key) })
    await eventually(async () => (await servedFingerprint(operator.port)) === fingerprint(second.cert))
    assert.deepEqual((await stream.stop()).failures, [])
    assert.doesNotMatch(operator.lines.join(), /PRIVATE KEY|MIG/)
    assert.deepEqual(proxy.requests, [])
  })

  test('manage takes over what kubectl installed, repairs it, and follows a CRD that comes later', async () => {
    const { client } = cluster
    const later = conversion(kindNamed('Later', 'v2'), [
      { kind: kindNamed('Later'), toHub: () => ({}), fromHub: () => ({}) },
    ])
    const closed = validating(Kept, () => Promise.reject(new Denied('closed')))
    const installed = webhookManifests('keeper', [closed, stamp(Kept)], {
      service: { name: 'keeper-webhook', namespace: 'default' },
    })
    await cluster.kubectl(['apply', '-f', '-'], {
      input: installed.configurations.map((it) => JSON.stringify(it)).join('\n'),
    })
    const isClosed = () =>
      eventually(() =>
        assert.rejects(client.create(Kept, { metadata: { name: 'x' } }, { dryRun: true }), /closed/),
      )
    {
      await using _earlier = await serve(client, { name: 'keeper', webhooks: [closed] })
      await isClosed()
      assert.equal(await client.get(MutatingWebhookConfiguration, 'keeper.keelson.dev'), undefined)
    }
    await using operator = await serve(client, { name: 'keeper', webhooks: [closed, later] })
    await operator.ready
    await cluster.install(later)
    await client.delete(ValidatingWebhookConfiguration, 'keeper.keelson.dev')
    await client.patch(Secret, 'keeper-webhook-tls', { data: { 'tls.key': 'AAAA' } })
    await eventually(async () => {
      const { data } = (await client.get(Secret, 'keeper-webhook-tls'))!
      assert.notEqual(data!['tls.key'], 'AAAA')
      const crd = await client.get(CustomResourceDefinition, 'laters.example.com')
      const configuration = await client.get(ValidatingWebhookConfiguration, 'keeper.keelson.dev')
      const bundles = [crd?.spec.conversion?.webhook, configuration?.webhooks?.[0]].map(
        (it) => it?.clientConfig?.caBundle,
      )
      assert.deepEqual(bundles, [data!['ca.crt'], data!['ca.crt']])
    })
    await isClosed()
  })

  test('without its rights the operator is not ready, says which it lacks, and stops at once', async () => {
    await using client = await connect({
      kubeconfig: await cluster.kubeconfigFor({ name: 'powerless', namespace: 'default' }),
    })
    await using operator = await serve(client, {
      name: 'powerless',
      http: { port: 0 },
      webhooks: [stamp(Kept)],
    })
    await eventually(async () => {
      const response = await fetch(`${operator.url}/readyz`)
      assert.match(`${response.status} ${await response.text()}`, /^503 .*webhooks: .*secrets/s)
    })
    await operator.stop()
    await assert.rejects(operator.ready)
  })
})

test('in a Pod, manage points the API server at the Service, and the certificate is for its name', async (t) => {
  t.mock.property(process, 'env', {
    ...process.env,
    KUBERNETES_SERVICE_HOST: '127.0.0.1',
    KUBERNETES_SERVICE_PORT: '1',
  })
  const webhooks = [stamp(kindNamed('Absent'))]
  const webhookServer = { manage: true, port: 0, host: '127.0.0.1' }
  await using operator = await serve(cluster.client, { name: 'in-pod', webhooks, webhookServer })
  await operator.ready
  const configuration = await cluster.client.get(MutatingWebhookConfiguration, 'in-pod.keelson.dev')
  const { service, caBundle } = configuration!.webhooks![0]!.clientConfig
  assert.deepEqual(service, {
    name: 'in-pod-webhook',
    namespace: 'default',
    port: 443,
    path: webhooks[0]!.path,
  })
  const tls = { servername: 'in-pod-webhook.default.svc', ca: Buffer.from(caBundle!, 'base64'), agent: false }
  const [response] = await once(https({ host: '127.0.0.1', port: operator.port, ...tls }).end(), 'response')
  assert.equal(response.resume().statusCode, 404)
})
