import { fieldAt, isRecord, KeelsonError } from 'keelson/decoder'

const REDACTED = '[redacted]'
/** Shorter values would blot out ordinary words. */
const SHORTEST = 4

/** Takes the values of the Secrets that a run has touched out of whatever it reports. */
export class SecretValues {
  readonly #secrets: unknown[] = []

  /** A Secret, as read or as written. */
  note(secret: unknown): void {
    this.#secrets.push(secret)
  }

  scrub(text: string): string {
    const values = this.#values()
    for (const value of values) text = text.replaceAll(value, REDACTED)
    // Parsers quote a piece of their input.
    return text.replaceAll(/"([^"]{4,})"/g, (quote, piece: string) =>
      values.some((value) => value.includes(piece)) ? `"${REDACTED}"` : quote,
    )
  }

  /** A copy with nothing but the name, message and stack, since any other property may hold a value. */
  scrubError(error: Error): Error {
    const copy = new Error(this.scrub(error.message))
    if (error instanceof KeelsonError) Object.setPrototypeOf(copy, Object.getPrototypeOf(error) as object)
    return Object.assign(copy, { name: error.name, stack: this.scrub(error.stack ?? '') })
  }

  /** Longest first, so that one that holds another goes whole. */
  #values(): string[] {
    const forms = new Set<string>()
    for (const secret of this.#secrets) {
      for (const field of ['data', 'stringData']) {
        const map = fieldAt(secret, field)
        for (const value of isRecord(map) ? Object.values(map) : []) {
          if (typeof value !== 'string') continue
          const plain = field === 'data' ? Buffer.from(value, 'base64').toString() : value
          for (const form of [
            value,
            plain,
            plain.trim(),
            encodeURIComponent(plain.toWellFormed()),
            JSON.stringify(plain).slice(1, -1),
            Buffer.from(plain).toString('base64'),
          ])
            forms.add(form)
        }
      }
    }
    return [...forms].filter((form) => form.length >= SHORTEST).sort((a, b) => b.length - a.length)
  }
}
