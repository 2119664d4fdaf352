import { inPod } from 'keelson/client'
import type { Environment } from 'keelson/reconciler'
import { sleep, Timer } from 'keelson/workqueue'
import { admit } from './admission/review.ts'
import { MOUNT_INTERVAL, MountedCertificate } from './certificates/mounted.ts'
import { isConversion } from './conversion/definition.ts'
import { migrationOf } from './conversion/migration.ts'
import { convertReview } from './conversion/review.ts'
import { Manager } from './manager.ts'
import { DEFAULT_CERT_DIR, DEFAULT_WEBHOOK_PORT, webhookNames } from './names.ts'
import { admissionWebhooks, type Webhook, type WebhookServerOptions } from './options.ts'
import type { Route } from './route.ts'
import { WebhookSeries } from './series.ts'
import { WebhookServer } from './server.ts'

export interface ServedWebhooks extends AsyncDisposable {
  /** Resolves when the API server can call them. */
  readonly ready: Promise<void>
  /** Why it cannot. */
  problems(): string[]
}

export interface ServeOptions extends WebhookServerOptions {
  readonly leaseNamespace?: string | undefined
}

/** Room for an object and its old version, at the API server's limit of 3 MiB each. */
const ADMISSION_LIMIT = 7 * 2 ** 20
/** A whole list may come in one review. */
const CONVERSION_LIMIT = 128 * 2 ** 20
/** How long starting waits for `manage`, if the API server is slow. */
const SET_UP_WAIT = 5000

const isLoopback = (url: string): boolean => /^(?:localhost|127\.0\.0\.1)$/.test(new URL(url).hostname)

function routesOf(
  webhooks: readonly Webhook[],
  environment: Environment,
  held: AsyncDisposableStack,
): Map<string, Route> {
  const route = (path: string, limit: number, answer: Route['answer']): [string, Route] => [
    path,
    { limit, answer, series: held.use(new WebhookSeries(environment.registry, path)) },
  ]
  return new Map([
    ...admissionWebhooks(webhooks).map((it) =>
      route(it.path, ADMISSION_LIMIT, (body) => admit(it, body, environment)),
    ),
    ...webhooks
      .filter(isConversion)
      .map((it) => route(it.path, CONVERSION_LIMIT, (body) => convertReview(it, body, environment.log))),
  ])
}

async function followMount(folder: string, server: WebhookServer, { log }: Environment): Promise<Disposable> {
  const mounted = new MountedCertificate(folder, server, log)
  await mounted.load()
  const stopped = new AbortController()
  const follow = async (): Promise<never> => {
    for (;;) await sleep(MOUNT_INTERVAL, stopped.signal).then(() => mounted.load())
  }
  // Only stopping ends it.
  follow().catch(() => {})
  return { [Symbol.dispose]: () => stopped.abort() }
}

/** Serves an operator's webhooks until the result is disposed. `start` calls this. */
export async function serveWebhooks(
  webhooks: readonly Webhook[],
  options: ServeOptions,
  environment: Environment,
): Promise<ServedWebhooks> {
  await using held = new AsyncDisposableStack()
  const { manage, certDir = DEFAULT_CERT_DIR, url, certificateValidity, leaseNamespace } = options
  for (const { reads } of admissionWebhooks(webhooks))
    for (const kind of reads) held.use(environment.watches.acquire(kind))
  const server = held.use(new WebhookServer(routesOf(webhooks, environment, held), environment.log))
  if (!manage) held.use(await followMount(certDir, server, environment))
  const host = options.host ?? ((url ? isLoopback(url) : !inPod()) ? '127.0.0.1' : undefined)
  const port = await server.listen(options.port ?? DEFAULT_WEBHOOK_PORT, host)
  environment.log.info({ host, port }, 'Serving webhooks')

  let manager: Manager | undefined
  if (manage) {
    const reachable = !host || host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host
    const own = inPod()
      ? undefined
      : `https://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`
    manager = held.use(
      new Manager({ webhooks, url: url ?? own, certificateValidity, leaseNamespace }, server, environment),
    )
    // Until a CRD names its webhook, the server "converts" by dropping fields, and controllers would write that back.
    const { promise: patience, resolve } = Promise.withResolvers<void>()
    using _timer = new Timer(SET_UP_WAIT, resolve)
    await Promise.race([manager.attempted, patience])
  }
  const { fieldManager } = webhookNames(environment.operator)
  for (const it of webhooks.filter(isConversion))
    if (it.migrate) held.use(environment.add(migrationOf(it, fieldManager)))

  const kept = held.move()
  return {
    ready: manager?.ready ?? Promise.resolve(),
    problems: () => (manager?.problem ? [`webhooks: ${manager.problem}`] : []),
    [Symbol.asyncDispose]: () => kept.disposeAsync(),
  }
}
