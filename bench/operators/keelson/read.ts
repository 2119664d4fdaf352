// read pods|widgets|sites [stall]: each reconcile reads one field of its object's spec.
import { monitorEventLoopDelay } from 'node:perf_hooks'
import { setTimeout as sleep } from 'node:timers/promises'
import { controller } from 'keelson'
import { Pod } from 'keelson/kinds'
import { args, progress, report } from '../protocol.ts'
import { operate } from './operate.ts'

const reconciled = progress()

function read(field: string | undefined): void {
  if (!field) throw new Error('The field is empty')
  reconciled()
}

async function reader(kind: string | undefined) {
  if (kind === 'pods') return controller(Pod, { reconcile: (pod) => read(pod.spec?.nodeName) })
  // As in a real operator, only one with custom kinds loads zod.
  const { Site, Widget } = await import('./kinds.ts')
  if (kind === 'widgets') return controller(Widget, { reconcile: (widget) => read(widget.spec.image) })
  return controller(Site, { reconcile: (site) => read(site.spec.image) })
}

// The monitor measures the gaps between ticks of its timer, so a stall is overstated by up to this.
const resolution = 5
const gaps = monitorEventLoopDelay({ resolution })
await operate({ controllers: [await reader(args[0])] }, async () => {
  await sleep(2 * resolution)
  report('stall', gaps.max / 1e6)
})
if (args[1] === 'stall') gaps.enable()
