import { defineKind } from 'keelson'
import { z } from 'zod'

// Kinds of some other operator, for the demo to compose. The composition operator knows nothing of them.

export const Database = defineKind({
  apiVersion: 'cloud.example.com/v1',
  kind: 'Database',
  spec: z.object({ size: z.string() }),
  status: z.object({ endpoint: z.string() }),
})

export const Bucket = defineKind({
  apiVersion: 'cloud.example.com/v1',
  kind: 'Bucket',
  spec: z.object({ versioned: z.boolean().default(false) }),
  status: z.object({}),
})
