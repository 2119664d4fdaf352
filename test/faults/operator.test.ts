import { describe } from 'node:test'
import { leakTests, shutdownTests } from './process.ts'
import { rightsTests } from './rights.ts'
import { bothServers, Widget } from './scene.ts'
import { secrecyTests } from './secrecy.ts'

const servers = await bothServers({ crds: [Widget], apiServerFlags: ['--delete-collection-workers=8'] })

describe('an operator in trouble', { concurrency: true }, () => {
  for (const [mode, cluster] of servers) {
    describe(mode, { concurrency: 5 }, () => {
      leakTests(cluster)
      rightsTests(cluster)
      shutdownTests(cluster)
      secrecyTests(cluster)
    })
  }
})
