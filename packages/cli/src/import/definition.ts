import { declareKind, fieldAt, UsageError } from 'keelson/decoder'
import { CustomResourceDefinition } from 'keelson/kinds'
import { z } from 'zod'

/** The keywords that shape a type. The server takes `null` for an absent one. */
const Schema = z.object({
  type: z.enum(['object', 'array', 'string', 'integer', 'number', 'boolean', '']).nullish(),
  description: z.string().nullish(),
  default: z.unknown().optional(),
  nullable: z.boolean().nullish(),
  enum: z.array(z.unknown()).nullish(),
  required: z.array(z.string()).nullish(),
  'x-kubernetes-embedded-resource': z.boolean().nullish(),
  'x-kubernetes-int-or-string': z.boolean().nullish(),
  'x-kubernetes-preserve-unknown-fields': z.boolean().nullish(),
  get items() {
    return Schema.nullish()
  },
  get properties() {
    return z.record(z.string(), Schema).nullish()
  },
  get additionalProperties() {
    return z.union([z.boolean(), Schema]).nullish()
  },
})
export type Schema = z.infer<typeof Schema>

const Definition = z.object({
  group: z.string(),
  scope: z.enum(['Namespaced', 'Cluster']),
  names: z.object({ kind: z.string(), plural: z.string() }),
  versions: z
    .array(
      z.object({
        name: z.string(),
        served: z.boolean(),
        storage: z.boolean().nullish(),
        deprecated: z.boolean().nullish(),
        deprecationWarning: z.string().nullish(),
        // A CRD that was first stored before Kubernetes demanded a schema may still have none.
        schema: z
          .object({ openAPIV3Schema: Schema })
          .default({ openAPIV3Schema: { 'x-kubernetes-preserve-unknown-fields': true } }),
      }),
    )
    .min(1),
})
/** What types are made from, of a CRD's `spec`. */
export type Definition = z.infer<typeof Definition>

/** Checks a CRD. `origin` tells in an error where it came from. */
export function definitionIn(crd: object, origin: string): Definition {
  const name = fieldAt(crd, 'metadata.name')
  const refusal = (reason: string): UsageError =>
    new UsageError(
      `${typeof name === 'string' ? `The CRD ${name}` : 'A CRD'} in ${origin} cannot be imported: ${reason}`,
    )
  const apiVersion = fieldAt(crd, 'apiVersion')
  if (apiVersion !== CustomResourceDefinition.apiVersion) {
    throw refusal(
      `its apiVersion must be ${CustomResourceDefinition.apiVersion}, not ${JSON.stringify(apiVersion)}`,
    )
  }
  const { data, error } = Definition.safeParse(fieldAt(crd, 'spec'))
  if (error) throw refusal(`${['spec', ...error.issues[0]!.path].join('.')}: ${error.issues[0]!.message}`)
  try {
    for (const { name: version } of data.versions)
      declareKind({ apiVersion: `${data.group}/${version}`, ...data.names })
  } catch (cause) {
    throw refusal((cause as Error).message)
  }
  return data
}
