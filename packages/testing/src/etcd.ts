import { randomUUID } from 'node:crypto'
import { cp, rm } from 'node:fs/promises'
import { onFreePort } from './ports.ts'
import type { Program, Sandbox } from './sandbox.ts'

/** A copy of etcd's data. It lasts as long as its cluster, and can be restored many times. */
export interface Snapshot {
  readonly directory: string
}

/** A single etcd member that trades durability for speed. */
export class Etcd {
  readonly #sandbox: Sandbox
  readonly #binary: string
  readonly #name = randomUUID()
  #url = ''
  #program!: Program

  constructor(sandbox: Sandbox, binary: string) {
    this.#sandbox = sandbox
    this.#binary = binary
  }

  get url(): string {
    return this.#url
  }

  start(): Promise<void> {
    return onFreePort((port) => {
      this.#url = `http://127.0.0.1:${port}`
      return this.#run()
    })
  }

  async snapshot(): Promise<Snapshot> {
    const directory = this.#sandbox.path(`snapshot-${randomUUID()}`)
    // A .tmp file is 64 MB of space reserved for the next log.
    const filter = (file: string): boolean => !file.endsWith('.tmp')
    await this.#program.frozen(() => cp(this.#sandbox.path('data'), directory, { recursive: true, filter }))
    return { directory }
  }

  async restore({ directory }: Snapshot): Promise<void> {
    await this.#program.stop()
    await rm(this.#sandbox.path('data'), { recursive: true })
    await cp(directory, this.#sandbox.path('data'), { recursive: true })
    await this.#run()
  }

  async compact(): Promise<void> {
    // A write of our own makes every earlier revision too old, the latest included.
    const touch = (): Promise<{ header: { revision: string } }> =>
      this.#call('kv/put', { key: btoa('keelson') })
    await touch()
    await this.#call('kv/compaction', { revision: (await touch()).header.revision, physical: true })
  }

  async #run(): Promise<void> {
    this.#program = await this.#sandbox.run(
      this.#binary,
      [
        `--name=${this.#name}`,
        `--data-dir=${this.#sandbox.path('data')}`,
        `--listen-client-urls=${this.#url}`,
        `--advertise-client-urls=${this.#url}`,
        '--listen-peer-urls=http://127.0.0.1:0',
        '--unsafe-no-fsync',
        // A lone member waits out an election timeout before it serves.
        '--heartbeat-interval=20',
        '--election-timeout=100',
      ],
      // Without progress reports, the watch cache of an idle resource lags and answers 504.
      { ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL: '500ms', ETCD_UNSUPPORTED_ARCH: process.arch },
    )
    // The name tells our etcd from another that won the port.
    await this.#program.ready(async () => {
      const { members } = await this.#call<{ members: { name: string }[] }>('cluster/member/list', {})
      return members[0]?.name === this.#name
    })
  }

  async #call<T>(method: string, request: object): Promise<T> {
    const response = await fetch(`${this.#url}/v3/${method}`, {
      method: 'POST',
      headers: { connection: 'close' },
      body: JSON.stringify(request),
    })
    if (!response.ok) throw new Error(`etcd refused ${method}: ${await response.text()}`)
    return (await response.json()) as T
  }
}
