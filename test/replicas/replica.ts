// One replica of an operator, as a process. It reports each run and write on standard output.
import { writeSync } from 'node:fs'
import { controller, LeaseLostError, start } from 'keelson'
import { ConfigMap } from 'keelson/kinds'
import { Widget } from './widget.ts'

const { namespace, runOn, timings } = JSON.parse(process.argv[2])

function report(type: string, fields = {}): void {
  // Every process on the machine reads the same monotonic clock.
  writeSync(1, `${JSON.stringify({ type, at: Number(process.hrtime.bigint()) / 1e6, ...fields })}\n`)
}

/** Ends early when the Lease is lost, and not for a graceful stop. */
function workFor(milliseconds: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const endIfLost = () => signal.reason instanceof LeaseLostError && resolve()
    setTimeout(resolve, milliseconds)
    signal.addEventListener('abort', endIfLost)
    endIfLost()
  })
}

const widgets = controller(Widget, {
  runOn,
  owns: [ConfigMap],
  async reconcile({ metadata: { name, annotations }, spec: { edit, work } }, ctx) {
    report('start', { name, edit })
    try {
      // It stops itself, so that the next thing it does on waking is to write.
      if (annotations?.pause === String(process.pid)) process.kill(process.pid, 'SIGSTOP')
      else await workFor(work, ctx.signal)
      const client = ctx.client.scoped({ beforeWrite: () => report('write', { name }) })
      await client.patch(Widget, { name, namespace }, { status: { edit } }, { subresource: 'status' })
      await ctx.apply(ConfigMap, { metadata: { name }, data: { edit: String(edit) } })
    } catch (error) {
      report('refused', { name, error: error.name })
      throw error
    } finally {
      report('end', { name, aborted: ctx.signal.reason?.name })
    }
  },
})

const operator = await start({
  name: 'widgets',
  controllers: [widgets],
  namespaces: [namespace],
  leaderElection: { namespace, ...timings },
  http: false,
  logger: false,
})
void operator.ready.then(
  () => report('ready'),
  () => {},
)
await operator.done.catch((error) => {
  report('failed', { error: error.name })
  process.exitCode = 1
})
