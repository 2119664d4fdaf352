import { randomUUID } from 'node:crypto'
import { copyFileSync, mkdtempDisposableSync, readFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createHistogram } from 'node:perf_hooks'
import { eventually } from 'keelson/testing'
import { Pool } from 'undici'
import type { Manifest } from '../data/manifests.ts'
import { controllerRuntime, freePort, keelson, type Bench } from '../harness/bench.ts'
import { inParallel } from '../harness/pace.ts'

const connections = 16

/** A validating webhook, called over HTTP/1.1 and TLS as the API server calls a Service. */
export async function admission(bench: Bench): Promise<void> {
  const cluster = await bench.cluster()
  const { caFile, keyFile } = cluster.address
  using certificates = mkdtempDisposableSync(join(tmpdir(), 'keelson-bench-'))
  copyFileSync(caFile, join(certificates.path, 'tls.crt'))
  copyFileSync(keyFile, join(certificates.path, 'tls.key'))
  await cluster.population('widgets').resize(500)
  const widgets = (await cluster.population('widgets').sample()) as Manifest[]
  const reviews = widgets.map(reviewOf)
  const excessive = reviewOf({ ...widgets[0]!, spec: { ...(widgets[0]!.spec as object), replicas: 101 } })
  const count = bench.sized(10_000)

  for (const turn of bench.turns([keelson, controllerRuntime])) {
    const port = await freePort()
    await using operator = await bench.launch(turn.peer, ['admit', port, certificates.path], { cluster })
    const path = await operator.text('path')
    await using cleanup = new AsyncDisposableStack()
    const pool = new Pool(`https://127.0.0.1:${port}`, {
      connections,
      allowH2: false,
      connect: { ca: readFileSync(caFile) },
    })
    cleanup.defer(() => pool.destroy())
    const expect = async (allowed: boolean, body: Buffer): Promise<void> => {
      const response = await pool.request({
        method: 'POST',
        path,
        body,
        headers: { 'content-type': 'application/json' },
      })
      const answer = await response.body.text()
      if (!answer.includes(`"allowed":${allowed}`)) throw new Error(`${turn.peer} answered ${answer}`)
    }
    await eventually(() => expect(false, excessive))
    const admit = (index: number): Promise<void> => expect(true, reviews[index % reviews.length]!)
    await inParallel(Math.ceil(count / 5), connections, admit)

    const delays = createHistogram()
    const timed = performance.timerify(admit, { histogram: delays })
    const [began, before] = [performance.now(), operator.usage()]
    await inParallel(count, connections, timed)
    const seconds = (performance.now() - began) / 1000
    const cpuSeconds = operator.usage().cpuSeconds - before.cpuSeconds
    bench.record(
      turn,
      { name: 'Admission throughput', unit: 'requests/s', higherIsBetter: true },
      count / seconds,
    )
    bench.record(turn, { name: 'Admission latency, p99', unit: 'ms' }, delays.percentile(99) / 1e6)
    bench.record(turn, { name: 'CPU per admission', unit: 'µs' }, (cpuSeconds / count) * 1e6)
  }
  bench.notes.push(
    `${count} creates of a custom resource on ${connections} connections. The load generator shares the cores.`,
  )
}

function reviewOf(object: Manifest): Buffer {
  const [group, version] = String(object.apiVersion).split('/')
  const [kind, resource] = [
    { group, version, kind: 'Widget' },
    { group, version, resource: 'widgets' },
  ]
  const { name, namespace } = object.metadata
  const request = {
    uid: randomUUID(),
    operation: 'CREATE',
    dryRun: false,
    name,
    namespace,
    object,
    oldObject: null,
    kind,
    resource,
    requestKind: kind,
    requestResource: resource,
    userInfo: { username: 'deployer', groups: ['system:authenticated'] },
  }
  return Buffer.from(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request }))
}
