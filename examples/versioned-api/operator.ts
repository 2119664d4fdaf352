import { controller, defineKind, defineOperator, start } from 'keelson'
import { conversion, Denied, validating } from 'keelson/webhook'
import { z } from 'zod'

const schemaName = z.string().min(1).max(63)
const counts = z.object({ schemaCount: z.int() })

/** The old version: a list of names, each of which is stored as a CRD. */
export const ApiExportV1 = defineKind({
  apiVersion: 'example.com/v1alpha1',
  kind: 'ApiExport',
  spec: z.object({ schemas: z.array(schemaName).meta({ 'x-kubernetes-list-type': 'set' }) }),
  status: counts,
})

/** The stored version: each schema says how it is stored. */
export const ApiExport = defineKind({
  apiVersion: 'example.com/v1alpha2',
  kind: 'ApiExport',
  spec: z.object({
    schemas: z
      .array(
        z.object({
          name: schemaName,
          storage: z.union([
            z.strictObject({ crd: z.object({}) }),
            z.strictObject({ virtual: z.object({ url: z.string() }) }),
          ]),
        }),
      )
      .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] }),
  }),
  status: counts,
})

// The converters say only what the versions have in common. Keelson carries the virtual schemas.
export const versions = conversion(ApiExport, [
  {
    kind: ApiExportV1,
    toHub: ({ spec, status }) => ({
      spec: { schemas: spec.schemas.map((name) => ({ name, storage: { crd: {} } })) },
      status,
    }),
    fromHub: ({ spec, status }) => ({
      spec: { schemas: spec.schemas.filter(({ storage }) => 'crd' in storage).map(({ name }) => name) },
      status,
    }),
  },
])

// One rule serves both versions: a write of v1alpha1 is converted before it gets here.
export const reservedNames = validating(ApiExport, ({ spec }) => {
  const reserved = spec.schemas.find(({ name }) => name.startsWith('kube-'))
  if (reserved) throw new Denied(`The schema name "${reserved.name}" is reserved`)
})

export const apiExports = controller(ApiExport, {
  reconcile: ({ spec }, ctx) => ctx.setStatus({ schemaCount: spec.schemas.length }),
})

const operator = defineOperator({
  name: 'versioned-api',
  controllers: [apiExports],
  webhooks: [versions, reservedNames],
  webhookServer: { manage: true },
})
export default operator

if (import.meta.main) await (await start(operator)).done
