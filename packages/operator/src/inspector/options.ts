import type { Runner, RunObserver } from 'keelson/reconciler'
import type { WatchManager } from 'keelson/watch-manager'
import type { Listening } from '../listen.ts'

export interface InspectorOptions {
  readonly inspector?: false
}

export interface Inspector extends Listening {
  readonly observer: RunObserver
}

export function checkInspector(_options: InspectorOptions): void {}

export async function startInspector(
  _options: InspectorOptions,
  _watches: WatchManager,
  _runners: ReadonlySet<Runner>,
): Promise<Inspector | undefined> {
  return undefined
}
