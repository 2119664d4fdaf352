import { checkOptions, UsageError } from 'keelson/decoder'
import type { Runner, RunObserver } from 'keelson/reconciler'
import type { WatchManager } from 'keelson/watch-manager'
import { checkAddress, type Listening } from '../listen.ts'

export interface InspectorOptions {
  /** A read-only page that shows why each object reconciled. Always on loopback; port 8081 by default. */
  readonly inspector?: boolean | { readonly port?: number }
}

export interface Inspector extends Listening {
  readonly observer: RunObserver
}

export function checkInspector({ inspector = false }: InspectorOptions): void {
  if (typeof inspector === 'boolean') return
  if (inspector && Object.hasOwn(inspector, 'host'))
    throw new UsageError('"inspector" takes no host: it has no login, so it listens only on loopback')
  checkOptions('"inspector"', inspector, ['port'])
  checkAddress('"inspector"', inspector)
}

export async function startInspector(
  { name, inspector }: InspectorOptions & { readonly name: string },
  watches: WatchManager,
  runners: ReadonlySet<Runner>,
): Promise<Inspector | undefined> {
  if (!inspector) return undefined
  const { serveInspector } = await import('./server.ts')
  return serveInspector({ name, watches, runners }, (inspector === true ? undefined : inspector.port) ?? 8081)
}
