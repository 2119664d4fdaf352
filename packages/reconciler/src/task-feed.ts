import { groupKind, digest, type Parent } from 'keelson/ownership'
import type { Kind } from 'keelson/decoder'
import type { Task } from './controller.ts'
import type { Feed, FeedHost } from './feed.ts'
import { invoke, type Result } from './invoke.ts'
import { RunContext } from './run-context.ts'
import type { Run } from './run.ts'

/** A task has nowhere to store notes, so after a restart it prunes only among `owns` and what it applies. */
function parentFor(operator: string, name: string): Parent {
  const identity = `Task/${operator}/${name}`
  const noted = new Map<string, Kind>()
  return {
    identity,
    uid: `task-${digest(identity)}`,
    namespace: '',
    reference: undefined,
    notedKinds: () => [...noted.values()],
    note: async (kind) => void noted.set(groupKind(kind), kind),
    dropNotes: async (kinds) => kinds.forEach((kind) => noted.delete(groupKind(kind))),
  }
}

export function taskFeed(host: FeedHost, { name, every, options }: Task): Feed {
  const key = `/${name}`
  const parent = parentFor(host.environment.operator, name)
  host.queueBehind(key, { type: 'listed' })
  return {
    problems: () => [],
    keys: () => [key],
    keysFor: () => [key],
    cacheOf: () => undefined,
    matters: () => true,
    async execute(run: Run): Promise<Result> {
      const ctx = new RunContext(run, parent)
      const result = await invoke(run, () => options.run(ctx))
      RunContext.close(ctx, result.outcome === 'success')
      if (every !== undefined) run.requeueAfter(every)
      return result
    },
    [Symbol.dispose]() {},
  }
}
