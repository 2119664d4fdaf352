import { once } from 'node:events'
import { createServer, type AddressInfo } from 'node:net'
import { Cluster, type Address, type ListMode } from './cluster.ts'
import { commandOf, type Peer } from './peers.ts'
import { record, type Contender, type Measure, type Row } from './results.ts'
import { Subject } from './subject.ts'

export interface Settings {
  peers: readonly Peer[]
  lists: readonly ListMode[]
  sizes: readonly number[]
  scale: number
  rounds?: number
  churnSeconds: number
  nodeFlags: readonly string[]
  /** Clusters that are already running. */
  clusters?: readonly Address[]
}

export interface Launch {
  cluster?: Cluster
  /** The operator reports its count of reconciles at each multiple of this. */
  reportEvery?: number
}

/** What one scenario works with. The clusters that it starts end with it. */
export class Bench implements AsyncDisposable {
  readonly settings: Settings
  readonly rows: Row[] = []
  readonly notes: string[] = []
  readonly #resources = new AsyncDisposableStack()

  constructor(settings: Settings) {
    this.settings = settings
  }

  /** A scenario's size under `--scale`. */
  sized(fullSize: number): number {
    return Math.max(1, Math.round(fullSize * this.settings.scale))
  }

  async cluster(lists: ListMode = 'paged'): Promise<Cluster> {
    const { clusters } = this.settings
    const running = clusters?.find((address) => address.lists === lists)
    if (clusters && !running)
      throw new Error(`This needs a cluster with ${lists} lists: serve one with --lists ${lists}`)
    return this.#resources.use(running ? new Cluster(running) : await Cluster.start(lists))
  }

  /** Each selected contender once per round. Rounds start with a different one, so that order favours none. */
  *turns<T extends Contender>(contenders: readonly T[], defaultRounds = 3): Generator<T> {
    const selected = contenders.filter(({ peer }) => this.settings.peers.includes(peer))
    for (let round = 0; round < (this.settings.rounds ?? defaultRounds); round++) {
      for (const position of selected.keys()) yield selected[(position + round) % selected.length]!
    }
  }

  async launch(
    peer: Peer,
    [program, ...args]: [string, ...(string | number)[]],
    launch: Launch = {},
  ): Promise<Subject> {
    const { lists = '', server = '', caFile = '', tokenFile = '' } = launch.cluster?.address ?? {}
    const port = await freePort()
    const env = {
      BENCH_SERVER: server,
      BENCH_CA_FILE: caFile,
      BENCH_TOKEN_FILE: tokenFile,
      BENCH_LISTS: lists,
      BENCH_PORT: String(port),
      BENCH_REPORT_EVERY: String(launch.reportEvery ?? 1),
      KUBE_FEATURE_WatchListClient: String(lists === 'streaming'),
    }
    return new Subject([...commandOf(peer, program, this.settings.nodeFlags), ...args.map(String)], env, port)
  }

  record(contender: Contender, measure: Measure, value: number): void {
    record(this.rows, measure, contender, value)
    const who = [contender.peer, contender.variant].filter(Boolean).join(', ')
    console.error(`  ${measure.name}: ${who}: ${Number(value.toPrecision(4))} ${measure.unit}`)
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#resources.disposeAsync()
  }
}

export const keelson = { peer: 'keelson' } as const
export const controllerRuntime = { peer: 'controller-runtime' } as const
export const counted = (count: number, things: string): string => `${count.toLocaleString('en')} ${things}`

export async function freePort(): Promise<number> {
  await using server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  return (server.address() as AddressInfo).port
}
