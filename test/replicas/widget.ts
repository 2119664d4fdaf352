import { defineKind } from 'keelson'
import { z } from 'zod'

export const Widget = defineKind({
  apiVersion: 'replicas.example.com/v1',
  kind: 'Widget',
  spec: z.object({
    edit: z.int().default(0),
    /** How many milliseconds a reconcile takes. */
    work: z.int().default(0),
    padding: z.string().default(''),
  }),
  status: z.object({ edit: z.int() }),
})
