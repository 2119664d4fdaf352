import { defineKind, kindsMatching } from 'keelson'
import { conversion, mutating, validating } from 'keelson/webhook'
import { z } from 'zod'

const V1 = defineKind({ apiVersion: 'example.com/v1', kind: 'Box', spec: z.object({ width: z.int() }) })
const V2 = defineKind({ apiVersion: 'example.com/v2', kind: 'Box', spec: z.object({ size: z.int() }) })
const V3 = defineKind({ apiVersion: 'example.com/v3', kind: 'Box', spec: z.object({ span: z.int() }) })

validating(V2, (box, { oldObject }) => {
  // @ts-expect-error A validator cannot edit.
  box.spec.size = oldObject?.spec.size ?? 0
})
mutating(V2, (draft) => {
  draft.spec.size = 1
  // @ts-expect-error Misspelt.
  draft.spec.sise = 1
})
validating(kindsMatching({ category: 'all' }), (object) => object['spec'] ?? object.metadata.name)

const boxes = conversion(V2, [
  {
    kind: V1,
    toHub: ({ spec }) => ({ spec: { size: spec.width } }),
    fromHub: ({ spec }) => ({ spec: { width: spec.size } }),
  },
  {
    kind: V3,
    toHub: (box) => ({ ...box, spec: { size: box.spec.span } }),
    fromHub: ({ spec }) => ({ spec: { span: spec.size } }),
  },
])
boxes.convert({ apiVersion: 'example.com/v1', kind: 'Box', spec: { width: 1 } }, V3).spec
  .span satisfies number

conversion(V2, [
  {
    kind: V1,
    // @ts-expect-error The hub has no width.
    toHub: ({ spec }) => ({ spec: { width: spec.width } }),
    // @ts-expect-error Nor does a converter see one there.
    fromHub: ({ spec }) => ({ spec: { width: spec.width } }),
  },
])
