import { checkOptions, toMilliseconds, UsageError } from 'keelson/decoder'
import type { Environment } from 'keelson/reconciler'
import type { ServedWebhooks, Webhook, WebhookServerOptions } from 'keelson/webhook'
import { checkAddress } from './listen.ts'
import type { ReplicaOptions } from './replicas.ts'

export type { ServedWebhooks }

export interface WebhookOptions {
  /** From `validating`, `mutating` and `conversion` in `keelson/webhook`. Every replica serves them. */
  readonly webhooks?: readonly Webhook[]
  readonly webhookServer?: WebhookServerOptions
}

const SERVER_OPTIONS = ['port', 'host', 'certDir', 'manage', 'url', 'certificateValidity']
/** A certificate's times are whole seconds, and each third of its life must outlast a replica's next look. */
const SHORTEST_VALIDITY = 6000

function checkServer(server: WebhookServerOptions): void {
  checkOptions('"webhookServer"', server, SERVER_OPTIONS)
  const { port, manage = false, certDir, url, certificateValidity: validity } = server
  checkAddress('"webhookServer"', { port })
  if (typeof manage !== 'boolean') throw new UsageError('"webhookServer.manage" must be true or false')
  if (manage && certDir !== undefined)
    throw new UsageError('"webhookServer" takes its certificate from "certDir" or from "manage", not both')
  if (validity !== undefined && !manage)
    throw new UsageError('"webhookServer.certificateValidity" needs "manage"')
  if (
    validity !== undefined &&
    toMilliseconds(validity, '"webhookServer.certificateValidity"') < SHORTEST_VALIDITY
  )
    throw new UsageError('"webhookServer.certificateValidity" must be at least 6 s')
  if (url === undefined) return
  const parsed = URL.parse(url)
  if (parsed?.protocol !== 'https:' || parsed.href !== `${parsed.origin}/`)
    throw new UsageError('"webhookServer.url" must be like "https://host:9443", with no path, query or user')
}

export function checkWebhooks({ webhooks = [], webhookServer = {} }: WebhookOptions): void {
  if (!Array.isArray(webhooks)) throw new UsageError('"webhooks" must be a list')
  const paths = new Set<string>()
  for (const webhook of webhooks as readonly Webhook[]) {
    if (typeof webhook?.path !== 'string')
      throw new UsageError('Each webhook must come from validating(), mutating() or conversion()')
    for (const { path } of [webhook, ...(webhook.type === 'conversion' ? webhook.guards : [])]) {
      if (paths.has(path)) {
        throw new UsageError(
          webhook.type === 'conversion'
            ? `${webhook.crdName} has two conversions: list all its versions in one`
            : `Two ${webhook.type} webhooks are named "${webhook.name}": give one another "name"`,
        )
      }
      paths.add(path)
    }
  }
  checkServer(webhookServer)
}

/** An operator without webhooks never loads their package. */
export async function startWebhooks(
  { webhooks = [], webhookServer, leaderElection }: WebhookOptions & ReplicaOptions,
  environment: Environment,
): Promise<ServedWebhooks | undefined> {
  if (webhooks.length === 0) return undefined
  const { serveWebhooks } = await import('keelson/webhook')
  const leaseNamespace = typeof leaderElection === 'object' ? leaderElection.namespace : undefined
  return serveWebhooks(webhooks, { ...webhookServer, leaseNamespace }, environment)
}
