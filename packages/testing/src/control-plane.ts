import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { checkOptions } from 'keelson/decoder'
import { ApiServer } from './api-server.ts'
import { type Binaries, findBinaries } from './binaries/find.ts'
import { type CrdSource, installCrds, loadCrds } from './crds.ts'
import { Etcd, type Snapshot } from './etcd.ts'
import { writeKubeconfig } from './kubeconfig.ts'
import { type Program, Sandbox } from './sandbox.ts'

export interface ControlPlaneOptions {
  /** Installed before the garbage collector starts, which takes up to 30 s to notice later ones. */
  crds?: readonly CrdSource[]
  /** `false` serves every list and watch straight from etcd. Default: `true`. */
  watchCache?: boolean
  apiServerFlags?: readonly string[]
  /** The garbage collector and the namespace controller. Default: on where the binary is present. */
  controllerManager?: boolean
}

export interface ServiceAccountRef {
  name: string
  /** Default: `default`. */
  namespace?: string
}

/** Starts etcd, kube-apiserver and kube-controller-manager on loopback. `startCluster` adds a client. */
export function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  return ControlPlane.start(options)
}

export class ControlPlane implements AsyncDisposable {
  readonly #sandbox: Sandbox
  readonly #binaries: Binaries
  readonly #etcd: Etcd
  readonly #apiServer: ApiServer
  #controllerManager?: Program
  /** A temporary folder that goes with the cluster. */
  readonly directory: string
  /** The API server's URL. */
  readonly server: string
  /** The path of the administrator's kubeconfig. */
  readonly kubeconfig: string
  /** The serving certificate and its CA, good for 127.0.0.1. */
  readonly caFile: string
  /** The serving certificate's key. */
  readonly keyFile: string
  /** Holds the administrator's token. */
  readonly tokenFile: string

  private constructor(sandbox: Sandbox, binaries: Binaries, etcd: Etcd, apiServer: ApiServer) {
    this.#sandbox = sandbox
    this.#binaries = binaries
    this.#etcd = etcd
    this.#apiServer = apiServer
    this.directory = sandbox.directory
    this.server = apiServer.url
    this.caFile = apiServer.caFile
    this.keyFile = apiServer.keyFile
    this.tokenFile = apiServer.tokenFile
    this.kubeconfig = this.#writeKubeconfig(apiServer.token)
  }

  static async start(options: ControlPlaneOptions): Promise<ControlPlane> {
    checkOptions('A control plane', options, ['crds', 'watchCache', 'apiServerFlags', 'controllerManager'])
    const crds = await loadCrds(options.crds ?? [])
    const binaries = await findBinaries()
    if (options.controllerManager && !binaries.controllerManager) {
      throw new Error(
        `controllerManager is true, but there is no kube-controller-manager beside ${binaries.apiServer}`,
      )
    }
    const sandbox = new Sandbox()
    try {
      const etcd = new Etcd(sandbox, binaries.etcd)
      await etcd.start()
      const apiServer = new ApiServer(sandbox, binaries.apiServer, [
        `--etcd-servers=${etcd.url}`,
        `--watch-cache=${options.watchCache ?? true}`,
        ...(options.apiServerFlags ?? []),
      ])
      await apiServer.start()
      const plane = new ControlPlane(sandbox, binaries, etcd, apiServer)
      await installCrds(apiServer, crds)
      if (options.controllerManager !== false) await plane.#startControllerManager()
      return plane
    } catch (error) {
      await sandbox.close()
      throw error
    }
  }

  /** Creates or updates CRDs, and waits until they are served. */
  async install(...crds: CrdSource[]): Promise<void> {
    await installCrds(this.#apiServer, await loadCrds(crds))
  }

  /** The kubectl that came with the control plane, or else the one on PATH. */
  get kubectlPath(): string {
    const { kubectl, apiServer } = this.#binaries
    if (!kubectl) throw new Error(`There is no kubectl beside ${apiServer} or on PATH`)
    return kubectl
  }

  /** Runs kubectl as the administrator and returns what it printed. A failure carries its stderr. */
  async kubectl(args: readonly string[], { input }: { input?: string } = {}): Promise<string> {
    // With its kubeconfig gone, kubectl would turn to the cluster that a Pod is in, or to localhost:8080.
    this.#sandbox.checkOpen()
    const running = promisify(execFile)(this.kubectlPath, args, {
      env: {
        ...process.env,
        KUBECONFIG: this.kubeconfig,
        KUBECACHEDIR: this.#sandbox.path('kubectl'),
        KUBERC: 'off',
      },
      maxBuffer: Infinity,
    })
    this.#sandbox.adopt(running.child)
    // kubectl may exit without reading its input; its exit code tells why.
    running.child.stdin?.on('error', () => {}).end(input)
    return (await running).stdout
  }

  /** A real token of a ServiceAccount, which is created, with no rights, if it is absent. */
  async tokenFor({ name, namespace = 'default' }: ServiceAccountRef): Promise<string> {
    const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/serviceaccounts/${encodeURIComponent(name)}`
    const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } }
    await this.#apiServer.request('PATCH', `${path}?fieldManager=keelson-testing`, account)
    const answer = await this.#apiServer.request('POST', `${path}/token`, {
      spec: { expirationSeconds: 86_400 },
    })
    return (JSON.parse(answer) as { status: { token: string } }).status.token
  }

  /** The path of a kubeconfig with the token of `tokenFor(account)`, set to the account's namespace. */
  async kubeconfigFor(account: ServiceAccountRef): Promise<string> {
    return this.#writeKubeconfig(await this.tokenFor(account), account.namespace)
  }

  /**
   * How many watches the API server has open on `plural` or `plural.group`, by its own metrics. The
   * garbage collector watches every kind, and the server itself watches some built-in ones.
   */
  async openWatches(resource: string): Promise<number> {
    const [plural, ...group] = resource.split('.')
    const labels = ['verb="WATCH"', `,resource="${plural}"`, group.length ? `group="${group.join('.')}"` : '']
    return (await this.#apiServer.request('GET', '/metrics'))
      .split('\n')
      .filter((line) => line.startsWith('apiserver_longrunning_requests{'))
      .filter((line) => labels.every((label) => line.includes(label)))
      .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0)
  }

  /** SIGKILL, the default, resets connections. SIGTERM ends watches cleanly. */
  async stopApiServer({ signal }: { signal?: NodeJS.Signals } = {}): Promise<void> {
    // Left running, it would back off for long, or exit if it was still starting.
    await this.#controllerManager?.stop()
    await this.#apiServer.stop(signal)
  }

  /** Starts on the same address. `flags` add to `apiServerFlags` until the next stop. */
  async startApiServer({ flags }: { flags?: readonly string[] } = {}): Promise<void> {
    await this.#apiServer.start(flags)
    if (this.#controllerManager) await this.#startControllerManager()
  }

  async restartApiServer(
    options: { signal?: NodeJS.Signals; flags?: readonly string[] } = {},
  ): Promise<void> {
    await this.stopApiServer(options)
    await this.startApiServer(options)
  }

  /** Copies etcd's data. Open watches go on. */
  snapshot(): Promise<Snapshot> {
    return this.#etcd.snapshot()
  }

  /** Restarts the control plane on a snapshot, so that resource versions go backwards. */
  async restore(snapshot: Snapshot): Promise<void> {
    if (!snapshot.directory.startsWith(this.directory)) throw new Error('The snapshot is of another cluster')
    await this.stopApiServer()
    await this.#etcd.restore(snapshot)
    await this.startApiServer()
  }

  /** Drops etcd's history. With `watchCache: false`, older versions and continue tokens then get 410. */
  compact(): Promise<void> {
    return this.#etcd.compact()
  }

  /** Ends every process and removes every file. */
  stop(): Promise<void> {
    return this.#sandbox.close()
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop()
  }

  #writeKubeconfig(token: string, namespace?: string): string {
    return writeKubeconfig(this.directory, { server: this.server, caFile: this.caFile, token, namespace })
  }

  async #startControllerManager(): Promise<void> {
    if (!this.#binaries.controllerManager) return
    this.#controllerManager = await this.#sandbox.run(this.#binaries.controllerManager, [
      `--kubeconfig=${this.kubeconfig}`,
      '--controllers=garbagecollector,namespace',
      '--leader-elect=false',
      '--secure-port=0',
      '--kube-api-qps=500',
      '--kube-api-burst=1000',
    ])
  }
}
