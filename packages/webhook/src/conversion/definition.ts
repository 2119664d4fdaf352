import {
  checkKind,
  checkOptions,
  decode,
  type Kind,
  type KubeObject,
  pluralOf,
  UsageError,
} from 'keelson/decoder'
import type { AdmissionWebhook } from '../admission/definition.ts'
import { toExact } from './exact.ts'
import { guardsOf } from './guards.ts'
import type { Converter } from './version.ts'
import { Versions } from './versions.ts'

/** What a converter returns: the object without what Keelson fills in. Labels and annotations may be changed. */
export type Converted<T> = (string extends keyof T ? object : Omit<T, keyof KubeObject>) & {
  readonly apiVersion?: string
  readonly kind?: string
  readonly metadata?: Partial<KubeObject['metadata']>
}

/** Another version, and pure functions to and from the hub. They may leave out what the other cannot hold. */
export interface Spoke<Hub extends KubeObject, T extends KubeObject> {
  readonly kind: Kind<T, KubeObject>
  readonly toHub: (object: NoInfer<T>) => Converted<Hub>
  readonly fromHub: (object: Hub) => Converted<NoInfer<T>>
}

export interface ConversionOptions {
  /** The leader rewrites stored objects in the storage version, then trims the CRD's `status.storedVersions`. */
  readonly migrate?: boolean
}

/** The versions of one kind. It goes in an operator's `webhooks`, and `crdOf` gives its CRD. */
export interface Conversion {
  readonly type: 'conversion'
  /** Where the webhook server answers for it. */
  readonly path: string
  readonly crdName: string
  readonly hub: Kind
  readonly spokes: readonly { readonly kind: Kind; readonly toHub: Converter; readonly fromHub: Converter }[]
  readonly migrate: boolean
  /** The admission webhooks that protect the annotation. */
  readonly guards: readonly AdmissionWebhook[]
  readonly versions: Versions
  /** What the API server would answer for `object` in the version of `kind`. Throws `InvalidObjectError`. */
  convert<T extends KubeObject>(
    this: void,
    object: {
      readonly apiVersion: string
      readonly kind: string
      readonly metadata?: object
      readonly spec?: unknown
      readonly status?: unknown
    },
    kind: Kind<T, KubeObject>,
  ): T
}

export function isConversion(value: unknown): value is Conversion {
  return (value as Partial<Conversion> | undefined)?.type === 'conversion'
}

function checkSpokes(hub: Kind, spokes: Conversion['spokes']): void {
  checkKind(hub, 'The first argument of conversion()')
  if (!Array.isArray(spokes) || spokes.length === 0)
    throw new UsageError('conversion() needs a list of other versions, each as { kind, toHub, fromHub }')
  const seen = new Set([hub.version])
  for (const spoke of spokes as Conversion['spokes']) {
    checkOptions('A version in conversion()', spoke, ['kind', 'toHub', 'fromHub'])
    const { kind, toHub, fromHub } = spoke
    checkKind(kind, 'The "kind" of a version in conversion()')
    if (kind.group !== hub.group || kind.kind !== hub.kind)
      throw new UsageError(`${kind.gvk} is not a version of ${hub.gvk}`)
    if (seen.has(kind.version)) throw new UsageError(`Version ${kind.version} of ${hub.kind} is given twice`)
    if (typeof toHub !== 'function' || typeof fromHub !== 'function')
      throw new UsageError(`${kind.gvk} needs the functions "toHub" and "fromHub"`)
    seen.add(kind.version)
  }
}

/** Converts between `hub`, which is the version that is stored, and each of the others. No field is lost. */
export function conversion<Hub extends KubeObject, const Others extends readonly KubeObject[]>(
  hub: Kind<Hub, KubeObject>,
  others: { readonly [At in keyof Others]: Spoke<NoInfer<Hub>, Others[At]> },
  options: ConversionOptions = {},
): Conversion {
  const spokes = others as Conversion['spokes']
  checkSpokes(hub, spokes)
  checkOptions('conversion()', options, ['migrate'])
  const plural = pluralOf([hub, ...spokes.map(({ kind }) => kind)].find((it) => it.plural) ?? hub)
  const crdName = `${plural}.${hub.group}`
  const versions = new Versions(hub, spokes)
  return Object.freeze({
    type: 'conversion',
    path: `/convert/${crdName}`,
    crdName,
    hub: pluralOf(hub) === plural ? hub : Object.freeze({ ...hub, plural }),
    spokes,
    migrate: options.migrate ?? false,
    guards: guardsOf(versions, crdName, plural),
    versions,
    convert(object, kind) {
      checkKind(kind, 'The second argument of convert()')
      return decode(kind, JSON.stringify(versions.convert(toExact(object), kind.apiVersion)))
    },
  } satisfies Conversion)
}
