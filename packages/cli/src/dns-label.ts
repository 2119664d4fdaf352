import { webhookNames } from 'keelson/webhook'

/**
 * The operator's name in a form that a Service or a Namespace can have, with room for a suffix. Webhooks
 * recognise the operator's own objects by it, so as not to lock them out.
 */
export function dnsLabel(operator: string): string {
  return webhookNames(operator).service.slice(0, -'-webhook'.length)
}
