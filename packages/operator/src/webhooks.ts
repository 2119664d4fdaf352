import type { Environment } from 'keelson/reconciler'

export interface WebhookOptions {
  readonly webhooks?: readonly never[]
}

export interface ServedWebhooks extends AsyncDisposable {
  readonly ready: Promise<void>
  problems(): string[]
}

export function checkWebhooks(_options: WebhookOptions): void {}

export async function startWebhooks(
  _options: WebhookOptions,
  _environment: Environment,
): Promise<ServedWebhooks | undefined> {
  return undefined
}
