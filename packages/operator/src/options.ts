import type { Client } from 'keelson/client'
import { checkOptions, type Duration, isKindSet, toMilliseconds, UsageError } from 'keelson/decoder'
import { type CacheSetting, narrowings } from 'keelson/informer'
import { groupKind } from 'keelson/ownership'
import { checkName, type Controller, isController } from 'keelson/reconciler'
import type { Logger } from 'keelson/watch-manager'
import type { Registry } from 'prom-client'
import { checkInspector, type InspectorOptions } from './inspector/options.ts'
import { checkAddress } from './listen.ts'
import { checkLeaderElection, type ReplicaOptions } from './replicas.ts'
import { checkWebhooks, type WebhookOptions } from './webhooks.ts'

export interface OperatorOptions extends ReplicaOptions, WebhookOptions, InspectorOptions {
  /** Field managers and Leases are named after it, so keep it once deployed. */
  readonly name: string
  readonly controllers?: readonly Controller[]
  /** Default: `connect()`, closed again on stopping. One that is given stays open. */
  readonly client?: Client
  /** Watch only these namespaces. Default: all. */
  readonly namespaces?: readonly string[]
  readonly cache?: readonly CacheSetting[]
  /** How long a watch that nothing needs stays open. Default: 30 s. */
  readonly idleTimeout?: Duration
  /** Where `/metrics`, `/healthz` and `/readyz` are served. Default: port 8080, on loopback unless in a Pod. */
  readonly http?: false | { readonly host?: string; readonly port?: number }
  /** Default: a new one, with the process's own metrics. */
  readonly registry?: Registry
  /** A pino logger, or `false` for none. Default: JSON on standard output, at `KEELSON_LOG_LEVEL` or `info`. */
  readonly logger?: Logger | false
  /** Stops the operator. Without it, SIGTERM and SIGINT do. */
  readonly signal?: AbortSignal
  /** How long stopping waits for runs in progress. Default: 25 s, inside a Pod's 30. */
  readonly shutdownTimeout?: Duration
}

const OPTIONS = [
  'name',
  'controllers',
  'client',
  'namespaces',
  'cache',
  'idleTimeout',
  'webhooks',
  'webhookServer',
  'leaderElection',
  'http',
  'inspector',
  'registry',
  'logger',
  'signal',
  'shutdownTimeout',
]

/** The finalizer that a controller keeps, with the kinds that it keeps it on. */
function finalizerOf(controller: Controller): string | undefined {
  if (!controller.subject || !controller.options.finalizer) return undefined
  const { subject, options } = controller
  return `${options.finalizer?.name} on ${isKindSet(subject) ? JSON.stringify(subject.matching) : groupKind(subject)}`
}

export function checkController(
  controller: unknown,
  others: Iterable<Controller>,
): asserts controller is Controller {
  if (!isController(controller)) throw new UsageError('Each controller must come from controller() or task()')
  const finalizer = finalizerOf(controller)
  for (const other of others) {
    if (other.name === controller.name)
      throw new UsageError(`Two controllers are named "${controller.name}": give one another "name"`)
    if (finalizer && finalizer === finalizerOf(other)) {
      throw new UsageError(
        `"${other.name}" and "${controller.name}" both keep the finalizer ${finalizer}, so each would release the other's objects: give one another`,
      )
    }
  }
}

/** The options of `start`, checked and not started: the default export of a module that the CLI reads. */
export function defineOperator(options: OperatorOptions): OperatorOptions {
  checkOptions('An operator', options, OPTIONS)
  checkName(options.name, "An operator's name")
  const { controllers = [], http, client } = options
  if (!Array.isArray(controllers)) throw new UsageError('"controllers" must be a list')
  for (const [at, controller] of controllers.entries()) checkController(controller, controllers.slice(0, at))
  if (client !== undefined && typeof client?.scoped !== 'function')
    throw new UsageError('"client" must come from await connect()')
  if (http !== undefined && http !== false) checkAddress('"http"', http)
  for (const option of ['idleTimeout', 'shutdownTimeout'] as const)
    toMilliseconds(options[option] ?? 0, `"${option}"`)
  narrowings(options.cache, options.namespaces)
  checkLeaderElection(options)
  checkWebhooks(options)
  checkInspector(options)
  return options
}
