import type { Schema } from './definition.ts'
import { docComment, type Identifiers, literal, pascalCase, propertyName } from './syntax.ts'

const OWN_FIELDS = ['apiVersion', 'kind', 'metadata']
const SCALARS: Readonly<Record<string, string>> = {
  string: 'string',
  integer: 'number',
  number: 'number',
  boolean: 'boolean',
}

/** Writes the interfaces of one version of a kind: one for the object, and one for each object within. */
export class Interfaces {
  readonly #identifiers: Identifiers
  /** Outer ones first. */
  readonly declarations: string[][] = []

  constructor(identifiers: Identifiers, name: string, root: Schema) {
    this.#identifiers = identifiers
    this.#declare(name, root, 'ObjectMeta')
  }

  /** `metadata` is the type of that field, where the object is a resource. */
  #declare(name: string, schema: Schema, metadata: string | undefined): void {
    const lines = [`export interface ${name} {`]
    this.declarations.push(lines)
    const members: string[] = []
    if (metadata) {
      const optional = metadata === 'ObjectMeta' ? '' : '?'
      members.push(
        'readonly apiVersion: string',
        'readonly kind: string',
        `readonly metadata${optional}: ${metadata}`,
      )
    }
    // In name order, so that a file and a cluster give the same text.
    for (const field of Object.keys(schema.properties ?? {}).toSorted()) {
      if (metadata && OWN_FIELDS.includes(field)) continue
      const inner = schema.properties![field]!
      const defaulted = inner.default !== undefined && inner.default !== null
      const optional = defaulted || schema.required?.includes(field) ? '' : '?'
      const shown = defaulted && typeof inner.default !== 'object'
      members.push(
        ...docComment(inner.description, shown ? { default: literal(inner.default) } : {}),
        `readonly ${propertyName(field)}${optional}: ${this.#type(inner, name + (pascalCase(field) || 'Field'))}`,
      )
    }
    if (schema['x-kubernetes-preserve-unknown-fields'] || schema.additionalProperties) {
      members.push('readonly [field: string]: unknown')
    }
    lines.push(...members.map((it) => `  ${it}`), '}')
  }

  #type(schema: Schema, name: string): string {
    const forms = this.#forms(schema, name)
    return (schema.nullable && forms[0] !== 'unknown' ? [...forms, 'null'] : forms).join(' | ')
  }

  #forms(schema: Schema, name: string): string[] {
    const values = schema.enum?.filter((it) => it !== null) ?? []
    if (values.length > 0 && values.every((it) => typeof it !== 'object'))
      return [...new Set(values.map(literal))]
    if (schema['x-kubernetes-int-or-string']) return ['number', 'string']
    if (schema.type === 'object') return [this.#object(schema, name)]
    if (schema.type !== 'array') return [SCALARS[schema.type ?? ''] ?? 'unknown']
    const item = this.#type(schema.items ?? {}, `${name}Item`)
    return [/^\w+$/.test(item) ? `readonly ${item}[]` : `readonly (${item})[]`]
  }

  #object(schema: Schema, wanted: string): string {
    const embedded = schema['x-kubernetes-embedded-resource']
    if (embedded || Object.keys(schema.properties ?? {}).length > 0) {
      const name = this.#identifiers.claim(wanted)
      this.#declare(name, schema, embedded ? 'Partial<ObjectMeta>' : undefined)
      return name
    }
    const values = schema.additionalProperties
    if (values && values !== true)
      return `{ readonly [key: string]: ${this.#type(values, `${wanted}Value`)} }`
    // The server drops every field of an object that neither names nor preserves any.
    return `{ readonly [key: string]: ${values || schema['x-kubernetes-preserve-unknown-fields'] ? 'unknown' : 'never'} }`
  }
}
