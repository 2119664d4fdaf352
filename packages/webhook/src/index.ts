export {
  type AdmissionOptions,
  type AdmissionRequest,
  type AdmissionWebhook,
  Denied,
  mutating,
  type Operation,
  type UserInfo,
  validating,
} from './admission/definition.ts'
export {
  type Conversion,
  conversion,
  type ConversionOptions,
  type Converted,
  isConversion,
  type Spoke,
} from './conversion/definition.ts'
export { type ManifestOptions, type WebhookManifests, webhookManifests } from './manifests.ts'
export {
  CARRY_ANNOTATION,
  DEFAULT_CERT_DIR,
  DEFAULT_WEBHOOK_PORT,
  dnsLabel,
  WEBHOOK_SERVICE_PORT,
  type WebhookNames,
  webhookNames,
} from './names.ts'
export type { Webhook, WebhookServerOptions } from './options.ts'
export { type WebhookRule, type WebhookRules, webhookRules } from './rules.ts'
export { type ServedWebhooks, serveWebhooks } from './serve.ts'
