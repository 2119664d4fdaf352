import type { StandardSchemaV1 } from '@standard-schema/spec'
import { conformTo } from './conform.ts'
import { checkOptions, UsageError } from './errors.ts'
import { declareKind, type Kind, type KindDeclaration } from './kind.ts'
import type { Condition, Frozen, ObjectMeta } from './object.ts'

/** A column of `kubectl get`. */
export interface PrinterColumn {
  readonly name: string
  /** Such as `.status.ready`. */
  readonly jsonPath: string
  /** Default: what the schema has at that path. */
  readonly type?: 'string' | 'integer' | 'number' | 'boolean' | 'date'
  readonly description?: string
  readonly format?: string
  readonly priority?: number
}

type Schema = StandardSchemaV1 | undefined

export interface KindDefinition<
  Spec extends Schema = Schema,
  Status extends Schema = Schema,
> extends KindDeclaration {
  /** Synchronous Standard Schemas (zod 4, for one) of wire data. */
  readonly spec?: Spec
  readonly status?: Status
  readonly categories?: readonly string[]
  readonly shortNames?: readonly string[]
  readonly columns?: readonly PrinterColumn[]
  /** The scale subresource, by paths such as `.spec.replicas`. */
  readonly scale?: {
    readonly specReplicasPath: string
    readonly statusReplicasPath: string
    readonly labelSelectorPath?: string
  }
  /** Paths such as `.spec.color` that field selectors may use. */
  readonly selectableFields?: readonly string[]
}

/** What Keelson adds to every status. */
export interface CommonStatus {
  readonly conditions?: readonly Condition[]
  readonly observedGeneration?: number
}

type Output<S extends StandardSchemaV1> = Frozen<StandardSchemaV1.InferOutput<S>>

export type DefinedObject<Spec extends Schema, Status extends Schema> = {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
} & (Spec extends StandardSchemaV1 ? { readonly spec: Output<Spec> } : unknown) &
  (Status extends StandardSchemaV1 ? { readonly status?: Partial<Output<Status>> & CommonStatus } : unknown)

const OPTIONS = [
  'apiVersion',
  'kind',
  'spec',
  'status',
  'plural',
  'scope',
  'categories',
  'shortNames',
  'columns',
  'scale',
  'selectableFields',
]

/** A custom kind, typed and validated by its schemas. `crdOf` gives its CRD. */
export function defineKind<Spec extends Schema = undefined, Status extends Schema = undefined>(
  definition: KindDefinition<Spec, Status>,
): Kind<DefinedObject<Spec, Status>> {
  checkOptions('defineKind()', definition, OPTIONS)
  const declared = declareKind<DefinedObject<Spec, Status>>(definition)
  for (const part of ['spec', 'status'] as const) {
    const schema: Schema = definition[part]
    if (schema !== undefined && typeof schema?.['~standard']?.validate !== 'function') {
      throw new UsageError(
        `The ${part} of ${declared.kind} must be a Standard Schema, such as z.object({ … })`,
      )
    }
  }
  return Object.freeze({ ...declared, definition, conform: conformTo(definition) })
}
