import type { Client } from 'keelson/client'
import { defineKind, type Kind, type KubeObject, unstructured } from 'keelson/decoder'
import { ConfigMap, Deployment, Pod, ServiceAccount } from 'keelson/kinds'
import { z } from 'zod'

declare const client: Client
const Widget = defineKind({
  apiVersion: 'example.com/v1',
  kind: 'Widget',
  spec: z.object({ size: z.int() }),
  status: z.object({ seen: z.int() }),
})
const Anything = unstructured({ apiVersion: 'example.com/v1', kind: 'Anything' })

const widget = await client.create(Widget, { metadata: { name: 'a' }, spec: { size: 1 } })
widget.spec.size satisfies number
;(await client.list(Widget))[0]?.spec.size satisfies number | undefined
await client.apply(Widget, { metadata: { name: 'b' }, spec: widget.spec })
await client.update(Widget, widget.metadata, (draft) => draft.spec.size++)
await client.update(Widget, 'a', (draft) => (draft.status = { seen: 1 }), { subresource: 'status' })
await client.patch(ConfigMap, 'a', { data: { gone: null } })
await client.patch(ConfigMap, 'a', [{ op: 'remove', path: '/data' }], { type: 'json' })
await client.patch(Anything, 'a', { metadata: { labels: { a: null } }, spec: { any: 1 } })
await client.apply(Anything, { metadata: { name: 'a' }, spec: { any: 1 } })
await client.delete(Widget, 'a', { gracePeriod: '5s' })

const scale = await client.patch(Deployment, 'a', { spec: { replicas: 2 } }, { subresource: 'scale' })
scale.status.replicas satisfies number
const request = await client.create(
  ServiceAccount,
  { metadata: { name: 'a' }, spec: { expirationSeconds: 600 } },
  { subresource: 'token' },
)
request.status.token satisfies string
await client.create(Pod, { metadata: { name: 'a' }, deleteOptions: {} }, { subresource: 'eviction' })

export const generic = <T extends KubeObject>(kind: Kind<T>): Promise<T | undefined> => client.get(kind, 'a')

// @ts-expect-error A read is frozen.
widget.spec.size = 2
// @ts-expect-error The object may be absent.
export const absent = (await client.get(Widget, 'a')).spec
// @ts-expect-error A misspelt field.
await client.create(Widget, { spec: { sise: 1 } })
// @ts-expect-error A misspelt field.
await client.apply(Deployment, { spec: { replica: 1 } })
// @ts-expect-error A misspelt field.
await client.patch(Widget, 'a', { spec: { sise: 1 } })
// @ts-expect-error A misspelt field.
await client.update(Widget, 'a', (draft) => (draft.spec.sise = 1))
// @ts-expect-error A Scale has no template.
await client.patch(Deployment, 'a', { spec: { template: {} } }, { subresource: 'scale' })
// @ts-expect-error A misspelt option.
await client.delete(Widget, 'a', { dryrun: true })
