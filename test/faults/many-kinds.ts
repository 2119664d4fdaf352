import assert from 'node:assert/strict'
import { test } from 'node:test'
import { defineKind } from 'keelson'
import { ConfigMap, Lease } from 'keelson/kinds'
import { eventually } from 'keelson/testing'
import { record, resize, scene, sizer, times } from './scene.ts'

const KINDS = Array.from({ length: 300 }, (_, at) =>
  defineKind({ apiVersion: `g${at % 10}.example.com/v1`, kind: `Kind${at}` }),
)

export function manyKindsTests(cluster, mode) {
  test(`300 kinds at 10 streams a connection all deliver, and hold up no write or Lease, ${mode}`, async (t) => {
    const { admin, client, proxy, operate, namespace } = await scene(t, cluster, {
      proxyOptions: { maxConcurrentStreams: 10 },
    })
    await cluster.install(...KINDS)
    const operator = await operate([sizer()], { leaderElection: { namespace, leaseName: 'lease' } })
    await resize(admin, 'a', 1)
    const before = (await admin.get(Lease, 'lease')).spec
    const seen = KINDS.map((kind) => record(operator.watches.acquire(kind)))
    await eventually(
      () =>
        proxy.open(({ verb, group, status }) => verb === 'watch' && /^g\d/.test(group) && status === 200) ===
        300,
      { timeout: '90s' },
    )
    await times(KINDS.length, (at) => admin.create(KINDS[at], { metadata: { name: 'a' } }))
    await eventually(() => seen.every(({ told }) => told().join() === 'added a'))
    await client.create(ConfigMap, { metadata: { name: 'a' } }, { signal: AbortSignal.timeout(2000) })
    const written = Date.now()
    const renewed = await eventually(async () => {
      const { spec } = await admin.get(Lease, 'lease')
      return Date.parse(spec.renewTime) > written && spec
    })
    assert.deepEqual({ ...renewed, renewTime: '' }, { ...before, renewTime: '' })
    assert.ok(proxy.connections >= 30)
  })
}
