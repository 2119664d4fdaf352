// family: each Site gets three children and a status. Progress counts Sites, not reconciles.
import { controller } from 'keelson'
import { ConfigMap, Deployment, Service } from 'keelson/kinds'
import { progress } from '../protocol.ts'
import { deploymentOf } from './deployment.ts'
import { Site } from './kinds.ts'
import { operate } from './operate.ts'

const reconciled = progress()
const seen = new Set<string>()

const sites = controller(Site, {
  owns: [ConfigMap, Service, Deployment],
  async reconcile({ metadata: { name, namespace, uid }, spec }, ctx) {
    await ctx.apply(ConfigMap, { metadata: { name }, data: { image: spec.image } })
    await ctx.apply(Service, {
      metadata: { name },
      spec: { clusterIP: 'None', selector: { app: name }, ports: [{ port: 80 }] },
    })
    await ctx.apply(Deployment, deploymentOf(name, spec))
    ctx.setStatus({ address: `${name}.${namespace}` })
    if (seen.has(uid)) return
    seen.add(uid)
    reconciled()
  },
})

await operate({ controllers: [sites] })
