import { type Client, connect, inPod } from 'keelson/client'
import { KeelsonError, toMilliseconds } from 'keelson/decoder'
import { type Controller, type Environment, EventRecorder } from 'keelson/reconciler'
import { type Logger, WatchManager } from 'keelson/watch-manager'
import { abortable, Timer } from 'keelson/workqueue'
import type { Registry } from 'prom-client'
import { Controllers, type RunningController } from './controllers.ts'
import { startInspector } from './inspector/options.ts'
import { listen } from './listen.ts'
import { loggerFor } from './logger.ts'
import { defineOperator, type OperatorOptions } from './options.ts'
import { probeServer } from './probes.ts'
import { processRegistry } from './process-series.ts'
import { type Replicas, startReplicas } from './replicas.ts'
import { stopOnSignals } from './signals.ts'
import { type ServedWebhooks, startWebhooks } from './webhooks.ts'
import { keepYoungGenerationSmall } from './young-generation.ts'

/** Starts an operator. Resolves once it is running, without waiting for its caches or for leadership. */
export function start(options: OperatorOptions): Promise<Operator> {
  return Operator.start(options)
}

export class Operator implements AsyncDisposable {
  readonly client: Client
  readonly watches: WatchManager
  readonly registry: Registry
  readonly log: Logger
  /** Where `/metrics` and the probes are served, unless `http` is `false`. */
  url: string | undefined
  inspectorUrl: string | undefined
  readonly #options: OperatorOptions
  readonly #controllers: Controllers
  /** Disposed last in, first out, once the controllers have stopped. */
  readonly #resources: AsyncDisposableStack
  readonly #done = Promise.withResolvers<void>()
  #environment: Environment
  #replicas: Replicas | undefined
  #webhooks: ServedWebhooks | undefined
  #ready: Promise<void> = Promise.resolve()
  #stopping = false
  #failure: Error | undefined

  private constructor(
    options: OperatorOptions,
    client: Client,
    log: Logger,
    resources: AsyncDisposableStack,
  ) {
    const { name, idleTimeout, namespaces, cache } = options
    const registry = (this.registry = options.registry ?? processRegistry())
    this.#options = options
    this.#resources = resources
    this.client = client
    this.log = log
    resources.use(client.reportTo(registry))
    const watches = (this.watches = resources.use(
      new WatchManager(client, { idleTimeout, namespaces, cache, registry, logger: log }),
    ))
    const events = new EventRecorder(name, log)
    this.#environment = {
      operator: name,
      client,
      watches,
      events,
      log,
      registry,
      observer: undefined,
      add: (it) => this.add(it),
    }
    this.#controllers = new Controllers(
      () => this.#environment,
      (controller) => this.#replicas!.assignmentFor(controller),
    )
  }

  static async start(options: OperatorOptions): Promise<Operator> {
    defineOperator(options).signal?.throwIfAborted()
    const log = loggerFor(options.name, options.logger)
    const resources = new AsyncDisposableStack()
    keepYoungGenerationSmall()
    const client =
      options.client ?? resources.use(await connect({ onWarning: (warning) => log.warn(warning) }))
    const operator = new Operator(options, client, log, resources)
    try {
      await operator.#begin()
    } catch (error) {
      await operator.stop().catch(() => {})
      throw error
    }
    return operator
  }

  /**
   * Resolves when the webhooks are served and each controller that it was started with, unless optional,
   * has synced its declared kinds. Rejects only if the operator stops before that.
   */
  get ready(): Promise<void> {
    return this.#ready
  }

  /** Resolves after a graceful stop. Rejects if leadership was lost, or a run outlasted `shutdownTimeout`. */
  get done(): Promise<void> {
    return this.#done.promise
  }

  /** Starts another controller now. */
  add(controller: Controller): RunningController {
    return this.#controllers.add(controller)
  }

  /** Lets the runs in progress end, gives up Leases and closes everything. Gives `done`. */
  stop(): Promise<void> {
    if (!this.#stopping) {
      this.#stopping = true
      this.#shutDown().then(this.#done.resolve, this.#done.reject)
    }
    return this.done
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop()
  }

  async #begin(): Promise<void> {
    const [options, resources] = [this.#options, this.#resources]
    const { http = {}, controllers = [] } = options
    if (http) {
      const probed = {
        registry: this.registry,
        problems: () => this.#problems(),
        controllerProblems: () => this.#controllers.problems(),
      }
      const host = http.host ?? (inPod() ? undefined : '127.0.0.1')
      this.url = resources.use(await listen(probeServer(probed), host, http.port ?? 8080, 'http')).url
    }
    const inspector = resources.use(await startInspector(options, this.watches, this.#controllers.runners))
    this.inspectorUrl = inspector?.url
    this.#environment = { ...this.#environment, observer: inspector?.observer }
    this.#replicas = startReplicas(options, this.#environment, (error) => this.#fail(error))
    this.#webhooks = resources.use(await startWebhooks(options, this.#environment))
    const required = controllers.flatMap((controller) => {
      const { ready } = this.add(controller)
      return controller.optional ? [] : [ready]
    })
    this.#ready = Promise.all([...required, this.#webhooks?.ready]).then(() => {})
    this.#ready.then(
      () => this.log.info('Ready'),
      () => {},
    )
    this.#stopWhenAsked(options.signal)
    this.log.info({ server: this.client.server, probes: this.url, inspector: this.inspectorUrl }, 'Started')
  }

  #stopWhenAsked(signal: AbortSignal | undefined): void {
    const stop = (): void => void this.stop()
    if (signal?.aborted) return stop()
    signal?.addEventListener('abort', stop)
    this.#resources.defer(() => signal?.removeEventListener('abort', stop))
    if (!signal) this.#resources.use(stopOnSignals(() => this.stop()))
  }

  /** The caches of an operator that serves webhooks may need them, so it is ready once it serves them. */
  #problems(): string[] {
    if (this.#stopping) return ['stopping']
    return [
      ...(this.#webhooks?.problems() ?? this.#controllers.problems()),
      ...(this.#replicas?.problems() ?? ['starting']),
    ]
  }

  #fail(error: Error): void {
    this.#failure ??= error
    this.log.error(error.message)
    void this.stop()
  }

  async #shutDown(): Promise<void> {
    this.log.info('Stopping')
    const grace = toMilliseconds(this.#options.shutdownTimeout ?? '25s', 'shutdownTimeout')
    const expired = new AbortController()
    let drained = true
    try {
      using _deadline = new Timer(grace, () => expired.abort())
      await abortable(this.#controllers.stopAll(), expired.signal)
    } catch {
      drained = false
      const keys = this.#controllers.abandon(new KeelsonError('The operator has stopped'))
      const error = new KeelsonError(
        `Gave up after ${grace} ms on runs that have not returned: ${keys.join(', ')}`,
      )
      this.#failure ??= error
      this.log.error(error.message)
    }
    await this.#replicas?.stop({ release: drained })
    await this.#resources.disposeAsync()
    if (this.#failure) throw this.#failure
    this.log.info('Stopped')
  }
}
