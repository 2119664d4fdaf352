import type { Server } from 'node:http'
import type { Registry } from 'prom-client'

export interface Probed {
  readonly registry: Registry
  /** Why the operator should get no traffic. Empty when it is ready. */
  problems(): string[]
  /** Why a controller that is not optional cannot watch its kinds. */
  controllerProblems(): string[]
}

type Answer = readonly [status: number, body: string, type?: string]

const verdict = (problems: readonly string[]): Answer =>
  problems.length > 0 ? [503, `${problems.join('\n')}\n`] : [200, 'ok\n']

async function answer(probed: Probed, path: string | undefined): Promise<Answer> {
  switch (path) {
    case '/metrics':
      return [200, await probed.registry.metrics(), probed.registry.contentType]
    case '/healthz':
      return verdict([])
    case '/readyz':
      return verdict(probed.problems())
    case '/readyz/controllers':
      return verdict(probed.controllerProblems())
    default:
      return [404, 'Try /metrics, /healthz, /readyz or /readyz/controllers\n']
  }
}

export function probeServer(probed: Probed): Server {
  // Importing the module instead would evaluate its WebSocket export: 9 MB and 30 ms.
  return process.getBuiltinModule('node:http').createServer((request, response) => {
    void answer(probed, request.url?.split('?')[0])
      .catch((error: unknown): Answer => [500, `${String(error)}\n`])
      .then(([status, body, type = 'text/plain; charset=utf-8']) => {
        response.writeHead(status, { 'content-type': type, 'x-content-type-options': 'nosniff' }).end(body)
      })
  })
}
