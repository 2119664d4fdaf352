// The process in which `keelson dev` runs the operator. A new one is started for each save.
import { once } from 'node:events'
import { createRequire, registerHooks } from 'node:module'
import { resolve } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import type { OperatorOptions } from 'keelson/operator'
import { webhookNames } from 'keelson/webhook'
import { declaredCrds } from '../declared-kinds.ts'
import { loadModule, type OperatorModule } from '../operator-module.ts'
import { exitWhenWritten, reportError } from '../terminal.ts'
import type { Go, Needs, Report } from './messages.ts'
import { stampOf } from './saves.ts'

function report(message: Report): Promise<unknown> {
  return new Promise((sent) => process.send!(message, sent))
}

function reportFile(url: unknown): void {
  if (typeof url !== 'string' || !url.startsWith('file:') || url.includes('/node_modules/')) return
  const path = fileURLToPath(url)
  void report({ type: 'file', path, stamp: stampOf(path) })
}

/** Reports each of the user's files that is imported, or would be if it existed. */
function reportImports(): void {
  registerHooks({
    resolve(specifier, context, next) {
      try {
        const resolved = next(specifier, context)
        reportFile(resolved.url)
        return resolved
      } catch (error) {
        reportFile((error as { url?: unknown }).url)
        throw error
      }
    },
  })
}

function needsOf(module: OperatorModule): Needs {
  const { name, namespaces = [], cache = [], leaderElection, webhooks = [] } = module.options
  const leases =
    typeof leaderElection === 'object' && leaderElection.namespace ? [leaderElection.namespace] : []
  return {
    ...declaredCrds(module),
    namespaces: [...namespaces, ...cache.flatMap((setting) => setting.namespaces ?? []), ...leases],
    configuration: webhooks.length > 0 ? webhookNames(name).configuration : undefined,
  }
}

function forDevelopment(
  options: OperatorOptions,
  { local, ports }: Go,
  signal: AbortSignal,
): OperatorOptions {
  const { http = {}, inspector = true } = options
  const named = {
    http: http ? http.port : undefined,
    inspector: typeof inspector === 'object' ? inspector.port : undefined,
  }
  // The module may name, for one server, the port that was kept for the other.
  const spare =
    named.http === ports.inspector || named.inspector === ports.http
      ? { http: ports.inspector, inspector: ports.http }
      : ports
  return {
    ...options,
    signal,
    client: undefined,
    shutdownTimeout: '3s',
    http: http && { host: '127.0.0.1', port: named.http ?? spare.http },
    inspector: inspector && { port: named.inspector ?? spare.inspector },
    ...(local
      ? { leaderElection: false, webhookServer: { manage: true, port: 0 } }
      : { webhooks: undefined, webhookServer: undefined }),
  }
}

async function run(file: string): Promise<void> {
  // A terminal sends Ctrl-C to both processes, and the parent decides.
  process.on('SIGINT', () => {})
  process.once('disconnect', () => process.exit(1))
  reportImports()
  const module = await loadModule(file)
  const answer = once(process, 'message')
  await report({ type: 'loaded', needs: needsOf(module) })
  const [go] = (await answer) as [Go]
  process.env['KUBECONFIG'] = go.kubeconfig
  // The module's own copy, whose `Pending` is the one that the module throws.
  const keelson = pathToFileURL(createRequire(resolve(file)).resolve('keelson')).href
  const { start } = (await import(keelson)) as typeof import('keelson/operator')
  const stopping = new AbortController()
  process.once('SIGTERM', () => stopping.abort())
  const operator = await start(forDevelopment(module.options, go, stopping.signal))
  await report({ type: 'started', inspector: operator.inspectorUrl, probes: operator.url })
  await operator.done
}

await run(process.argv[2]!).then(
  () => exitWhenWritten(0),
  (error: unknown) => {
    reportError(error)
    return exitWhenWritten(1)
  },
)
