import { controller, defineKind, defineOperator, start } from 'keelson'
import { ConfigMap } from 'keelson/kinds'
import { z } from 'zod'

export const Greeting = defineKind({
  apiVersion: 'example.com/v1',
  kind: 'Greeting',
  spec: z.object({ who: z.string().min(1).describe('Whom to greet.') }),
  status: z.object({ message: z.string() }),
  columns: [{ name: 'Message', jsonPath: '.status.message' }],
})

export const greetings = controller(Greeting, {
  // RBAC is generated from `owns` and `reads`, so list each kind that reconcile touches.
  owns: [ConfigMap],
  condition: 'Synced',
  async reconcile({ metadata: { name }, spec }, ctx) {
    const message = `Hello, ${spec.who}!`
    await ctx.apply(ConfigMap, { metadata: { name }, data: { message } })
    ctx.setStatus({ message })
    ctx.log.info(message)
  },
})

const operator = defineOperator({ name: 'my-operator', controllers: [greetings] })
export default operator

if (import.meta.main) await (await start(operator)).done
