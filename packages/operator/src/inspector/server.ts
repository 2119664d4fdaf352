import { createServer, type IncomingMessage } from 'node:http'
import type { RunObserver } from 'keelson/reconciler'
import { listen, type Listening } from '../listen.ts'
import { History } from './history.ts'
import { html } from './html.ts'
import { layout, type Page } from './layout.ts'
import { listPage } from './list-page.ts'
import { LIVE_SCRIPT } from './live-script.ts'
import { objectPage } from './object-page.ts'
import { overviewPage } from './overview-page.ts'
import type { Inspected } from './standing.ts'
import { STYLE } from './style.ts'

type Answer = readonly [status: number, type: string, body: string]

/** Any port, since a port-forward may change it. Another name is some site's, pointed at loopback. */
const LOOPBACK_HOST = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/i

const HEADERS = {
  allow: 'GET, HEAD',
  'cache-control': 'no-store',
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " +
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
}

async function pageAt(inspected: Inspected, url: URL, signal: AbortSignal): Promise<Page | undefined> {
  const { q, controller, state, gvk, touching, page, key } = Object.fromEntries(url.searchParams)
  switch (url.pathname) {
    case '/':
      return overviewPage(inspected, signal)
    case '/objects':
      return listPage(inspected, { q, controller, state, gvk, touching, page }, signal)
    case '/object':
      return objectPage(inspected, controller ?? '', key ?? '')
    default:
      return undefined
  }
}

async function answer(inspected: Inspected, request: IncomingMessage, signal: AbortSignal): Promise<Answer> {
  if (!LOOPBACK_HOST.test(request.headers.host ?? ''))
    return [
      403,
      'text/plain',
      'The inspector answers only as localhost or 127.0.0.1. Use kubectl port-forward.\n',
    ]
  if (request.method !== 'GET' && request.method !== 'HEAD')
    return [405, 'text/plain', 'The inspector is read-only.\n']
  const url = URL.parse(request.url ?? '', 'http://localhost')
  if (url?.pathname === '/style.css') return [200, 'text/css', STYLE]
  if (url?.pathname === '/live.js') return [200, 'text/javascript', LIVE_SCRIPT]
  const page = url && (await pageAt(inspected, url, signal))
  const body = html`<h1>Not found</h1>
    <p>This operator has no such page, controller or object.</p>`
  return [
    page ? 200 : 404,
    'text/html',
    layout(inspected.name, page ?? { title: 'Not found', body }).toString(),
  ]
}

export async function serveInspector(
  operator: Omit<Inspected, 'history'>,
  port: number,
): Promise<Listening & { readonly observer: RunObserver }> {
  const inspected = { ...operator, history: new History() }
  const server = createServer((request, response) => {
    const left = new AbortController()
    response.once('close', () => left.abort())
    void answer(inspected, request, left.signal)
      .catch((error: unknown): Answer => [500, 'text/plain', `${String(error)}\n`])
      .then(([status, type, body]) => {
        response.writeHead(status, { ...HEADERS, 'content-type': `${type}; charset=utf-8` }).end(body)
      })
  })
  return { ...(await listen(server, '127.0.0.1', port, 'inspector')), observer: inspected.history }
}
