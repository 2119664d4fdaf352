import type { KindFilter } from 'keelson/decoder'
import type { Resource } from './api-call.ts'

const POLL_INTERVAL = 4000
/**
 * An API server that is starting lists only some of its groups, so a kind counts as removed only if it
 * is still gone this much later.
 */
const CONFIRM_AFTER = 2000

export interface Follower {
  readonly filter: KindFilter
  readonly listener: (resources: Resource[]) => void
  readonly onError: (error: unknown) => void
}

interface Source {
  refresh(): Promise<void>
  matching(filter: KindFilter): Resource[]
}

interface Progress {
  told?: readonly Resource[]
  /** When a kind that the follower was told of was first seen to be gone. */
  missingSince?: number | undefined
}

/** One poll of discovery for all who follow it, and none when nobody does. */
export class Followers {
  readonly #source: Source
  readonly #closed: AbortSignal
  readonly #followers = new Map<Follower, Progress>()
  #timer: NodeJS.Timeout | undefined

  constructor(source: Source, closed: AbortSignal) {
    this.#source = source
    this.#closed = closed
    closed.addEventListener('abort', () => {
      this.#followers.clear()
      clearTimeout(this.#timer)
    })
  }

  add(follower: Follower): Disposable {
    this.#closed.throwIfAborted()
    this.#followers.set(follower, {})
    void this.#poll()
    return {
      [Symbol.dispose]: () => {
        this.#followers.delete(follower)
        if (this.#followers.size === 0) clearTimeout(this.#timer)
      },
    }
  }

  async #poll(): Promise<void> {
    const asked = [...this.#followers]
    const [outcome] = await Promise.allSettled([this.#source.refresh()])
    for (const [follower, progress] of asked) {
      if (!this.#followers.has(follower)) continue
      try {
        if (outcome.status === 'rejected') throw outcome.reason
        this.#tell(follower, progress)
      } catch (error) {
        progress.missingSince = undefined
        // A handler that throws must not end the poll for the others.
        Promise.try(follower.onError, error).catch(() => {})
      }
    }
    clearTimeout(this.#timer)
    if (this.#followers.size === 0) return
    const confirming = this.#followers.values().some(({ missingSince }) => missingSince !== undefined)
    this.#timer = setTimeout(() => void this.#poll(), confirming ? CONFIRM_AFTER : POLL_INTERVAL)
  }

  #tell({ filter, listener }: Follower, progress: Progress): void {
    const resources = this.#source.matching(filter)
    const present = new Set(resources)
    const { told } = progress
    if (told?.some((resource) => !present.has(resource))) {
      progress.missingSince ??= performance.now()
      if (performance.now() - progress.missingSince < CONFIRM_AFTER / 2) return
    }
    progress.missingSince = undefined
    if (told?.length === resources.length && told.every((resource) => present.has(resource))) return
    progress.told = resources
    listener([...resources])
  }
}
