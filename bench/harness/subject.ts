import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process'
import { EventEmitter, once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'

const patience = 180_000
const ticksPerSecond = 100

export interface Usage {
  cpuSeconds: number
  rssMB: number
  peakMB: number
}

/** A process under measurement. It reports by printing lines of `name value`. */
export class Subject implements AsyncDisposable {
  readonly #began = performance.now()
  readonly #child: ChildProcessWithoutNullStreams
  readonly #closed: Promise<unknown>
  readonly #port: number
  readonly #reports = new Map<string, string>()
  readonly #changes = new EventEmitter()
  #otherOutput = ''
  #ended = false

  /** `port` is where the process serves its metrics. */
  constructor([program, ...args]: readonly string[], env: Record<string, string>, port: number) {
    this.#port = port
    this.#child = spawn(program!, args, { env })
    for (const input of [this.#child.stdout, this.#child.stderr]) {
      createInterface({ input }).on('line', (line) => this.#read(line))
    }
    this.#closed = once(this.#child, 'close').finally(() => {
      this.#ended = true
      this.#changes.emit('change')
    })
  }

  get secondsAlive(): number {
    return (performance.now() - this.#began) / 1000
  }

  /** The latest value reported under `name`, once there is one that `accept` allows. */
  async text(name: string, accept = (_value: string): boolean => true): Promise<string> {
    const signal = AbortSignal.timeout(patience)
    for (;;) {
      const value = this.#reports.get(name)
      if (value !== undefined && accept(value)) return value
      if (this.#ended || signal.aborted) {
        const fate = this.#ended ? 'ended' : 'timed out'
        throw new Error(
          `${this.#child.spawnargs.join(' ')} ${fate} with "${name}" at ${value}\n${this.#otherOutput}`,
        )
      }
      await once(this.#changes, 'change', { signal }).catch(() => {})
    }
  }

  async number(name: string, atLeast = -Infinity): Promise<number> {
    return Number(await this.text(name, (value) => Number(value) >= atLeast))
  }

  usage(): Usage {
    const read = (file: string): string => readFileSync(`/proc/${this.#child.pid}/${file}`, 'utf8')
    const [user, system] = read('stat').split(') ')[1]!.split(' ').slice(11, 13)
    const status = read('status')
    const megabytes = (field: string): number =>
      Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)?.[1]) / 1024
    return {
      cpuSeconds: (Number(user) + Number(system)) / ticksPerSecond,
      rssMB: megabytes('VmRSS'),
      peakMB: megabytes('VmHWM'),
    }
  }

  /** Resolves once the process has used under 3% of a core for `seconds`, and gives its usage. */
  async quiet(seconds = 1): Promise<Usage> {
    for (const deadline = Date.now() + patience; Date.now() < deadline;) {
      const before = this.usage()
      await sleep(seconds * 1000)
      const after = this.usage()
      if (after.cpuSeconds - before.cpuSeconds < 0.03 * seconds) return after
    }
    throw new Error(`${this.#child.spawnargs.join(' ')} never came to rest\n${this.#otherOutput}`)
  }

  async scrape(): Promise<string> {
    return (await fetch(`http://127.0.0.1:${this.#port}/metrics`)).text()
  }

  /** The sum of a metric's series whose labels match. A metric with no series at all is an error. */
  async metric(name: string, labels = /(?:)/): Promise<number> {
    const series = (await this.scrape()).split('\n').filter((line) => line.startsWith(`${name}{`))
    if (series.length === 0) throw new Error(`${this.#child.spawnargs.join(' ')} has no metric ${name}`)
    return series
      .filter((line) => labels.test(line))
      .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0)
  }

  /** Ends the process. Its reports stay readable, and Node processes make their last ones now. */
  async stop(): Promise<void> {
    const grace = this.#child.spawnfile === process.execPath ? 20_000 : 0
    const timer = setTimeout(() => this.#child.kill('SIGKILL'), grace)
    this.#child.stdin.end()
    await this.#closed
    clearTimeout(timer)
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop()
  }

  #read(line: string): void {
    const [, name, value] = /^([a-z][\w-]*) (\S+)$/.exec(line) ?? []
    if (name && value) {
      // Workers on several threads may print their counts out of order.
      if (name === 'reconciled' && Number(value) < Number(this.#reports.get(name))) return
      this.#reports.set(name, value)
      this.#changes.emit('change')
    } else {
      this.#otherOutput = `${this.#otherOutput}${line}\n`.slice(-4000)
    }
  }
}
