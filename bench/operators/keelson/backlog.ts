// backlog: slow reconciles, which report the Site that the harness edits while they are queued.
import { setTimeout as sleep } from 'node:timers/promises'
import { controller } from 'keelson'
import { progress, report } from '../protocol.ts'
import { Site } from './kinds.ts'
import { operate } from './operate.ts'

const reconciled = progress()

const sites = controller(Site, {
  async reconcile({ spec }) {
    const [image, mark] = spec.image.split(':')
    if (image === 'edited') report('edited', mark!)
    reconciled()
    await sleep(10)
  },
})

await operate({ controllers: [sites] })
