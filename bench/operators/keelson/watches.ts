// watches COUNT: an idle operator that also holds watches on that many empty kinds.
import { controller, unstructured } from 'keelson'
import { args, report } from '../protocol.ts'
import { apiVersion, Site } from './kinds.ts'
import { operate } from './operate.ts'

const operator = await operate({ controllers: [controller(Site, { reconcile() {} })] })
const watches = Array.from({ length: Number(args[0]) }, (_, index) =>
  operator.watches.acquire(unstructured({ apiVersion, kind: `Extra${index}` })),
)
await Promise.all([operator.ready, ...watches.map((watch) => watch.synced)])
report('watching', watches.length)
