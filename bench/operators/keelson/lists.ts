// lists: times ctx.list of Pods, by each workload's label and by each node.
import { controller, index } from 'keelson'
import { Pod } from 'keelson/kinds'
import { report, timeCalls } from '../protocol.ts'
import { Site } from './kinds.ts'
import { operate } from './operate.ts'

const byNode = index(Pod, (pod) => [pod.spec?.nodeName ?? ''])

async function timeLists(
  name: string,
  values: string[],
  list: (value: string) => Promise<readonly unknown[]>,
): Promise<void> {
  const distinct = [...new Set(values)]
  const calls = 3 * distinct.length
  let matches = 0
  await list(distinct[0]!) // Builds the index.
  const { time } = await timeCalls(
    calls,
    async (call) => (matches += (await list(distinct[call % distinct.length]!)).length),
  )
  if (matches !== 3 * values.length) throw new Error(`Lists by ${name} found ${matches} Pods`)
  report(name, time * 1000)
  report(`${name}-match`, (time * 1000 * calls) / matches)
}

const sites = controller(Site, {
  reads: [Pod],
  async reconcile(_site, ctx) {
    const namespace = '*'
    const pods = (await ctx.list(Pod, { namespace })).map(
      (pod) => [pod.metadata.labels!.app!, pod.spec!.nodeName!] as const,
    )
    await timeLists(
      'label',
      pods.map(([app]) => app),
      (app) => ctx.list(Pod, { namespace, labels: { app } }),
    )
    await timeLists(
      'index',
      pods.map(([, node]) => node),
      (node) => ctx.list(Pod, { namespace, index: [byNode, node] }),
    )
  },
})

await operate({ controllers: [sites] })
