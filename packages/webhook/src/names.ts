import { digest } from 'keelson/ownership'

// These names are stored in clusters, so they must not change.

/** Holds what the version that an object is shown in cannot express. */
export const CARRY_ANNOTATION = 'keelson.dev/carried'
/** On a CRD: how far the rewriting of its objects has come. */
export const MIGRATION_ANNOTATION = 'keelson.dev/migration'

export const DEFAULT_WEBHOOK_PORT = 9443
export const WEBHOOK_SERVICE_PORT = 443
/** Where `tls.crt` and `tls.key` are read from. It is controller-runtime's folder too. */
export const DEFAULT_CERT_DIR = '/tmp/k8s-webhook-server/serving-certs'

export interface WebhookNames {
  /** The Service in front of the operator's Pods. */
  readonly service: string
  /** The Secret of the serving certificate, in the operator's namespace. */
  readonly secret: string
  /** Both the ValidatingWebhookConfiguration and the MutatingWebhookConfiguration. */
  readonly configuration: string
  readonly fieldManager: string
}

/** `name` if it can begin a Service's name, else what is left of it and a digest that keeps it distinct. */
export function dnsLabel(name: string): string {
  if (/^[a-z](?:[-a-z0-9]{0,48}[a-z0-9])?$/.test(name)) return name
  const start = name.toLowerCase().slice(0, 33)
  return [...(start.match(/[a-z][a-z0-9]*/g) ?? ['x']), digest(name)].join('-')
}

export function webhookNames(operator: string): WebhookNames {
  const label = dnsLabel(operator)
  return {
    service: `${label}-webhook`,
    secret: `${label}-webhook-tls`,
    configuration: `${label}.keelson.dev`,
    fieldManager: `keelson-webhooks/${label}`,
  }
}
