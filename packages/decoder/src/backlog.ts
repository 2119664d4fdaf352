import { WireError } from './errors.ts'
import { MAX_OBJECT_BYTES } from './scanner.ts'

/** The bytes of a stream that have arrived and cannot be read yet. Holds no memory while empty. */
export class Backlog {
  #chunks: Buffer[] = []
  size = 0

  push(chunk: Buffer): void {
    if (chunk.length === 0) return
    this.#chunks.push(chunk)
    this.size += chunk.length
  }

  /** Refuses a backlog, known to hold only part of one object, that is already past the limit. */
  checkLimit(): void {
    if (this.size > MAX_OBJECT_BYTES) {
      throw new WireError(`The server sent an object of over ${MAX_OBJECT_BYTES / 2 ** 20} MiB`)
    }
  }

  take(): Buffer {
    const chunks = this.#chunks
    const bytes = chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks, this.size)
    this.#chunks = []
    this.size = 0
    return bytes
  }
}
