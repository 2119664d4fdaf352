import { displayName, UsageError } from 'keelson/decoder'
import { type Assignment, type Controller, type Environment, Runner } from 'keelson/reconciler'
import { checkController } from './options.ts'

/** A controller that has been added to an operator. Disposing it stops it and releases its watches. */
export interface RunningController extends Disposable, AsyncDisposable {
  /** Resolves when its declared kinds have synced. */
  readonly ready: Promise<void>
  /** Resolves when its runs in progress have ended. */
  stop(): Promise<void>
}

/** The controllers of one operator, which come and go at run time. */
export class Controllers {
  /** Those that are stopping are here until they have stopped. */
  readonly runners = new Set<Runner>()
  readonly #environment: () => Environment
  readonly #assignmentFor: (controller: Controller) => Assignment
  readonly #running = new Map<Controller, RunningController>()
  readonly #stopping = new Map<string, Promise<void>>()
  #closed = false

  constructor(environment: () => Environment, assignmentFor: (controller: Controller) => Assignment) {
    this.#environment = environment
    this.#assignmentFor = assignmentFor
  }

  add(controller: Controller): RunningController {
    if (this.#closed) throw new UsageError('The operator is stopping, and takes no more controllers')
    checkController(controller, this.#running.keys())
    const { name } = controller
    // A key must not run twice at once, so a controller waits for its stopping namesake.
    const started =
      this.#stopping.get(name)?.then(() => this.#start(controller)) ??
      Promise.resolve(this.#start(controller))
    started.catch((err: unknown) =>
      this.#environment().log.error({ err, controller: name }, 'Cannot start a controller'),
    )
    let stopped: Promise<void> | undefined
    const stop = (): Promise<void> => (stopped ??= this.#stop(controller, started))
    const ready = started.then((runner) => runner.ready)
    ready.catch(() => {})
    const running = { ready, stop, [Symbol.dispose]: () => void stop(), [Symbol.asyncDispose]: stop }
    this.#running.set(controller, running)
    return running
  }

  problems(): string[] {
    return [...this.runners]
      .filter(({ controller, stopping }) => !controller.optional && !stopping.aborted)
      .flatMap((runner) =>
        runner.problems().map((problem) => `controller ${runner.controller.name}: ${problem}`),
      )
  }

  async stopAll(): Promise<void> {
    this.#closed = true
    for (const running of this.#running.values()) void running.stop()
    await Promise.all(this.#stopping.values())
  }

  /** Refuses every further write of the runs in progress, and names them. */
  abandon(reason: Error): string[] {
    return [...this.runners].flatMap(({ workers, controller }) =>
      workers.runs.map((run) => {
        const [namespace, name = ''] = run.key.split('/')
        run.refuse(reason)
        return `${displayName({ namespace, name })} (controller ${controller.name})`
      }),
    )
  }

  #start(controller: Controller): Runner {
    const runner = new Runner(controller, this.#environment(), this.#assignmentFor(controller))
    this.runners.add(runner)
    runner.log.debug('Controller started')
    return runner
  }

  #stop(controller: Controller, started: Promise<Runner>): Promise<void> {
    const { name } = controller
    this.#running.delete(controller)
    const stop = async (runner: Runner): Promise<void> => {
      await runner.stop()
      this.runners.delete(runner)
      runner.log.debug('Controller stopped')
    }
    const stopping: Promise<void> = started
      .then(stop, () => {})
      .finally(() => this.#stopping.get(name) === stopping && this.#stopping.delete(name))
    this.#stopping.set(name, stopping)
    return stopping
  }
}
