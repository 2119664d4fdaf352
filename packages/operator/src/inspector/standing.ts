import { inSlices } from 'keelson/informer'
import type { Runner } from 'keelson/reconciler'
import type { WatchManager } from 'keelson/watch-manager'
import type { History, KeyHistory } from './history.ts'

/** What the pages read. They change none of it. */
export interface Inspected {
  readonly name: string
  readonly watches: WatchManager
  readonly runners: ReadonlySet<Runner>
  readonly history: History
}

/** In the order in which they deserve attention. */
export const STATES = [
  'failing',
  'terminal',
  'pending',
  'running',
  'queued',
  'ok',
  'idle',
  'elsewhere',
] as const
export type State = (typeof STATES)[number]

/** How one key stands now. */
export interface Standing {
  readonly runner: Runner
  readonly key: string
  readonly state: State
  readonly history: KeyHistory | undefined
}

/** `namespace/name`, without the kind that follows it under `kindsMatching`. */
export function objectKey(key: string): string {
  return key.split('/', 2).join('/')
}

export function isStuck({ state }: Standing): boolean {
  return state === 'failing' || state === 'terminal' || state === 'pending'
}

function stateOf(runner: Runner, key: string, history: KeyHistory | undefined, running: boolean): State {
  const outcome = history?.runs[0]?.outcome
  // A key that is being retried stays under "failing", or it would flicker out of that list.
  if (runner.queue.failuresOf(key) > 0) return 'failing'
  if (running) return 'running'
  if (runner.queue.isDue(key)) return 'queued'
  if (!runner.assignment.owns(objectKey(key))) return 'elsewhere'
  if (outcome === 'terminal' || outcome === 'pending') return outcome
  return outcome === 'success' ? 'ok' : 'idle'
}

function runningKeys({ workers }: Runner): Set<string> {
  return new Set(workers.runs.values().map(({ key }) => key))
}

export function standingOf(
  inspected: Inspected,
  runner: Runner,
  key: string,
  running: ReadonlySet<string> = runningKeys(runner),
): Standing {
  const history = inspected.history.of(runner.controller.name, key)
  return { runner, key, history, state: stateOf(runner, key, history, running.has(key)) }
}

/** The keys that `wanted` picks. It yields as it goes, so that reconciles and probes do not wait for it. */
export async function survey(
  inspected: Inspected,
  signal: AbortSignal,
  wanted: (runner: Runner, key: string) => boolean = () => true,
): Promise<Standing[]> {
  const found: Standing[] = []
  for (const runner of inspected.runners) {
    const running = runningKeys(runner)
    await inSlices(
      runner.feed.keys(),
      (key) => wanted(runner, key) && found.push(standingOf(inspected, runner, key, running)),
      signal,
    )
  }
  return found
}

export function byUrgency(a: Standing, b: Standing): number {
  return STATES.indexOf(a.state) - STATES.indexOf(b.state) || (a.key < b.key ? -1 : Number(a.key > b.key))
}
