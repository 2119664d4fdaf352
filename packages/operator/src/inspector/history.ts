import type { Cause, Outcome, RunObserver, RunRecord, WriteRecord } from 'keelson/reconciler'
import { LRUCache } from 'lru-cache'

const MOST_RUNS = 10
const MOST_CAUSES = 5
const MOST_WRITES = 20
const MOST_CHARACTERS = 2000
/** Each of the two stores gets this much. */
const MOST_BYTES = 8 * 2 ** 20

export interface Causes {
  readonly first: Cause[]
  /** Wakes for other causes than those. */
  more: number
}

export interface PastRun {
  /** Absent if nothing woke the key: its own timer ran out. */
  readonly causes: Causes | undefined
  /** The run before it failed. */
  readonly retried: boolean
  readonly outcome: Outcome
  readonly message: string | undefined
  readonly writes: readonly WriteRecord[]
  readonly moreWrites: number
  readonly endedAt: number
  readonly milliseconds: number
  /** Timed runs in a row that ended alike are one entry, so that retries do not push out their cause. */
  readonly times: number
}

export interface KeyHistory {
  /** Newest first. */
  runs: readonly PastRun[]
  /** What has woken the key since its last run began. */
  waiting?: Causes | undefined
  /** What led to the run in progress. */
  current?: Causes | undefined
  /** Of the last run's error. */
  stack?: string | undefined
}

/** A copy, since a slice would keep the whole of a long text alive. */
function clip(text: string | undefined): string | undefined {
  if (text === undefined) return undefined
  const cut = text.length > MOST_CHARACTERS ? `${text.slice(0, MOST_CHARACTERS)}…` : text
  return Buffer.from(cut).toString()
}

/** Roughly, and on the high side: objects' own sizes, and two bytes for a character. */
function bytesOf({ runs, waiting, current, stack = '' }: KeyHistory, id: string): number {
  const ofCauses = (causes: Causes | undefined): number =>
    causes?.first.reduce((sum, { key = '' }) => sum + 80 + key.length, 150) ?? 0
  const ofRun = ({ causes, message = '', writes }: PastRun): number =>
    writes.reduce((sum, { name }) => sum + 120 + name.length, 160 + ofCauses(causes) + 2 * message.length)
  const own = 200 + id.length + 2 * stack.length + ofCauses(waiting) + ofCauses(current)
  return runs.reduce((sum, run) => sum + ofRun(run), own)
}

function repeats(run: PastRun, last: PastRun | undefined): last is PastRun {
  const isPlain = (it: PastRun): boolean => !it.causes && it.writes.every(({ kind }) => kind === 'Event')
  return (
    !!last && isPlain(run) && isPlain(last) && run.outcome === last.outcome && run.message === last.message
  )
}

/** The recent runs of the keys that ran most recently, in bounded memory. It holds no object's content. */
export class History implements RunObserver {
  readonly #settled = new LRUCache<string, KeyHistory>({ maxSize: MOST_BYTES, sizeCalculation: bytesOf })
  /** Apart, so that busy healthy keys cannot push out the quiet stuck ones that people come looking for. */
  readonly #stuck = new LRUCache<string, KeyHistory>({ maxSize: MOST_BYTES, sizeCalculation: bytesOf })

  of(controller: string, key: string): KeyHistory | undefined {
    const id = `${controller} ${key}`
    return this.#settled.peek(id) ?? this.#stuck.peek(id)
  }

  woke(controller: string, key: string, cause: Cause): void {
    const history = this.of(controller, key) ?? { runs: [] }
    const causes = history.waiting ?? { first: [], more: 0 }
    const same = ({ type, gvk, key }: Cause): boolean =>
      type === cause.type && gvk === cause.gvk && key === cause.key
    if (causes.first.some(same)) return
    if (causes.first.length === MOST_CAUSES) causes.more++
    else this.#keep(controller, key, { ...history, waiting: { first: causes.first.concat(cause), more: 0 } })
  }

  started(controller: string, key: string): void {
    const history = this.of(controller, key)
    if (!history) return
    history.current = history.waiting
    history.waiting = undefined
  }

  ran(controller: string, key: string, { outcome, error, writes, milliseconds, released }: RunRecord): void {
    const { runs = [], waiting, current } = this.of(controller, key) ?? {}
    // An object that was never this controller's has nothing to tell.
    if (released && outcome === 'skipped' && runs.length === 0)
      return this.#keep(controller, key, waiting && { runs, waiting })
    const [last] = runs
    const run: PastRun = {
      causes: current,
      retried: last?.outcome === 'error',
      outcome,
      message: clip(error?.message),
      writes: writes.slice(0, MOST_WRITES),
      moreWrites: Math.max(0, writes.length - MOST_WRITES),
      endedAt: Date.now(),
      milliseconds,
      times: 1,
    }
    this.#keep(controller, key, {
      runs: repeats(run, last)
        ? runs.with(0, { ...run, times: last.times + 1 })
        : [run].concat(runs.slice(0, MOST_RUNS - 1)),
      waiting,
      stack: outcome === 'error' ? clip(error?.stack?.match(/^ {4}at .*/gm)?.join('\n')) : undefined,
    })
  }

  /** `history` must be a new object, or its size is not measured again. */
  #keep(controller: string, key: string, history: KeyHistory | undefined): void {
    const id = `${controller} ${key}`
    const isStuck = history?.runs[0]?.message !== undefined
    this.#stuck.set(id, isStuck ? history : undefined)
    this.#settled.set(id, isStuck ? undefined : history)
  }
}
