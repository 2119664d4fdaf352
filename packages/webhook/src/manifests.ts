import type { Resource } from 'keelson/client'
import {
  type Body,
  type Crd,
  crdOf,
  isKindSet,
  type KindSet,
  type LabelRequirement,
  pluralOf,
  UsageError,
} from 'keelson/decoder'
import { MutatingWebhookConfiguration, ValidatingWebhookConfiguration } from 'keelson/kinds'
import type { AdmissionWebhook, Operation } from './admission/definition.ts'
import { lockOutCondition, type Whereabouts } from './admission/lock-out.ts'
import { type Conversion, isConversion } from './conversion/definition.ts'
import { WEBHOOK_SERVICE_PORT, webhookNames } from './names.ts'
import { admissionWebhooks, type Webhook } from './options.ts'

export interface ManifestOptions {
  /** The Service in front of the operator, in its namespace. The port defaults to 443. */
  readonly service: { readonly name: string; readonly namespace: string; readonly port?: number }
  /** Calls this address in place of the Service. */
  readonly url?: string | undefined
  /** Base64 of PEM. Leave it out where `manage` or cert-manager's injector fills it in. */
  readonly caBundle?: string | undefined
  /** Where the operator's Leases are, if not in its own namespace. */
  readonly leaseNamespace?: string | undefined
  /** The operator runs with `manage`, so the rules of a category may be left for it to fill in. */
  readonly manage?: boolean | undefined
  /** What discovery says that a subject stands for, or `undefined` where that is not known. */
  readonly discovered?: (subject: AdmissionWebhook['subject']) => readonly Resource[] | undefined
}

interface ClientConfig {
  readonly url?: string
  readonly service?: {
    readonly name: string
    readonly namespace: string
    readonly port: number
    readonly path: string
  }
  readonly caBundle?: string
}

export interface ConversionSetting {
  readonly strategy: 'Webhook'
  readonly webhook: {
    readonly conversionReviewVersions: readonly string[]
    readonly clientConfig: ClientConfig
  }
}

/** A ValidatingWebhookConfiguration or a MutatingWebhookConfiguration. */
export type Configuration = Body<typeof ValidatingWebhookConfiguration> & {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: { readonly name: string }
}

export interface WebhookManifests {
  /** At most one of each kind; none of a kind that has no webhooks. */
  readonly configurations: readonly Configuration[]
  /** One for each conversion of defined kinds. */
  readonly crds: readonly (Crd & { readonly spec: { readonly conversion: ConversionSetting } })[]
}

interface Rule {
  readonly apiGroups: readonly string[]
  readonly apiVersions: readonly string[]
  readonly resources: readonly string[]
  readonly operations: readonly Operation[]
}

export const CONFIGURATION_KINDS = {
  mutating: MutatingWebhookConfiguration,
  validating: ValidatingWebhookConfiguration,
} as const

/** A whole group needs no list of resources, but a category is known only to a cluster. */
export const needsDiscovery = (subject: AdmissionWebhook['subject']): subject is KindSet =>
  isKindSet(subject) && Boolean(subject.matching.category)

function clientConfig(path: string, { service, url, caBundle }: ManifestOptions): ClientConfig {
  const { name, namespace, port = WEBHOOK_SERVICE_PORT } = service
  return {
    ...(url ? { url: url.replace(/\/+$/, '') + path } : { service: { name, namespace, port, path } }),
    ...(caBundle && { caBundle }),
  }
}

function rulesOf(webhook: AdmissionWebhook, options: ManifestOptions): Rule[] {
  const { subject, operations, status, exactly, name } = webhook
  const rule = (group: string, apiVersions: readonly string[], plurals: readonly string[]): Rule => ({
    apiGroups: [group],
    apiVersions: [...apiVersions],
    resources: plurals.flatMap((plural) => (status ? [plural, `${plural}/status`] : [plural])),
    operations: [...operations],
  })
  const discovered = options.discovered?.(subject)
  if (!isKindSet(subject))
    return [
      rule(subject.group, exactly?.versions ?? [subject.version], [
        discovered?.[0]?.plural ?? pluralOf(subject),
      ]),
    ]
  if (!subject.matching.category) return [rule(subject.matching.group!, ['*'], ['*'])]
  if (!discovered && !options.manage) {
    throw new UsageError(
      `The webhook ${name} is for the category "${subject.matching.category}", whose kinds only a cluster knows: ` +
        'set webhookServer.manage, so that the operator keeps its rules, or match a group alone',
    )
  }
  const groups = Map.groupBy(discovered ?? [], ({ group }) => group)
  return [...groups.keys()].sort().map((group) =>
    rule(
      group,
      ['*'],
      groups
        .get(group)!
        .map(({ plural }) => plural)
        .sort(),
    ),
  )
}

function selector(requirements: readonly LabelRequirement[]): { matchExpressions: LabelRequirement[] } {
  return {
    matchExpressions: requirements.map(({ key, operator, values = [] }) => ({
      key,
      operator,
      ...(values.length > 0 && { values: [...values] }),
    })),
  }
}

function entryOf(webhook: AdmissionWebhook, whereabouts: Whereabouts, options: ManifestOptions): object {
  const { name, path, exactly, failurePolicy, timeoutSeconds, namespaceSelector, objectSelector } = webhook
  const rules = rulesOf(webhook, options)
  const matchConditions = [
    { name: 'concerns-conversion', expression: exactly?.condition },
    { name: 'not-the-operator-itself', expression: lockOutCondition(rules, whereabouts) },
  ].filter(({ expression }) => expression)
  return {
    name: `${name}.${webhookNames(whereabouts.operator).configuration}`,
    admissionReviewVersions: ['v1'],
    clientConfig: clientConfig(path, options),
    sideEffects: 'NoneOnDryRun',
    failurePolicy,
    timeoutSeconds,
    matchPolicy: exactly ? 'Exact' : 'Equivalent',
    ...(rules.length > 0 && { rules }),
    ...(matchConditions.length > 0 && { matchConditions }),
    ...(namespaceSelector.length > 0 && { namespaceSelector: selector(namespaceSelector) }),
    ...(objectSelector.length > 0 && { objectSelector: selector(objectSelector) }),
  }
}

export function configurationsOf(
  operator: string,
  webhooks: readonly Webhook[],
  options: ManifestOptions,
): Configuration[] {
  const whereabouts = {
    operator,
    namespace: options.service.namespace,
    leaseNamespace: options.leaseNamespace,
  }
  return Object.entries(CONFIGURATION_KINDS).flatMap(([type, { apiVersion, kind }]) => {
    const entries = admissionWebhooks(webhooks)
      .filter((it) => it.type === type)
      .map((it) => entryOf(it, whereabouts, options))
    const metadata = { name: webhookNames(operator).configuration }
    return entries.length > 0 ? [{ apiVersion, kind, metadata, webhooks: entries }] : []
  })
}

export function conversionSetting({ path }: Conversion, options: ManifestOptions): ConversionSetting {
  return {
    strategy: 'Webhook',
    webhook: { conversionReviewVersions: ['v1'], clientConfig: clientConfig(path, options) },
  }
}

/**
 * What makes an API server call these webhooks. It is pure, and asks no cluster. A `kindsMatching` of a
 * group alone becomes a wildcard. One with a category needs `discovered`, or `manage`, under which it gets
 * no rules until the operator runs; with neither, this throws `UsageError`.
 */
export function webhookManifests(
  operator: string,
  webhooks: readonly Webhook[],
  options: ManifestOptions,
): WebhookManifests {
  const defined = webhooks
    .filter(isConversion)
    .filter(({ hub, spokes }) => hub.definition && spokes.every(({ kind }) => kind.definition))
  return {
    configurations: configurationsOf(operator, webhooks, options),
    crds: defined.map((it) => {
      const crd = crdOf(it)
      return { ...crd, spec: { ...crd.spec, conversion: conversionSetting(it, options) } }
    }),
  }
}
