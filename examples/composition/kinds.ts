import { defineKind, type ObjectOf } from 'keelson'
import { z } from 'zod'

/** Declares a new kind of composite. */
export const Definition = defineKind({
  apiVersion: 'compose.example.com/v1',
  kind: 'Definition',
  scope: 'Cluster',
  spec: z.object({
    apiVersion: z.string().default('platform.example.com/v1'),
    kind: z.string(),
  }),
  status: z.object({}),
})

const Resource = z.object({
  name: z.string().describe("Follows the composite's name in the child's, and names the child in `from`."),
  base: z.looseObject({ apiVersion: z.string(), kind: z.string() }),
  patches: z
    .array(
      z.object({
        from: z
          .string()
          .describe('Such as composite.spec.size, or resources.db.status.endpoint for an earlier child.'),
        to: z.string().describe('Such as spec.size.'),
      }),
    )
    .default([]),
  readyCondition: z.string().optional().describe('Without it, the child is ready once it exists.'),
})

/** Says which resources to make from a composite's fields. */
export const Composition = defineKind({
  apiVersion: 'compose.example.com/v1',
  kind: 'Composition',
  scope: 'Cluster',
  spec: z.object({ resources: z.array(Resource) }),
})

export type Resource = ObjectOf<typeof Composition>['spec']['resources'][number]

const CompositeSpec = z.looseObject({ composition: z.string() })
const CompositeStatus = z.object({})

export type CompositeKind = ReturnType<typeof defineKind<typeof CompositeSpec, typeof CompositeStatus>>

/** The kind that a Definition declares. It exists only at run time, and is typed all the same. */
export function compositeKind({ apiVersion, kind }: ObjectOf<typeof Definition>['spec']): CompositeKind {
  return defineKind({
    apiVersion,
    kind,
    categories: ['composites'],
    spec: CompositeSpec,
    status: CompositeStatus,
    columns: [{ name: 'Ready', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].status' }],
  })
}
