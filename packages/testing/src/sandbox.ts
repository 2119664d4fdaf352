import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, mkdtempSync, openSync, readFileSync } from 'node:fs'
import type { Socket } from 'node:net'
import { tmpdir } from 'node:os'
import { basename, join } from 'node:path'
import { eventually } from './eventually.ts'

// Runs in a process of its own. Its input ends when its owner does, however that happens.
const reaperSource = `
const pids = new Set()
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {})
require('node:readline').createInterface({ input: process.stdin })
  .on('line', (line) => (line > 0 ? pids.add(+line) : pids.delete(-line)))
  .on('close', () => {
    for (const pid of pids) try { process.kill(pid, 'SIGKILL') } catch {}
    require('node:fs').rmSync(process.argv[1], { recursive: true, force: true, maxRetries: 10 })
  })`

/**
 * A temporary folder and the programs that run in it. All of it goes on `close()` or when this process
 * ends, even by SIGKILL. None of it keeps this process alive.
 */
export class Sandbox {
  readonly directory: string = mkdtempSync(join(tmpdir(), 'keelson-'))
  readonly #children = new Set<ChildProcess>()
  readonly #reaper = spawn(process.execPath, ['-e', reaperSource, this.directory], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { ...process.env, NODE_OPTIONS: '' },
  })
  #closed?: Promise<void>

  constructor() {
    this.#reaper.unref()
    ;(this.#reaper.stdin as Socket).unref()
  }

  path(...names: string[]): string {
    return join(this.directory, ...names)
  }

  async run(file: string, args: readonly string[], env: NodeJS.ProcessEnv = {}): Promise<Program> {
    this.checkOpen()
    const logFile = this.path(`${basename(file)}.log`)
    const log = openSync(logFile, 'w')
    // Detached, so that on Ctrl-C the owner can still use the cluster while it shuts down.
    const child = spawn(file, args, { detached: true, stdio: ['ignore', log, log], env })
    closeSync(log)
    const program = new Program(child, logFile)
    this.adopt(child)
    child.unref()
    await once(child, 'spawn')
    return program
  }

  checkOpen(): void {
    if (this.#closed) throw new Error('The cluster is stopped')
  }

  /** Makes a process that has just been spawned end with the sandbox. */
  adopt(child: ChildProcess): void {
    if (!child.pid) return
    this.#children.add(child)
    this.#reaper.stdin.write(`${child.pid}\n`)
    child.once('exit', () => {
      this.#children.delete(child)
      this.#reaper.stdin.write(`-${child.pid}\n`)
    })
  }

  close(): Promise<void> {
    return (this.#closed ??= this.#close())
  }

  async #close(): Promise<void> {
    await Promise.all([...this.#children].map((child) => end(child, 'SIGKILL')))
    this.#reaper.ref()
    this.#reaper.stdin.end()
    await once(this.#reaper, 'exit')
  }
}

async function end(child: ChildProcess, signal: NodeJS.Signals): Promise<void> {
  child.ref()
  child.kill(signal)
  await once(child, 'exit')
}

export class Program {
  readonly #child: ChildProcess
  readonly #logFile: string
  readonly #exit = new AbortController()

  constructor(child: ChildProcess, logFile: string) {
    this.#child = child
    this.#logFile = logFile
    child.once('exit', (code, signal) => this.#exit.abort(new Error(`it exited with ${signal ?? code}`)))
  }

  get running(): boolean {
    return !this.#exit.signal.aborted
  }

  /** Waits for `check` to pass. If the program exits or takes too long, the error has the end of its log. */
  async ready(check: () => unknown): Promise<void> {
    try {
      await eventually(check, { timeout: 120_000, interval: 50, signal: this.#exit.signal })
    } catch (cause) {
      await this.stop()
      const log = readFileSync(this.#logFile, 'utf8').trim().split('\n').slice(-10).join('\n')
      const name = basename(this.#child.spawnfile)
      throw new Error(`${name} did not start: ${(cause as Error).message}\n${log}`, { cause })
    }
  }

  /** Holds the program still while `work` runs. */
  async frozen(work: () => Promise<void>): Promise<void> {
    this.#child.kill('SIGSTOP')
    try {
      await work()
    } finally {
      this.#child.kill('SIGCONT')
    }
  }

  async stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    if (this.running) await end(this.#child, signal)
  }
}
