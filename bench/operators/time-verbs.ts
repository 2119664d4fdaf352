import { randomBytes } from 'node:crypto'
import { args, report, timeCalls } from './protocol.ts'

export const namespace = 'team-0'

type Verb = (name: string, data: Record<string, string>) => Promise<unknown>

/** Times each verb on as many ConfigMaps, of as many bytes, as the arguments say. */
export async function timeVerbs(
  verbs: Record<'create' | 'get' | 'list' | 'patch' | 'delete', Verb>,
): Promise<void> {
  const [count = 0, bytes = 0] = args.map(Number)
  const [first, second] = [0, 1].map(() => ({ text: randomBytes(bytes / 2).toString('hex') }))
  for (const call of Object.values(verbs)) await call('warm-up', first!)
  for (const [verb, call] of Object.entries(verbs)) {
    const data = verb === 'patch' ? second! : first!
    const { time, cpu } = await timeCalls(verb === 'list' ? 5 : count, (index) =>
      call(`config-${index}`, data),
    )
    report(verb, time)
    report(`${verb}-cpu`, cpu)
  }
}
