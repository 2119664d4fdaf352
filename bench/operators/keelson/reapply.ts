// reapply: times ctx.apply of a Deployment that is already as wanted.
import { controller } from 'keelson'
import { Deployment } from 'keelson/kinds'
import { report, timeCalls } from '../protocol.ts'
import { deploymentOf } from './deployment.ts'
import { Site } from './kinds.ts'
import { operate } from './operate.ts'

const sites = controller(Site, {
  owns: [Deployment],
  async reconcile({ spec }, ctx) {
    for (const [name, length] of Object.entries({ small: 2, large: 200 })) {
      const env = Array.from({ length }, (_, index) => ({
        name: `SETTING_${index}`,
        value: `value-${index}`,
      }))
      const apply = (): Promise<unknown> => ctx.apply(Deployment, deploymentOf(name, spec, env))
      await apply()
      report(name, (await timeCalls(2000, apply)).time * 1000)
    }
  },
})

await operate({ controllers: [sites] })
