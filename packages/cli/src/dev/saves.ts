import { statSync } from 'node:fs'

const POLL_MILLISECONDS = 150

/** Differs whenever the file does. */
export function stampOf(path: string): string {
  try {
    const { ino, size, mtimeMs } = statSync(path)
    return `${ino} ${size} ${mtimeMs}`
  } catch {
    return 'absent'
  }
}

/**
 * Waits for one of some files to change. It polls, which also sees a file that is replaced by a rename,
 * one that does not exist yet, and one on a mount that sends no events.
 */
export class Saves implements Disposable {
  readonly #stamps = new Map<string, string>()
  readonly #saved = Promise.withResolvers<string>()
  readonly #timer = setInterval(() => this.#look(), POLL_MILLISECONDS)

  /** The first file to change. */
  get first(): Promise<string> {
    return this.#saved.promise
  }

  /** `stamp` is from before the file was read, so that no save is missed. */
  add(path: string, stamp: string): void {
    if (!this.#stamps.has(path)) this.#stamps.set(path, stamp)
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer)
  }

  #look(): void {
    for (const [path, stamp] of this.#stamps) if (stampOf(path) !== stamp) return this.#saved.resolve(path)
  }
}
