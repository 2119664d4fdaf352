import assert from 'node:assert/strict'
import { renameSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { ConfigMap, Lease, RoleBinding, ServiceAccount } from 'keelson/kinds'
import { eventually } from 'keelson/testing'
import { grant, resize, scene, sizer, SIZER_RULES, times, Widget } from './scene.ts'

const LEASE_RULE = {
  apiGroups: [Lease.group],
  resources: ['leases'],
  verbs: ['get', 'list', 'watch', 'create', 'update'],
}

/** The server must have been started with `--goaway-chance`. */
export function transportTests(cluster) {
  test('an operator carries on within 5 s of its token being rotated, and keeps its Lease', async (t) => {
    const tokens = []
    let tokenFile
    async function mount(account) {
      tokens.push(await cluster.tokenFor(account))
      tokenFile = join(cluster.directory, `${account.namespace}-token`)
      writeFileSync(`${tokenFile}-${account.name}`, tokens.at(-1))
      symlinkSync(`${tokenFile}-${account.name}`, `${tokenFile}-next`)
      renameSync(`${tokenFile}-next`, tokenFile)
    }
    const { admin, proxy, operate, namespace, logs } = await scene(t, cluster, {
      async connectOptions({ server, caFile }, namespace) {
        await mount({ name: 'old', namespace })
        return { server, caFile, tokenFile }
      },
    })
    const [old] = await times(2, (at) =>
      grant(admin, { name: ['old', 'new'][at], namespace }, [...SIZER_RULES, LEASE_RULE]),
    )
    await operate([sizer()], { leaderElection: { namespace, leaseName: 'lease' } })
    await resize(admin, 'a', 1)
    const before = (await admin.get(Lease, 'lease')).spec
    await mount({ name: 'new', namespace })
    // The server remembers a token for 10 s after its account has gone, so the rights go too.
    await Promise.all([admin.delete(ServiceAccount, 'old'), admin.delete(RoleBinding, old.metadata.name)])
    const revoked = Date.now()
    proxy.endWatches()
    await resize(admin, 'a', 2, '5s')
    const after = await eventually(async () => {
      const { spec } = await admin.get(Lease, 'lease')
      return Date.parse(spec.renewTime) > revoked && spec
    })
    assert.deepEqual({ ...after, renewTime: '' }, { ...before, renewTime: '' })
    for (const token of tokens) assert.ok(!JSON.stringify(logs).includes(token))
  })

  test('an operator waits out Retry-After on lists, watches and writes, and converges', async (t) => {
    const { admin, proxy, operate, complaints } = await scene(t, cluster)
    proxy.respond({ query: { sendInitialEvents: true } }, { status: 422 })
    const kinds = [{ verb: 'list' }, { verb: 'watch', query: { resourceVersion: true } }, { verb: 'patch' }]
    for (const match of kinds) proxy.respond(match, { status: 429, retryAfter: 1, times: 1 })
    await operate([sizer()])
    await resize(admin, 'a', 1)
    await resize(admin, 'a', 2)
    for (const { verb } of kinds) {
      const [refused, again] = proxy.requests.filter((it) => it.verb === verb && !it.query.sendInitialEvents)
      assert.equal(refused.status, 429)
      assert.ok(again.time - refused.time >= 990, `${verb} came again after ${again.time - refused.time} ms`)
    }
    assert.deepEqual(complaints(), [])
  })

  test('an operator waits out a 429 in the stream of a watch, and adds no list to the load', async (t) => {
    const { admin, proxy, operate, watching, lists } = await scene(t, cluster)
    await (
      await operate([sizer()])
    ).ready
    await watching('widgets')
    proxy.requests.length = 0
    const throttled = Date.now()
    proxy.respond({ verb: 'list' }, { status: 429, times: 1 })
    proxy.endWatches({}, { status: 429, retryAfter: 2 })
    await resize(admin, 'a', 1)
    assert.equal(lists('widgets'), 0)
    assert.ok(
      proxy.requests[0].time - throttled >= 1990,
      `it came again after ${proxy.requests[0].time - throttled} ms`,
    )
  })

  test('through random GOAWAYs, an operator makes exactly 500 children with no error', async (t) => {
    const { admin, operate, namespace, complaints } = await scene(t, cluster)
    const fill = async ({ metadata: { name }, spec }, ctx) => {
      const labels = { parent: name }
      while ((await ctx.list(ConfigMap, { labels })).length < spec.size) {
        await ctx.create(ConfigMap, { metadata: { generateName: `${name}-`, labels } })
      }
    }
    // The proxy would keep the server's GOAWAYs from the client.
    await operate([sizer(fill)], { client: admin })
    await times(10, (at) => resize(admin, `p${at}`, 50, '60s'))
    assert.equal((await admin.list(ConfigMap, { namespace })).length, 500)
    assert.equal((await admin.list(Widget, { namespace })).length, 10)
    assert.deepEqual(complaints(), [])
  })
}
