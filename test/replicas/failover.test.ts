import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { ConfigMap } from 'keelson/kinds'
import { eventually, startCluster } from 'keelson/testing'
import { BRIEF, clock, isFullList, LEASES, PATIENT, stage } from './stage.ts'
import { Widget } from './widget.ts'

const cluster = await startCluster({ crds: [Widget], controllerManager: false })
after(() => cluster.stop())

/** A leader that has reconciled the widget `a`, and a standby with warm caches. */
async function pair(t, timings) {
  const place = await stage(t, cluster)
  await place.create('a')
  const replicas = await Promise.all([place.process('leader', timings), place.process('leader', timings)])
  await Promise.all(replicas.map((replica) => replica.reports('ready')))
  const leader = await eventually(() => replicas.find(({ all }) => all('end').length > 0) ?? null)
  const standby = replicas.find((replica) => replica !== leader)
  await eventually(() => standby.proxy.count({ ...LEASES, verb: 'watch', status: 200 }) > 0)
  assert.deepEqual(standby.all('start'), [])
  return { ...place, leader, standby }
}

describe('a standby process', { concurrency: true }, () => {
  test('takes over within the lease duration of a SIGKILL, with no relist', async (t) => {
    const { leader, standby } = await pair(t, BRIEF)
    const [lists, killed] = [standby.proxy.count(isFullList), clock()]
    leader.child.kill('SIGKILL')
    const took = (await standby.reports('start')).at - killed
    t.diagnostic(`first reconcile ${Math.round(took)} ms after the kill, with a Lease of 6000 ms`)
    assert.ok(took > 2000 && took < 9000, `${took} ms`)
    assert.equal(standby.proxy.count(isFullList), lists)
  })

  test('writes only after the last write of a leader whose Lease requests hang', async (t) => {
    const { leader, standby, create } = await pair(t, BRIEF)
    // Its own status write does not wake it, so something has to keep the leader writing.
    const editing = setInterval(
      () => void create(`w${Math.round(clock())}`, { work: 500 }).catch(() => {}),
      250,
    )
    t.after(() => clearInterval(editing))
    const hung = clock()
    leader.proxy.hang(LEASES)
    const first = await standby.reports('write')
    clearInterval(editing)
    assert.equal(await leader.exited, 1)
    assert.equal(leader.all('failed')[0].error, 'LeaseLostError')
    const last = leader.all('write').at(-1)
    assert.ok(last.at > hung && last.at < first.at)
    assert.ok(leader.all('end', { aborted: 'LeaseLostError' }).length > 0)
  })

  test('is not disturbed by a paused leader, whose first act on waking is a write', async (t) => {
    const { leader, standby, ref, holder } = await pair(t, BRIEF)
    const annotations = { pause: String(leader.child.pid) }
    await cluster.client.patch(Widget, ref('a'), { metadata: { annotations }, spec: { edit: 1 } })
    await leader.reports('start', { edit: 1 })
    await standby.reports('end')
    const [successor, sent] = [await holder(), leader.proxy.requests.length]
    leader.child.kill('SIGCONT')
    assert.equal(await leader.exited, 1)
    assert.equal(leader.all('refused')[0].error, 'LeaseLostError')
    const writes = leader.proxy.requests
      .slice(sent)
      .filter((it) => it.method !== 'GET' && it.resource !== 'leases')
    assert.deepEqual(writes, [])
    assert.equal(await holder(), successor)
  })

  test('takes over as soon as a leader that got SIGTERM has finished its 5 s reconcile', async (t) => {
    const { leader, standby, edit, ref } = await pair(t, PATIENT)
    const lists = standby.proxy.count(isFullList)
    await edit('a', { edit: 1, work: 5000 })
    await leader.reports('start', { edit: 1 })
    leader.child.kill('SIGTERM')
    assert.equal(await leader.exited, 0)
    const [ended, started] = [leader.all('end').at(-1), await standby.reports('start')]
    t.diagnostic(`first reconcile ${Math.round(started.at - ended.at)} ms after the leader's last`)
    assert.ok(ended.at < started.at)
    assert.deepEqual(leader.all('refused'), [])
    assert.equal((await cluster.client.get(ConfigMap, ref('a'))).data.edit, '1')
    assert.equal(leader.proxy.requests.findLast(({ method }) => method !== 'GET').resource, 'leases')
    assert.equal(standby.proxy.count(isFullList), lists)
  })
})
