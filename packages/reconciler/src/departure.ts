import type { Entry } from 'keelson/informer'
import type { ObjectController } from './controller.ts'
import { RELEASED, type Result, resultOf } from './invoke.ts'
import { ObjectRun } from './object-run.ts'
import { nameOf, type Run } from './run.ts'
import type { SubjectKind } from './subject.ts'

const STRANDED =
  'It has left the operator\'s narrowed cache, and keeps its finalizer: it cannot be deleted until it matches the "cache" setting again'

/**
 * The last run of an object that has left a narrowed cache with our finalizer. It is finalized if it is being
 * deleted or `when` rejects it. Any other may have been handed to another operator, so it is only warned of.
 */
export async function runDeparted(
  run: Run,
  of: SubjectKind,
  { name, options }: ObjectController,
  ours: readonly string[],
): Promise<Result> {
  const { cache, kind } = of
  const isOver = (entry: Entry): boolean =>
    !!entry.metadata().deletionTimestamp || (!!options.when && !options.when(cache.views.as(kind, entry)))
  try {
    const entry = await cache.fetch(nameOf(run.key), run.signal)
    if (!entry?.metadata().finalizers?.some((it) => ours.includes(it))) return RELEASED
    if (cache.peek(entry.key) || isOver(entry))
      return await new ObjectRun(run, of, options).execute(entry.key, entry)
    run.log.warn(STRANDED)
    const event = { type: 'Warning', reason: 'LeftCache', message: STRANDED } as const
    await run.host.environment.events.record(run.client, name, cache.views.raw(entry), event)
    return RELEASED
  } catch (error) {
    return resultOf(error, run)
  }
}
