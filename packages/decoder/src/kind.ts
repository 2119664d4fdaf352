import type { KindDefinition } from './define-kind.ts'
import { UsageError } from './errors.ts'
import { parseFrozen } from './json.ts'
import type { Fragment, KubeObject, Unstructured } from './object.ts'

export interface KindName {
  readonly apiVersion: string
  readonly kind: string
}

/** A kind's name, and what tools that have no cluster to ask need to know of its resource. */
export interface KindDeclaration extends KindName {
  /** Unset unless stated; `pluralOf` then guesses. Requests always follow the server's discovery. */
  readonly plural?: string
  /** Unset unless stated; `crdOf` then takes `'Namespaced'`. */
  readonly scope?: 'Namespaced' | 'Cluster'
}

/**
 * A group, version and kind, with how to view its objects as `T`. Any number of kinds may name one
 * GVK: they share its watch and its cache. `Seen` is what events, indexes and predicates get.
 */
export interface Kind<
  T extends KubeObject = KubeObject,
  Seen extends KubeObject = T,
> extends KindDeclaration {
  readonly group: string
  readonly version: string
  /** `apiVersion/kind`: equal for all kinds of one GVK. */
  readonly gvk: string
  /** Events, indexes and predicates need only metadata, so the cache may fetch bodies on demand. */
  readonly onDemand: boolean
  /** What `defineKind` was given. */
  readonly definition?: KindDefinition
  /** Checks a freshly parsed object and fills in its defaults, in place. Throws `InvalidObjectError`. */
  readonly conform?: (object: Record<string, unknown>) => void
  /** Carries the types. Never set. */
  readonly types?: { readonly object: T; readonly seen: Seen }
}

/** The type of a kind's objects: `ObjectOf<typeof Website>`. */
export type ObjectOf<K extends Kind> = NonNullable<K['types']>['object']

/** What may be written as a kind or object type: `Body<typeof Deployment>`. */
export type Body<K> = K extends Kind<infer T, KubeObject> ? BodyOf<T> : BodyOf<K>

/** As `Body`, from the type of the objects. */
export type BodyOf<T> = string extends keyof T ? OpenBody : Fragment<T>

/** Both forms are needed: only the first admits an interface, only the second a literal's other fields. */
type OpenBody = Fragment<KubeObject> | Fragment<Unstructured>

const API_VERSION = /^(?:([a-z0-9](?:[-a-z0-9.]*[a-z0-9])?)\/)?([a-z0-9](?:[-a-z0-9]*[a-z0-9])?)$/
const PLURAL = /^[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?$/
const KIND = /^[A-Za-z][-A-Za-z0-9]*$/

/** A kind whose objects are taken to be `T` unchecked, since the server enforces their schema. */
export function declareKind<T extends KubeObject>(declaration: KindDeclaration): Kind<T> {
  const { apiVersion, kind, plural, scope } = declaration
  const [, group = '', version] = (typeof apiVersion === 'string' && API_VERSION.exec(apiVersion)) || []
  if (!version) {
    throw new UsageError(
      `apiVersion must be like "v1" or "example.com/v1", not ${JSON.stringify(apiVersion)}`,
    )
  }
  if (typeof kind !== 'string' || !KIND.test(kind)) {
    throw new UsageError(`kind must be a name like "ConfigMap", not ${JSON.stringify(kind)}`)
  }
  if (plural !== undefined && (typeof plural !== 'string' || !PLURAL.test(plural))) {
    throw new UsageError(`The plural of ${kind} must be like "configmaps", not ${JSON.stringify(plural)}`)
  }
  if (![undefined, 'Namespaced', 'Cluster'].includes(scope)) {
    throw new UsageError(`The scope of ${kind} must be "Namespaced" or "Cluster"`)
  }
  const stated = { ...(plural && { plural }), ...(scope && { scope }) }
  return Object.freeze({
    apiVersion,
    kind,
    group,
    version,
    gvk: `${apiVersion}/${kind}`,
    onDemand: false,
    ...stated,
  })
}

/** A kind known only at run time. A manifest will do as the name. */
export function unstructured({ apiVersion, kind }: KindName): Kind<Unstructured> {
  return declareKind({ apiVersion, kind })
}

/** The same kind for a cache that holds only metadata: that is all its events, indexes and predicates get. */
export function onDemand<T extends KubeObject>(kind: Kind<T, KubeObject>): Kind<T, KubeObject> {
  return Object.freeze({ ...kind, onDemand: true })
}

export function isKind(value: unknown): value is Kind {
  return typeof (value as Partial<Kind> | undefined)?.gvk === 'string'
}

/** `what` names the argument in the error. */
export function checkKind(value: unknown, what: string): asserts value is Kind {
  if (!isKind(value)) {
    throw new UsageError(`${what} must be a kind: from keelson/kinds, defineKind() or unstructured()`)
  }
}

export function isSecret({ apiVersion, kind }: KindName): boolean {
  return kind === 'Secret' && apiVersion === 'v1'
}

function identify({ apiVersion, kind }: KindName, parsed: object): Record<string, unknown> {
  // List items of built-in kinds lack these, and metadata-only objects have another kind's.
  const object = parsed as Record<string, unknown>
  object['apiVersion'] = apiVersion
  object['kind'] = kind
  return object
}

/** The frozen view of an object's JSON as `kind`. Throws `InvalidObjectError`. */
export function decode<T extends KubeObject>(kind: Kind<T, KubeObject>, text: string): T {
  return parseFrozen(text, (parsed) => {
    const object = identify(kind, parsed)
    kind.conform?.(object)
    return object as unknown as T
  })
}

/** The frozen view of an object's JSON as it is stored, whatever schema `kind` has. */
export function decodeUnchecked(kind: KindName, text: string): Unstructured {
  return parseFrozen(text, (parsed) => identify(kind, parsed) as Unstructured)
}
