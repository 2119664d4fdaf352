import type { PolicyRule } from 'keelson/client'
import { type Kind, pluralOf } from 'keelson/decoder'
import { CustomResourceDefinition, Secret } from 'keelson/kinds'
import { isConversion } from './conversion/definition.ts'
import { needsServerCheck } from './conversion/guards.ts'
import { CONFIGURATION_KINDS } from './manifests.ts'
import { webhookNames } from './names.ts'
import { admissionWebhooks, type Webhook, type WebhookServerOptions } from './options.ts'

export interface WebhookRule extends PolicyRule {
  readonly resourceNames?: readonly string[]
}

export interface WebhookRules {
  /** For a ClusterRole. */
  readonly cluster: readonly WebhookRule[]
  /** For a Role in the operator's own namespace. */
  readonly namespace: readonly WebhookRule[]
  /** Kinds that handlers declare they read. Each needs get, list and watch, wherever a controller's `reads` would. */
  readonly reads: readonly Kind[]
}

function allow(kind: Kind, verbs: readonly string[], name?: string, subresource?: string): WebhookRule {
  const resources = [pluralOf(kind) + (subresource ? `/${subresource}` : '')]
  return { apiGroups: [kind.group], resources, verbs, ...(name && { resourceNames: [name] }) }
}

/**
 * The least that an operator needs for its webhooks; nothing for those that only answer. Even `create`
 * is limited by name, which RBAC allows for a server-side apply.
 */
export function webhookRules(
  operator: string,
  webhooks: readonly Webhook[] = [],
  { manage = false }: WebhookServerOptions = {},
): WebhookRules {
  const names = webhookNames(operator)
  const admission = admissionWebhooks(webhooks)
  const managed = manage && webhooks.length > 0
  const configurations = Object.entries(managed ? CONFIGURATION_KINDS : {}).map(([type, kind]) =>
    // A configuration that an earlier release needed would refuse every write, so it is deleted.
    allow(
      kind,
      admission.some((it) => it.type === type) ? ['get', 'create', 'patch'] : ['delete'],
      names.configuration,
    ),
  )
  const conversions = webhooks
    .filter(isConversion)
    .flatMap(({ hub, crdName, migrate }) => [
      ...(managed || migrate ? [allow(CustomResourceDefinition, ['get', 'patch'], crdName)] : []),
      ...(migrate
        ? [allow(CustomResourceDefinition, ['patch'], crdName, 'status'), allow(hub, ['list', 'patch'])]
        : []),
      ...(needsServerCheck(hub) ? [allow(hub, ['create'])] : []),
    ])
  return {
    cluster: [...configurations, ...conversions],
    namespace: managed ? [allow(Secret, ['get', 'create', 'patch'], names.secret)] : [],
    reads: [...new Map(admission.flatMap(({ reads }) => reads).map((kind) => [kind.gvk, kind])).values()],
  }
}
