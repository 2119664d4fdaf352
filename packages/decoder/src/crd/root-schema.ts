import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { KindDefinition } from '../define-kind.ts'
import { UsageError } from '../errors.ts'
import { checkKind, type Kind } from '../kind.ts'
import { jsonSchemaOf } from './json-schema.ts'
import type { CrdSchema } from './manifest.ts'
import { withDefaults } from './objects.ts'
import { inexpressible } from './refusal.ts'
import { structural } from './structural.ts'

const generation = (description: string): CrdSchema => ({
  type: 'integer',
  format: 'int64',
  minimum: 0,
  description,
})

function commonStatus(): CrdSchema['properties'] {
  return {
    conditions: {
      type: 'array',
      description: 'The latest observations of the state of the object.',
      'x-kubernetes-list-type': 'map',
      'x-kubernetes-list-map-keys': ['type'],
      items: {
        type: 'object',
        required: ['type', 'status', 'reason', 'message', 'lastTransitionTime'],
        properties: {
          type: { type: 'string', maxLength: 316 },
          status: { type: 'string', enum: ['True', 'False', 'Unknown'] },
          reason: { type: 'string', maxLength: 1024 },
          message: { type: 'string', maxLength: 32768 },
          lastTransitionTime: { type: 'string', format: 'date-time' },
          observedGeneration: generation('The generation that this condition describes.'),
        },
      },
    },
    observedGeneration: generation('The generation that was last reconciled.'),
  }
}

/** With no top-level field required, an object may fit several branches of a union. */
function allOptional({ required: _required, oneOf, anyOf = oneOf, ...rest }: CrdSchema): CrdSchema {
  return { ...rest, anyOf: anyOf?.map(allOptional) }
}

function statusSchema(status: StandardSchemaV1, path: string): CrdSchema {
  const schema = structural(jsonSchemaOf(status, path), path)
  if (
    schema.additionalProperties ||
    (schema.type ?? 'object') !== 'object' ||
    schema['x-kubernetes-int-or-string']
  ) {
    throw inexpressible(
      path,
      'conditions in a status that is not an object with named fields',
      'Wrap it in z.object()',
    )
  }
  return { ...allOptional(schema), type: 'object', properties: { ...schema.properties, ...commonStatus() } }
}

function accepts(schema: StandardSchemaV1, value: unknown): boolean {
  const result = schema['~standard'].validate(value)
  if (!(result instanceof Promise)) return !result.issues
  result.catch(() => {})
  return false
}

export function definitionOf(kind: Kind): KindDefinition {
  checkKind(kind, 'The subject of a CRD')
  if (!kind.definition)
    throw new UsageError(`${kind.gvk} has no schema to make a CRD from: only defineKind() gives one`)
  return kind.definition
}

/** The OpenAPI schema of a defined kind's objects, as its CRD holds it. */
export function schemaOf(kind: Kind): CrdSchema {
  const definition = definitionOf(kind)
  const properties: Record<string, CrdSchema> = {
    apiVersion: { type: 'string' },
    kind: { type: 'string' },
    metadata: { type: 'object' },
  }
  let required: string[] | undefined
  if (definition.spec) {
    const path = `${kind.kind} spec`
    const spec = (properties['spec'] = structural(jsonSchemaOf(definition.spec, path), path))
    // A view reads an absent spec as `{}`, so the server must check and fill it in as that.
    // It would refuse the CRD if that default broke a CEL rule, which cannot be told here.
    if (!accepts(definition.spec, undefined)) {
      if (accepts(definition.spec, {}) && !spec['x-kubernetes-validations'])
        properties['spec'] = { ...spec, default: withDefaults({}, spec) }
      else required = ['spec']
    }
  }
  if (definition.status) properties['status'] = statusSchema(definition.status, `${kind.kind} status`)
  // The copy has no undefined keyword, and shares no part, which YAML would write as an alias.
  return JSON.parse(JSON.stringify({ type: 'object', required, properties })) as CrdSchema
}
