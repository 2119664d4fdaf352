// shards NAME: every reconcile reads the ConfigMap of that name, and waits as long as it says.
import { setTimeout as sleep } from 'node:timers/promises'
import { controller } from 'keelson'
import { ConfigMap } from 'keelson/kinds'
import { args } from '../protocol.ts'
import { Widget } from './kinds.ts'
import { operate } from './operate.ts'

const name = args[0]!

const widgets = controller(Widget, {
  runOn: 'shards',
  reads: [ConfigMap],
  async reconcile(_widget, ctx) {
    const config = await ctx.get(ConfigMap, { namespace: 'default', name })
    if (config) await sleep(Number(config.data?.wait))
  },
})

await operate({ name, controllers: [widgets] })
