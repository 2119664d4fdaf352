import { UsageError } from 'keelson/decoder'
import { Service } from 'keelson/kinds'
import { leaseRules, type OperatorOptions } from 'keelson/operator'
import { WEBHOOK_SERVICE_PORT, webhookManifests, webhookNames } from 'keelson/webhook'
import { type DeployOptions, type Home, type Manifest, manifest, type Warn } from './manifest.ts'

interface WebhookParts {
  /** With their `conversion`. */
  readonly crds: readonly Manifest[]
  readonly others: readonly Manifest[]
}

function certificateFor(home: Home, service: string, secretName: string): Manifest[] {
  const apiVersion = 'cert-manager.io/v1'
  const metadata = { ...home, name: service }
  return [
    manifest({ apiVersion, kind: 'Issuer' }, metadata, { spec: { selfSigned: {} } }),
    manifest({ apiVersion, kind: 'Certificate' }, metadata, {
      spec: {
        secretName,
        dnsNames: [`${service}.${home.namespace}.svc`],
        issuerRef: { kind: 'Issuer', name: service },
      },
    }),
  ]
}

export function webhooksOf(
  options: OperatorOptions,
  home: Home,
  { certManager }: DeployOptions,
  warn: Warn,
): WebhookParts {
  const { name: operator, webhooks = [], webhookServer: { manage, url } = {} } = options
  if (certManager && (manage || webhooks.length === 0))
    throw new UsageError('--cert-manager is for an operator with webhooks and without webhookServer.manage')
  if (webhooks.length === 0) return { crds: [], others: [] }
  const { service: name, secret } = webhookNames(operator)
  if (!manage && !certManager) {
    warn(
      `Nothing issues the webhooks' certificate. Set webhookServer: { manage: true }, pass --cert-manager, or supply the Secret ${secret} and each caBundle yourself`,
    )
  }
  const service = { name, namespace: home.namespace }
  const leaseNamespace = leaseRules(options).namespace
  const { crds, configurations } = webhookManifests(operator, webhooks, {
    service,
    url,
    manage,
    leaseNamespace,
  })
  const annotations = certManager && { 'cert-manager.io/inject-ca-from': `${home.namespace}/${name}` }
  const injected = (it: Manifest): Manifest =>
    annotations ? { ...it, metadata: { ...it.metadata, annotations } } : it
  const spec = {
    selector: home.labels,
    ports: [{ name: 'webhook', port: WEBHOOK_SERVICE_PORT, targetPort: 'webhook' }],
  }
  return {
    crds: crds.map(injected),
    others: [
      manifest(Service, { ...home, name }, { spec }),
      ...(certManager ? certificateFor(home, name, secret) : []),
      // Last, since they take effect before anything serves them.
      ...configurations.map(injected),
    ],
  }
}
