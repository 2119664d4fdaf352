import {
  checkKind,
  checkOptions,
  type Draft,
  type FieldSelector,
  isSecret,
  KeelsonError,
  type Kind,
  type KubeObject,
  type LabelSelector,
  Selector,
  UsageError,
} from 'keelson/decoder'

/** Narrows what is cached of one kind. */
export interface CacheSetting<T extends KubeObject = KubeObject> {
  readonly kind: Kind<T, KubeObject>
  readonly namespaces?: readonly string[]
  readonly labels?: LabelSelector
  readonly fields?: FieldSelector
  /** Trims an object before it is stored: edit it, or return another. Its identity and owners are kept. */
  transform?(this: void, object: Draft<T>): object | void
  /** `'on-demand'` watches metadata and fetches a body when it is read. The default for Secrets and `onDemand(kind)`. */
  readonly bodies?: 'cached' | 'on-demand'
}

/** A `CacheSetting` whose `transform` is typed by its kind. */
export function cached<T extends KubeObject>(
  kind: Kind<T, KubeObject>,
  setting: Omit<CacheSetting<NoInfer<T>>, 'kind'>,
): CacheSetting {
  return { ...setting, kind }
}

/** A read that the cache's settings keep it from answering truthfully, or a child that they hide. */
export class NotCachedError extends KeelsonError {
  constructor(what: string, setting: string, remedy: string = 'Widen that setting', verb: string = 'read') {
    super(
      `${what} is outside the cache, which is narrowed by ${setting}. ${remedy}, or ${verb} it live with ctx.client`,
    )
  }
}

/** A checked `CacheSetting`, with the defaults filled in. */
export interface Narrowing {
  readonly namespaces: readonly string[] | undefined
  readonly labels: Selector
  readonly fields: Selector
  readonly transform: CacheSetting['transform']
  readonly onDemand: boolean
}

export function checkNamespaces(
  namespaces: readonly string[] | undefined,
  what: string,
): string[] | undefined {
  if (namespaces === undefined) return undefined
  if (!Array.isArray(namespaces) || namespaces.length === 0) {
    throw new UsageError(`${what} must list at least one namespace; leave it out to watch them all`)
  }
  for (const name of namespaces) {
    if (typeof name !== 'string' || !/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(name)) {
      throw new UsageError(`${what} has ${JSON.stringify(name)}, which is not a namespace's name`)
    }
  }
  return [...new Set<string>(namespaces)]
}

function narrowingOf(setting: CacheSetting, namespaces: readonly string[] | undefined): Narrowing {
  const { kind, bodies = kind.onDemand || isSecret(kind) ? 'on-demand' : 'cached' } = setting
  if (bodies !== 'cached' && bodies !== 'on-demand') {
    throw new UsageError(`The cache setting "bodies" of ${kind.kind} must be "cached" or "on-demand"`)
  }
  if (setting.transform !== undefined && typeof setting.transform !== 'function')
    throw new UsageError(`The cache setting "transform" of ${kind.kind} must be a function`)
  return {
    namespaces:
      checkNamespaces(setting.namespaces, `The cache setting "namespaces" of ${kind.kind}`) ?? namespaces,
    labels: Selector.ofLabels(setting.labels),
    fields: Selector.ofFields(setting.fields),
    transform: setting.transform,
    onDemand: bodies === 'on-demand',
  }
}

/** Checks the settings at once, and gives the narrowing of any kind. */
export function narrowings(
  settings: readonly CacheSetting[] = [],
  namespaces?: readonly string[],
): (kind: Kind) => Narrowing {
  if (!Array.isArray(settings))
    throw new UsageError('"cache" must be a list, such as [{ kind: Pod, labels: { … } }]')
  const shared = checkNamespaces(namespaces, '"namespaces"')
  const byGvk = new Map<string, Narrowing>()
  for (const setting of settings as readonly CacheSetting[]) {
    checkOptions('A cache setting', setting, [
      'kind',
      'namespaces',
      'labels',
      'fields',
      'transform',
      'bodies',
    ])
    checkKind(setting.kind, 'The "kind" of a cache setting')
    if (byGvk.has(setting.kind.gvk)) throw new UsageError(`"cache" has two settings for ${setting.kind.gvk}`)
    byGvk.set(setting.kind.gvk, narrowingOf(setting, shared))
  }
  // Which view of a kind happens to be asked for first must not decide how it is cached.
  return (kind) => byGvk.get(kind.gvk) ?? narrowingOf({ kind: { ...kind, onDemand: false } }, shared)
}
