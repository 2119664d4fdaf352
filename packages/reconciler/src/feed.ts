import type { Ref } from 'keelson/decoder'
import type { Change, KindCache } from 'keelson/informer'
import type { Cause } from './environment.ts'
import type { Result } from './invoke.ts'
import type { KeyState } from './key-state.ts'
import type { Run, RunHost } from './run.ts'

export interface FeedHost extends RunHost {
  readonly stopping: AbortSignal
  readonly states: ReadonlyMap<string, KeyState>
  /** Queues a key below live changes. */
  queueBehind(key: string, cause: Cause): void
  /** A change to the key's own object, which may be the echo of its own write. */
  ownChange(key: string, gvk: string, change: Change): void
  readinessChanged(): void
}

/** Where a controller's keys come from, and how one is run: the objects of its kinds, or a task's one key. */
export interface Feed extends Disposable {
  /** Why it cannot supply keys yet. Empty once it can. */
  problems(): string[]
  keys(): Iterable<string>
  keysFor(ref: Ref): string[]
  /** The cache of the key's own object. */
  cacheOf(key: string): KindCache | undefined
  /** Whether a change to the key's own object is worth a run. */
  matters(key: string, change: Change): boolean
  /** Never rejects. */
  execute(run: Run): Promise<Result>
}
