import { KeelsonError } from 'keelson/decoder'
import { Timer, type WorkQueue } from 'keelson/workqueue'
import { ReconcileTimeoutError } from './outcomes.ts'
import { nameOf, Run, type RunHost } from './run.ts'

export interface WorkersHost extends RunHost {
  readonly queue: WorkQueue
  /** Never rejects. */
  work(run: Run): Promise<void>
  /** Lets go of what is kept for a key. */
  release(key: string): void
  timedOut(run: Run): void
}

/** Runs that never wait for I/O would otherwise keep watches, probes and Lease renewal waiting. */
const SLICE_MILLISECONDS = 8
/** While stopping, a call gets between one and two of these. */
const CALL_GRACE_MILLISECONDS = 1500

/** Takes keys from the queue and runs them, so many at once. */
export class Workers {
  /** In progress, or past their timeout. Not a `Set`, whose table would be made anew in the old heap every few runs. */
  readonly runs: Run[] = []
  readonly #host: WorkersHost
  /** Runs past their timeout: each keeps its key, and no longer a worker. */
  #overdue = 0
  #scheduled = false
  #sliceEnds: number | undefined
  #drained: PromiseWithResolvers<void> | undefined

  constructor(host: WorkersHost) {
    this.#host = host
  }

  /** Starts runs once the current batch of changes is in the queue. */
  schedule(): void {
    if (this.#scheduled) return
    this.#scheduled = true
    queueMicrotask(this.#pump)
  }

  /** Asks the runs in progress to end, and resolves when they have. The queue must be disposed. */
  async drain(): Promise<void> {
    if (this.runs.length === 0) return
    const reason = new KeelsonError('The controller is stopping')
    const endOldCalls = (): void => this.runs.forEach((run) => run.endOldCalls(reason))
    this.#drained = Promise.withResolvers()
    for (const run of this.runs) run.stop(reason)
    endOldCalls()
    const ticking = setInterval(endOldCalls, CALL_GRACE_MILLISECONDS).unref()
    await this.#drained.promise
    clearInterval(ticking)
  }

  readonly #endSlice = (): void => {
    this.#sliceEnds = undefined
    this.#pump()
  }

  readonly #pump = (): void => {
    this.#scheduled = false
    const { queue, controller, assignment } = this.#host
    while (this.runs.length - this.#overdue < controller.concurrency && queue.depth() > 0) {
      const now = performance.now()
      if (this.#sliceEnds === undefined) {
        this.#sliceEnds = now + SLICE_MILLISECONDS
        setImmediate(this.#endSlice)
      } else if (now > this.#sliceEnds) return
      const key = queue.take()!
      if (assignment.claim(nameOf(key))) this.#start(new Run(this.#host, key, now))
      else {
        this.#host.release(key)
        queue.done(key)
      }
    }
  }

  #start(run: Run): void {
    const { queue, controller, assignment } = this.#host
    let overdue = false
    const timer =
      controller.timeout === undefined
        ? undefined
        : new Timer(controller.timeout, () => {
            overdue = true
            this.#overdue++
            if (!run.refused)
              run.refuse(new ReconcileTimeoutError(`The run passed its timeout of ${controller.timeout} ms`))
            this.#host.timedOut(run)
            this.schedule()
          })
    this.runs.push(run)
    void this.#host.work(run).then(() => {
      timer?.[Symbol.dispose]()
      if (overdue) this.#overdue--
      this.runs.splice(this.runs.indexOf(run), 1)
      assignment.release(nameOf(run.key))
      queue.done(run.key)
      if (this.runs.length === 0) this.#drained?.resolve()
      this.#pump()
    })
  }
}
