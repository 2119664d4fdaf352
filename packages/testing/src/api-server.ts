import { generateKeyPairSync, randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import type { IncomingMessage } from 'node:http'
import { request } from 'node:https'
import { text } from 'node:stream/consumers'
import { escapeForApply } from 'keelson/decoder'
import { onFreePort } from './ports.ts'
import type { Program, Sandbox } from './sandbox.ts'

/** A kube-apiserver with RBAC, service-account tokens and one administrator. Restarts keep its address. */
export class ApiServer {
  /** The server signs its own certificate, and writes it here with its CA. */
  readonly caFile: string
  readonly keyFile: string
  readonly tokenFile: string
  readonly token: string = randomUUID()
  readonly #sandbox: Sandbox
  readonly #binary: string
  readonly #flags: readonly string[]
  #port = 0
  #program?: Program

  constructor(sandbox: Sandbox, binary: string, flags: readonly string[]) {
    this.#sandbox = sandbox
    this.#binary = binary
    this.caFile = sandbox.path('apiserver.crt')
    this.keyFile = sandbox.path('apiserver.key')
    this.tokenFile = sandbox.path('token')
    const users = sandbox.path('users.csv')
    const signingKey = sandbox.path('service-accounts.key')
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' })
    writeFileSync(signingKey, privateKey.export({ type: 'sec1', format: 'pem' }))
    writeFileSync(users, `${this.token},admin,admin,system:masters\n`)
    writeFileSync(this.tokenFile, this.token)
    this.#flags = [
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none',
      `--cert-dir=${sandbox.directory}`,
      `--token-auth-file=${users}`,
      '--authorization-mode=RBAC',
      '--service-account-issuer=https://kubernetes.default.svc',
      `--service-account-key-file=${signingKey}`,
      `--service-account-signing-key-file=${signingKey}`,
      '--service-cluster-ip-range=10.96.0.0/16',
      '--allow-privileged',
      // No controller makes the default ServiceAccount that this plugin demands of every Pod.
      '--disable-admission-plugins=ServiceAccount',
      // Otherwise an open watch holds up SIGTERM for a minute.
      '--shutdown-watch-termination-grace-period=2s',
      ...flags,
    ]
  }

  get url(): string {
    return `https://127.0.0.1:${this.#port}`
  }

  async start(flags: readonly string[] = []): Promise<void> {
    if (this.#program?.running) throw new Error('The API server is already running')
    if (this.#port) return this.#run(flags)
    await onFreePort((port) => {
      this.#port = port
      return this.#run(flags)
    })
  }

  async stop(signal?: NodeJS.Signals): Promise<void> {
    await this.#program?.stop(signal)
  }

  /** One request as the administrator, on a connection of its own. Throws unless it succeeds. */
  async request(method: string, path: string, body?: object, accept = '*/*'): Promise<string> {
    const type = method === 'PATCH' ? 'application/apply-patch+yaml' : 'application/json'
    const sent = request(this.url + path, {
      method,
      agent: false,
      ca: readFileSync(this.caFile),
      headers: { authorization: `Bearer ${this.token}`, 'content-type': type, accept },
    }).end(body && escapeForApply(JSON.stringify(body)))
    const [response] = (await once(sent, 'response')) as [IncomingMessage]
    const answer = await text(response)
    if (response.statusCode! < 300) return answer
    const isStatus = response.headers['content-type'] === 'application/json'
    const reason = isStatus ? (JSON.parse(answer) as { message: string }).message : answer
    throw new Error(`${method} ${path}: ${response.statusCode} ${reason}`)
  }

  async #run(flags: readonly string[]): Promise<void> {
    const args = [`--secure-port=${this.#port}`, ...this.#flags, ...flags]
    this.#program = await this.#sandbox.run(this.#binary, args)
    await this.#program.ready(async () => {
      await this.request('GET', '/readyz')
      await this.request('GET', '/api/v1/namespaces/default')
    })
  }
}
