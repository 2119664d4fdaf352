import { type ChildProcess, fork } from 'node:child_process'
import { once } from 'node:events'
import { dirname, extname, join, resolve } from 'node:path'
import { createInterface } from 'node:readline'
import { readable } from './log-line.ts'
import type { Go, Needs, Report } from './messages.ts'
import { Saves, stampOf } from './saves.ts'

const CHILD = join(import.meta.dirname, `child${extname(import.meta.filename)}`)
const GRACE_MILLISECONDS = 5000

export type Started = Extract<Report, { type: 'started' }>

/** Each place where Node would look for the package.json that governs `path`. */
function manifestsAbove(path: string): string[] {
  const folder = dirname(path)
  return folder === path ? [] : [join(folder, 'package.json'), ...manifestsAbove(folder)]
}

/** One process that runs the module as it was saved. */
export class Attempt implements AsyncDisposable {
  readonly exited: Promise<undefined>
  readonly #child: ChildProcess
  readonly #saves = new Saves()
  readonly #needs = Promise.withResolvers<Needs>()
  readonly #started = Promise.withResolvers<Started>()

  constructor(file: string) {
    // Not left to the process, which may fail before it reports any file.
    for (const path of [resolve(file), ...manifestsAbove(resolve(file))]) this.#saves.add(path, stampOf(path))
    // Inside a Pod, the operator would otherwise take the Pod's cluster and Service for its own.
    const env = { ...process.env, KUBERNETES_SERVICE_HOST: undefined }
    this.#child = fork(CHILD, [file], { env, stdio: ['ignore', 'pipe', 'inherit', 'ipc'] })
    this.exited = once(this.#child, 'exit').then(() => undefined)
    createInterface(this.#child.stdout!).on('line', (line) => console.log(readable(line)))
    this.#child.on('message', (report: Report) => {
      if (report.type === 'file') this.#saves.add(report.path, report.stamp)
      else if (report.type === 'loaded') this.#needs.resolve(report.needs)
      else if (report.type === 'started') this.#started.resolve(report)
    })
  }

  /** The first of the module's files to be saved. */
  get saved(): Promise<string> {
    return this.#saves.first
  }

  /** Nothing if the module does not load, or is saved again first. */
  get needs(): Promise<Needs | undefined> {
    return this.#unlessOver(this.#needs.promise)
  }

  go(go: Go): Promise<Started | undefined> {
    // If it has exited, `exited` tells.
    this.#child.send(go, () => {})
    return this.#unlessOver(this.#started.promise)
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#saves[Symbol.dispose]()
    this.#child.kill('SIGTERM')
    using _deadline = setTimeout(() => this.#child.kill('SIGKILL'), GRACE_MILLISECONDS)
    await this.exited
  }

  #unlessOver<T>(step: Promise<T>): Promise<T | undefined> {
    return Promise.race([step, this.exited, this.saved.then(() => undefined)])
  }
}
