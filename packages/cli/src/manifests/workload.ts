import { KeelsonError, toMilliseconds, UsageError } from 'keelson/decoder'
import { Deployment, Service } from 'keelson/kinds'
import type { OperatorOptions } from 'keelson/operator'
import { DEFAULT_CERT_DIR, DEFAULT_WEBHOOK_PORT, webhookNames } from 'keelson/webhook'
import { type DeployOptions, type Home, type Manifest, manifest, type Warn } from './manifest.ts'

const NON_ROOT = 65_532

function reachablePort(
  option: string,
  { host, port }: { host?: string; port?: number },
  otherwise: number,
): number {
  if (port !== 0 && [undefined, '0.0.0.0', '::'].includes(host)) return port ?? otherwise
  throw new KeelsonError(`Nothing could reach "${option}" in a Pod: it needs a fixed port, and no host`)
}

function replicasOf(
  { webhooks = [], controllers = [], leaderElection }: OperatorOptions,
  asked: number | undefined,
): object {
  const mustBeAlone = leaderElection === false && controllers.some(({ runOn }) => runOn === 'leader')
  // While no replica serves a webhook, the API server refuses the writes that it covers.
  if (!mustBeAlone) return { replicas: asked ?? (webhooks.length > 0 ? 2 : 1) }
  if (asked !== undefined && asked > 1)
    throw new UsageError(
      'With leaderElection: false, --replicas above 1 would reconcile each object twice at once',
    )
  return { replicas: asked ?? 1, strategy: { type: 'Recreate' } }
}

function probes(): object {
  const probe = (path: string, periodSeconds: number, failureThreshold: number): object => ({
    httpGet: { path, port: 'http' },
    periodSeconds,
    timeoutSeconds: 5,
    failureThreshold,
  })
  return {
    startupProbe: probe('/healthz', 2, 60),
    livenessProbe: probe('/healthz', 20, 3),
    readinessProbe: probe('/readyz', 5, 3),
  }
}

/** The Deployment, which meets the "restricted" Pod Security Standard, and the Service of its metrics. */
export function workloadOf(
  options: OperatorOptions,
  home: Home,
  deploy: DeployOptions,
  warn: Warn,
): Manifest[] {
  const { name, labels } = home
  const { http = {}, webhooks = [], webhookServer = {} } = options
  if (!http) warn('With http: false, the Deployment has no probes and no metrics')
  const ports = [
    http && { name: 'http', containerPort: reachablePort('http', http, 8080) },
    webhooks.length > 0 && {
      name: 'webhook',
      containerPort: reachablePort('webhookServer', webhookServer, DEFAULT_WEBHOOK_PORT),
    },
  ].filter(Boolean)
  const mountsCertificate = webhooks.length > 0 && !webhookServer.manage
  const certificate = {
    name: 'certificate',
    mountPath: webhookServer.certDir ?? DEFAULT_CERT_DIR,
    readOnly: true,
  }
  const container = {
    name: 'operator',
    // No command: the image knows where the module is, and whether it was compiled.
    image: deploy.image ?? `${name}:dev`,
    ports: ports.length > 0 ? ports : undefined,
    ...(http && probes()),
    resources: { requests: { cpu: '100m', memory: '128Mi' }, limits: { memory: '512Mi' } },
    securityContext: {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'] },
    },
    terminationMessagePolicy: 'FallbackToLogsOnError',
    volumeMounts: [{ name: 'tmp', mountPath: '/tmp' }, ...(mountsCertificate ? [certificate] : [])],
  }
  const shutdown = toMilliseconds(options.shutdownTimeout ?? '25s', 'shutdownTimeout')
  const pod = {
    serviceAccountName: name,
    terminationGracePeriodSeconds: Math.ceil(shutdown / 1000) + 5,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: NON_ROOT,
      runAsGroup: NON_ROOT,
      seccompProfile: { type: 'RuntimeDefault' },
    },
    containers: [container],
    volumes: [
      { name: 'tmp', emptyDir: {} },
      ...(mountsCertificate
        ? [{ name: 'certificate', secret: { secretName: webhookNames(options.name).secret } }]
        : []),
    ],
  }
  const deployment = manifest(Deployment, home, {
    spec: {
      ...replicasOf(options, deploy.replicas),
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: pod },
    },
  })
  if (!http) return [deployment]
  // An operator that is not ready is the one whose metrics are wanted.
  const spec = {
    selector: labels,
    publishNotReadyAddresses: true,
    ports: [{ name: 'metrics', port: 8080, targetPort: 'http' }],
  }
  return [deployment, manifest(Service, { ...home, name: `${name}-metrics` }, { spec })]
}
