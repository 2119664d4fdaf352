import { hash } from 'node:crypto'
import { controller, defineKind, defineOperator, start } from 'keelson'
import { ConfigMap, Deployment, Service } from 'keelson/kinds'
import { z } from 'zod'
import { dns } from './dns.ts'

export const Website = defineKind({
  apiVersion: 'example.com/v1',
  kind: 'Website',
  shortNames: ['site'],
  spec: z.object({
    html: z.string().describe('The page to serve.'),
    image: z.string().default('nginx:1.29'),
    replicas: z.int().min(0).default(1),
  }),
  status: z.object({ url: z.string(), ready: z.int() }),
  columns: [
    { name: 'URL', jsonPath: '.status.url' },
    { name: 'Ready', jsonPath: '.status.ready' },
  ],
})

export const websites = controller(Website, {
  owns: [ConfigMap, Deployment, Service],
  condition: 'Synced',
  async reconcile({ metadata: { name, namespace, uid }, spec }, ctx) {
    const labels = { 'app.kubernetes.io/name': 'website', 'app.kubernetes.io/instance': name }
    await ctx.apply(ConfigMap, { metadata: { name, labels }, data: { 'index.html': spec.html } })
    await ctx.apply(Service, {
      metadata: { name, labels },
      spec: { selector: labels, ports: [{ port: 80 }] },
    })
    const { status } = await ctx.apply(Deployment, {
      metadata: { name, labels },
      spec: {
        replicas: spec.replicas,
        selector: { matchLabels: labels },
        template: {
          // A new page rolls the Pods.
          metadata: { labels, annotations: { 'example.com/page': hash('sha256', spec.html) } },
          spec: {
            containers: [
              {
                name: 'web',
                image: spec.image,
                volumeMounts: [{ name: 'page', mountPath: '/usr/share/nginx/html' }],
              },
            ],
            volumes: [{ name: 'page', configMap: { name } }],
          },
        },
      },
    })
    const host = await dns.register(uid, `${name}.${namespace}`)
    const ready = status?.readyReplicas ?? 0
    ctx.setStatus({ url: `https://${host}`, ready })
    ctx.setCondition({
      type: 'Available',
      status: ready >= spec.replicas,
      message: `${ready} of ${spec.replicas} ready`,
    })
  },
  finalizer: { name: 'example.com/dns', cleanup: (site) => dns.release(site.metadata.uid) },
})

const operator = defineOperator({ name: 'website-operator', controllers: [websites] })
export default operator

if (import.meta.main) await (await start(operator)).done
