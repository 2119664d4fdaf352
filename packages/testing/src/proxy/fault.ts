import { checkOptions } from 'keelson/decoder'
import { type Match, matcher, type ProxiedRequest } from './request.ts'
import { type Answer, FAILURE_FIELDS } from './answer.ts'

export interface FaultOptions {
  /** How many requests it affects. Default: all, until it is disposed. */
  times?: number
}

export interface Fault extends Disposable {
  /** How many requests or connections it has affected. */
  readonly hits: number
  /** Lifts the fault. Whatever it was holding back goes on. */
  dispose(): void
}

export type Hook = (request: ProxiedRequest) => unknown

/** What each kind of standing fault needs to know, in the order that a request meets them. */
interface Effects {
  before: Hook
  delay: number
  respond: Answer
  after: Hook
  dropResponse: true
  delayResponse: number
  rechunk: readonly number[]
  cutAfter: number
}

/** The options that each takes besides `times`. */
const ownOptions: Partial<Record<keyof Effects, readonly string[]>> = {
  delay: ['ms'],
  respond: [...FAILURE_FIELDS, 'inStream', 'body', 'headers'],
  delayResponse: ['ms'],
  rechunk: ['sizes'],
  cutAfter: ['bytes'],
}

interface Rule<T> {
  effect: T
  lifted: AbortSignal
  /** Whether the request is affected. Asking again about one request uses up no more of `times`. */
  claims(request: ProxiedRequest): boolean
}

/** The faults in force. */
export class Faults {
  readonly #rules: { [K in keyof Effects]: Set<Rule<Effects[K]>> } = {
    before: new Set(),
    delay: new Set(),
    respond: new Set(),
    after: new Set(),
    dropResponse: new Set(),
    delayResponse: new Set(),
    rechunk: new Set(),
    cutAfter: new Set(),
  }
  readonly #active = new Set<Fault>()

  add<K extends keyof Effects>(kind: K, effect: Effects[K], match: Match, options: FaultOptions): Fault {
    checkOptions(`The fault "${kind}"`, options, [...(ownOptions[kind] ?? []), 'times'])
    const { times = Infinity } = options
    requireAtLeast(0, { times })
    const matches = matcher(match)
    const claimed = new WeakSet<ProxiedRequest>()
    const lift = new AbortController()
    let hits = 0
    const rule = {
      effect,
      lifted: lift.signal,
      claims(request: ProxiedRequest): boolean {
        if (!claimed.has(request) && hits < times && matches(request)) {
          claimed.add(request)
          hits++
        }
        return claimed.has(request)
      },
    }
    this.#rules[kind].add(rule)
    return this.track(
      () => hits,
      () => {
        this.#rules[kind].delete(rule)
        lift.abort()
      },
    )
  }

  /** Makes a fault that `clear` lifts. `lift` is called once at most. */
  track(hits: () => number, lift: () => void): Fault {
    const dispose = (): void => {
      if (this.#active.delete(fault)) lift()
    }
    const fault = {
      get hits(): number {
        return hits()
      },
      dispose,
      [Symbol.dispose]: dispose,
    }
    this.#active.add(fault)
    return fault
  }

  /** The rules that affect a request, oldest first. A rule counts the request only once it is reached. */
  affecting<K extends keyof Effects>(
    kind: K,
    request: ProxiedRequest,
  ): IteratorObject<Rule<Effects[K]>, undefined> {
    return this.#rules[kind].values().filter((rule) => rule.claims(request))
  }

  first<K extends keyof Effects>(kind: K, request: ProxiedRequest): Effects[K] | undefined {
    return this.affecting(kind, request).next().value?.effect
  }

  clear(): void {
    for (const fault of this.#active) fault.dispose()
  }
}

export function requireAtLeast(least: number, values: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(values)) {
    if (typeof value !== 'number' || !(value >= least)) {
      throw new RangeError(`${name} must be a number of at least ${least}, not ${String(value)}`)
    }
  }
}
