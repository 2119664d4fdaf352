import { once } from 'node:events'
import { type AddressInfo, createServer } from 'node:net'
import { relative } from 'node:path'
import { styleText } from 'node:util'
import { abortable } from 'keelson/workqueue'
import { readCrds } from '../crd-files.ts'
import { findModule } from '../operator-module.ts'
import { reportError } from '../terminal.ts'
import { Attempt, type Started } from './attempt.ts'
import { LocalStage } from './local-stage.ts'
import type { Go } from './messages.ts'
import { type ClusterName, namedStage } from './named-stage.ts'
import type { Stage } from './stage.ts'

export interface DevOptions extends ClusterName {
  readonly crds?: readonly string[]
}

async function freePort(preferred: number): Promise<number> {
  const server = createServer()
  try {
    await once(server.listen(preferred, '127.0.0.1'), 'listening')
  } catch (error) {
    if (preferred === 0) throw error
    return freePort(0)
  }
  await using _listening = server
  return (server.address() as AddressInfo).port
}

function bannerOf(stage: Stage, { inspector, probes }: Started): string {
  const rows = { Inspector: inspector, Metrics: probes && `${probes}/metrics`, kubectl: stage.kubectl }
  const lines = Object.entries(rows).map(
    ([label, value]) => value && `  ${styleText('bold', label.padEnd(10))} ${value}\n`,
  )
  return `\n${lines.join('')}\nSave a file to restart the operator. Ctrl-C ends it${stage.local ? ', and its cluster' : ''}.\n`
}

/** Runs the module again after each save, on one stage. */
class Session {
  readonly #stage: Stage
  readonly #ports: Go['ports']
  #banner = ''

  constructor(stage: Stage, ports: Go['ports']) {
    this.#stage = stage
    this.#ports = ports
  }

  /** Resolves to the file that was saved. */
  async untilSaved(attempt: Attempt, ended: AbortSignal): Promise<string> {
    const isRunning = await this.#start(attempt)
    const saved = await Promise.race([attempt.saved, isRunning ? attempt.exited : undefined])
    if (saved) return saved
    ended.throwIfAborted()
    console.log(styleText('yellow', 'The operator is not running. Save a file to try again.'))
    return attempt.saved
  }

  async #start(attempt: Attempt): Promise<boolean> {
    const [stage, needs] = [this.#stage, await attempt.needs]
    if (!needs) return false
    const kubeconfig = await stage.open(needs)
    try {
      await stage.prepare(needs)
    } catch (error) {
      reportError(error)
      return false
    }
    const started = await attempt.go({ kubeconfig, local: stage.local, ports: this.#ports })
    if (!started) return false
    const banner = bannerOf(stage, started)
    if (banner !== this.#banner) console.log((this.#banner = banner))
    return true
  }
}

export async function runDev(path: string, { crds = [], ...name }: DevOptions): Promise<void> {
  const file = findModule(path)
  const isNamed = name.kubeconfig !== undefined || name.context !== undefined
  const given = (await Promise.all(crds.map(readCrds))).flat().map(({ crd }) => crd)
  await using stage = isNamed ? await namedStage(name) : new LocalStage(given)
  const session = new Session(stage, { http: await freePort(8080), inspector: await freePort(8081) })
  const ended = new AbortController()
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => ended.abort())
  try {
    while (!ended.signal.aborted) {
      await using attempt = new Attempt(file)
      const saved = await abortable(session.untilSaved(attempt, ended.signal), ended.signal)
      console.log(styleText('bold', `\n${relative('.', saved)} changed: restarting`))
    }
  } catch (error) {
    if (!ended.signal.aborted) throw error
  }
}
