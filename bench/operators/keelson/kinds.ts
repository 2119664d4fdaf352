import { defineKind } from 'keelson'
import { z } from 'zod'

export const apiVersion = 'bench.example.com/v1'

export const Widget = defineKind({
  apiVersion,
  kind: 'Widget',
  spec: z.object({
    image: z.string(),
    replicas: z.int(),
    env: z.array(z.object({ name: z.string(), value: z.string() })),
    routes: z.array(z.object({ host: z.string(), path: z.string(), port: z.int(), tls: z.boolean() })),
    limits: z.record(z.string(), z.string()),
    settings: z.record(z.string(), z.string()),
  }),
  status: z.object({ phase: z.string(), endpoints: z.array(z.string()) }),
})

export const Site = defineKind({
  apiVersion,
  kind: 'Site',
  spec: z.object({ image: z.string(), replicas: z.int() }),
  status: z.object({ address: z.string() }),
})
