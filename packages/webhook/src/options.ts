import type { Duration } from 'keelson/decoder'
import type { AdmissionWebhook } from './admission/definition.ts'
import { type Conversion, isConversion } from './conversion/definition.ts'

/** What an operator's `webhooks` holds. */
export type Webhook = AdmissionWebhook | Conversion

export interface WebhookServerOptions {
  /** Default: 9443. With `manage` and no `url`, 0 takes any free port. */
  readonly port?: number
  /** Default: all interfaces in a Pod or behind a `url` that is not loopback, else 127.0.0.1. */
  readonly host?: string
  /** The folder of `tls.crt` and `tls.key`, which are reloaded when they change. */
  readonly certDir?: string
  /** Issue and renew the certificate, and keep the configurations and the CRDs' conversion current. */
  readonly manage?: boolean
  /** With `manage`: where the API server finds this process. Default: the Service in a Pod, else loopback. */
  readonly url?: string
  /** With `manage`: how long a certificate is valid. A new one is served after each third. Default: a year. */
  readonly certificateValidity?: Duration
}

/** The checks that conversions bring come first, so that a mutator sees an object with nothing missing. */
export function admissionWebhooks(webhooks: readonly Webhook[]): AdmissionWebhook[] {
  return [
    ...webhooks.filter(isConversion).flatMap(({ guards }) => guards),
    ...webhooks.flatMap((it) => (isConversion(it) ? [] : [it])),
  ]
}
