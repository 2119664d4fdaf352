import { hash } from 'node:crypto'

const words = `account api audit auth batch billing cache cart catalog checkout config edge email export feed
  fraud gateway geo image index ingest inventory ledger media metrics notify order payment pricing profile
  proxy queue ranking report review router search session shipping stream sync tax ticket upload vault worker`.split(
  /\s+/,
)

/** A repeatable source of the values that fill Kubernetes objects. Equal seeds give equal values. */
export class Random {
  #state: number

  constructor(seed: string) {
    this.#state = hash('sha1', seed, 'buffer').readUInt32LE() || 1
  }

  /** A whole number from `least` to `most`, both included. */
  int(least: number, most: number): number {
    this.#state ^= this.#state << 13
    this.#state ^= this.#state >>> 17
    this.#state ^= this.#state << 5
    return least + Math.floor(((this.#state >>> 0) / 2 ** 32) * (most - least + 1))
  }

  pick<T>(choices: ArrayLike<T>): T {
    return choices[this.int(0, choices.length - 1)]!
  }

  many<T>(least: number, most: number, make: (index: number) => T): T[] {
    return Array.from({ length: this.int(least, most) }, (_, index) => make(index))
  }

  word(): string {
    return this.pick(words)
  }

  hex(length: number): string {
    return hash('sha256', String(this.int(0, 2 ** 32)) + this.int(0, 2 ** 32)).slice(0, length)
  }

  /** Characters as `generateName` appends them. */
  suffix(length: number): string {
    return this.many(length, length, () => this.pick('bcdfghjklmnpqrstvwxz2456789')).join('')
  }

  uid(): string {
    return this.hex(32).replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
  }

  /** A private address, always 14 characters long. */
  address(): string {
    return `10.${this.int(100, 250)}.${this.int(100, 250)}.${this.int(100, 250)}`
  }

  time(): string {
    return new Date(this.int(1_750_000_000, 1_780_000_000) * 1000).toISOString().replace('.000', '')
  }

  image(): string {
    return `registry.example.com/${this.word()}/${this.word()}:${this.int(0, 9)}.${this.int(0, 40)}.${this.int(0, 9)}`
  }
}

export const namespaceCount = 50
export const namespaceOf = (index: number): string => `team-${index % namespaceCount}`
