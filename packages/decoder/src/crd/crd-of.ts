import { UsageError } from '../errors.ts'
import { isKind, type Kind } from '../kind.ts'
import { columnsOf, schemaAt } from './field-paths.ts'
import type { Crd, CrdSchema, CrdVersion } from './manifest.ts'
import { pluralOf } from './plural.ts'
import { definitionOf, schemaOf } from './root-schema.ts'

/** The versions of one kind. The hub is the one that is stored. */
export interface Versions {
  readonly hub: Kind
  readonly spokes: readonly { readonly kind: Kind }[]
}

function checkField(root: CrdSchema, path: string, what: string, types: readonly string[]): void {
  const { type } = schemaAt(root, path, what)
  if (type && !types.includes(type)) {
    throw new UsageError(`${what} is at ${path}, whose type is ${type}; it must be ${types.join(' or ')}`)
  }
}

function versionOf(kind: Kind, storage: boolean): CrdVersion {
  const { status, scale, columns, selectableFields } = definitionOf(kind)
  const schema = schemaOf(kind)
  for (const [option, path] of Object.entries(scale ?? {})) {
    const type = option === 'labelSelectorPath' ? 'string' : 'integer'
    if (path !== undefined) checkField(schema, path, `The scale.${option} of ${kind.kind}`, [type])
  }
  for (const path of selectableFields ?? []) {
    checkField(schema, path, `A selectable field of ${kind.kind}`, ['string', 'integer', 'boolean'])
  }
  return {
    name: kind.version,
    served: true,
    storage,
    schema: { openAPIV3Schema: schema },
    ...((status || scale) && {
      subresources: { ...(status && { status: {} }), ...(scale && { scale: { ...scale } }) },
    }),
    ...(!!columns?.length && { additionalPrinterColumns: columnsOf(columns, schema, kind.kind) }),
    ...(!!selectableFields?.length && {
      selectableFields: selectableFields.map((jsonPath) => ({ jsonPath })),
    }),
  }
}

/** The value of a setting that belongs to the whole CRD, which any of its versions may state. */
function agreed<Setting extends 'group' | 'kind' | 'plural' | 'scope'>(
  kinds: readonly Kind[],
  setting: Setting,
): Kind[Setting] {
  const values = [...new Set(kinds.map((it) => it[setting]).filter((it) => it !== undefined))]
  if (values.length > 1) {
    throw new UsageError(
      `The versions of ${kinds[0]!.kind} must have one ${setting}, not ${values.join(' and ')}`,
    )
  }
  return values[0] as Kind[Setting]
}

/**
 * The CustomResourceDefinition of a defined kind, or of its versions, for which the caller adds
 * `spec.conversion`. Throws `UsageError`, with a path and a fix, for a schema that a CRD cannot express.
 */
export function crdOf(subject: Kind | Versions): Crd {
  const kinds =
    isKind(subject) || !subject?.spokes
      ? [subject as Kind]
      : [subject.hub, ...subject.spokes.map((it) => it.kind)]
  const definitions = kinds.map(definitionOf)
  const [group, kind] = [agreed(kinds, 'group'), agreed(kinds, 'kind')]
  const { apiVersion } = kinds[0]!
  if (!group.includes('.')) {
    throw new UsageError(
      `The CRD of ${kind} needs a group with a dot, as in "example.com/v1", not "${apiVersion}"`,
    )
  }
  const repeated = kinds.find(({ version }, at) => kinds.findIndex((it) => it.version === version) < at)
  if (repeated) throw new UsageError(`Version ${repeated.version} of ${kind} is given twice`)
  const plural = pluralOf({ apiVersion, kind, plural: agreed(kinds, 'plural') })
  const [shortNames, categories] = (['shortNames', 'categories'] as const).map((setting) => [
    ...new Set(definitions.flatMap((it) => it[setting] ?? [])),
  ])
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: agreed(kinds, 'scope') ?? 'Namespaced',
      names: {
        kind,
        listKind: `${kind}List`,
        plural,
        singular: kind.toLowerCase(),
        ...(!!shortNames?.length && { shortNames }),
        ...(!!categories?.length && { categories }),
      },
      versions: kinds.map((it, at) => versionOf(it, at === 0)),
    },
  }
}
