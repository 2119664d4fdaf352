import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { after, describe, test } from 'node:test'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { promisify } from 'node:util'
import { connect, ConnectionError, ForbiddenError, TooManyRequestsError } from 'keelson/client'
import { UsageError, WireError } from 'keelson/decoder'
import { ConfigMap, Secret } from 'keelson/kinds'
import { eventually, faultProxy, startCluster } from 'keelson/testing'

const cluster = await startCluster({ controllerManager: false, apiServerFlags: ['--goaway-chance=0.02'] })
after(() => cluster.stop())
const resource = await cluster.client.discovery.resolve(ConfigMap)

async function proxied(t, proxyOptions = {}, options = {}) {
  const proxy = await faultProxy(cluster, proxyOptions)
  const client = await connect({ kubeconfig: proxy.kubeconfig, ...options })
  t.after(() => client.close().then(() => proxy.stop()))
  await client.discovery.refresh()
  return { proxy, client }
}
const times = (length, make) => Promise.all(Array.from({ length }, (_, at) => make(at)))

/** Watches one name. `ended` resolves to the error, or to 'clean'. */
async function watch(client, name, signal?) {
  const opened = Promise.withResolvers()
  const query = { fieldSelector: `metadata.name=${name}`, resourceVersion: '0' }
  const state = { text: '', ended: undefined }
  const stream = client.stream(
    { resource, verb: 'watch', namespace: 'default', query, signal },
    { onOpen: opened.resolve, onChunk: (chunk) => (state.text += chunk) },
  )
  state.ended = stream.then(
    () => 'clean',
    (error) => error,
  )
  await Promise.race([opened.promise, stream])
  return state
}

describe('the transport', { concurrency: true }, () => {
  test('random GOAWAYs lose no create and repeat none', async () => {
    const labels = { test: 'goaway' }
    await times(500, () => cluster.client.create(Secret, { metadata: { generateName: 'goaway-', labels } }))
    assert.equal((await cluster.client.list(Secret, { labels })).length, 500)
  })

  test('a watch on a connection that got a GOAWAY, and so has no pings, ends cleanly', async () => {
    await using client = await connect({ kubeconfig: cluster.kubeconfig })
    const kept = await watch(client, 'kept')
    let ended
    void kept.ended.then((it) => (ended = it))
    // Other watches share its connection, and sooner or later one of them draws a GOAWAY.
    await eventually(
      async () => {
        const brief = new AbortController()
        await watch(client, 'brief', brief.signal)
        brief.abort()
        return ended !== undefined
      },
      { interval: 5 },
    )
    assert.equal(ended, 'clean')
  })

  test('a stalled connection is dropped: watches and writes fail, and reads go on', async (t) => {
    const { proxy, client } = await proxied(t)
    const watching = await watch(client, 'stalled')
    proxy.stall()
    const began = Date.now()
    const write = assert.rejects(client.create(ConfigMap, { metadata: { name: 'stalled' } }), ConnectionError)
    assert.equal(await client.get(ConfigMap, 'none'), undefined)
    await write
    assert.ok((await watching.ended) instanceof ConnectionError)
    assert.ok(Date.now() - began < 20_000)
    await client.create(ConfigMap, { metadata: { name: 'stalled' } })
  })

  test('an urgent call has its own connection, and its retry does not reuse one that hung', async (t) => {
    const { proxy, client } = await proxied(t)
    const call = { resource, verb: 'list', namespace: 'kube-public', urgent: true } as const
    await client.send(call)
    assert.equal(new Set(proxy.requests.map((it) => it.connection)).size, 2)
    proxy.stall()
    await assert.rejects(client.send({ ...call, signal: AbortSignal.timeout(100) }), { name: 'TimeoutError' })
    await client.send({ ...call, signal: AbortSignal.timeout(4000) })
  })

  test('300 watches at 10 streams a connection all deliver, and hold up no write', async (t) => {
    const { proxy, client } = await proxied(t, { maxConcurrentStreams: 10 })
    const watches = await times(300, () => watch(client, 'many'))
    await client.create(ConfigMap, { metadata: { name: 'many' } })
    await eventually(() => watches.every(({ text }) => text.includes('ADDED')))
    assert.equal(proxy.connections, 31)
    await client.close()
    await eventually(() => proxy.connections === 0)
    assert.match((await watches[0].ended).message, /closed/)
    await assert.rejects(client.get(ConfigMap, 'many'), /closed/)
  })

  for (const [http1Only, most] of [
    [false, 8],
    [true, 32],
  ] as const) {
    const protocol = http1Only ? 'HTTP/1.1' : 'HTTP/2'

    test(`a burst over ${protocol} uses a bounded number of connections`, async (t) => {
      const { proxy, client } = await proxied(t, { http1Only, maxConcurrentStreams: 4 })
      const held = proxy.hang({ name: 'burst' })
      const burst = times(100, () => client.get(ConfigMap, 'burst'))
      await eventually(() => proxy.open({ name: 'burst' }) === 32)
      held.dispose()
      assert.deepEqual(await burst, Array.from({ length: 100 }))
      assert.equal(proxy.connectionAttempts, most)
    })

    test(`after a reset over ${protocol}, a read is sent again and a write is not`, async (t) => {
      const { proxy, client } = await proxied(t, { http1Only })
      for (const breakOff of [
        (match) => proxy.dropResponse(match, { times: 1 }),
        (match) => proxy.after(match, () => proxy.cut(), { times: 1 }),
      ]) {
        proxy.requests.length = 0
        breakOff({ verb: 'create' })
        await assert.rejects(
          client.create(ConfigMap, { metadata: { generateName: 'reset-' } }),
          ConnectionError,
        )
        breakOff({ verb: 'get' })
        assert.equal(await client.get(ConfigMap, 'none'), undefined)
        assert.deepEqual([proxy.count({ verb: 'create' }), proxy.count({ verb: 'get' })], [1, 2])
      }
    })

    test(`a stream over ${protocol} tells a clean end from a broken one, an abort and a consumer's error`, async (t) => {
      const { proxy, client } = await proxied(t, { http1Only })
      const reason = new Error('enough')
      for (const [end, check] of [
        [() => proxy.endWatches(), (it) => it === 'clean'],
        [() => proxy.cut({ verb: 'watch' }), (it) => it instanceof ConnectionError],
        [() => proxy.cut(), (it) => it instanceof ConnectionError],
        [(controller) => controller.abort(reason), (it) => it === reason],
      ]) {
        const controller = new AbortController()
        const { ended } = await watch(client, 'ends', controller.signal)
        end(controller)
        assert.ok(check(await ended), `${end} gave ${await ended}`)
        await eventually(() => proxy.open() === 0)
      }
      const call = {
        resource,
        verb: 'watch',
        namespace: 'kube-system',
        query: { resourceVersion: '0' },
      } as const
      await assert.rejects(client.stream(call, { onChunk: () => assert.fail(reason) }), reason)
      await eventually(() => proxy.open() === 0)
    })
  }

  test('Retry-After is waited for on lists, watches and writes, ten times at most', async (t) => {
    const { proxy, client } = await proxied(t)
    const verbs = ['list', 'watch', 'create'] as const
    for (const verb of verbs)
      proxy.respond({ verb }, { status: 429, retryAfter: 1, body: 'Too many requests', times: 1 })
    await Promise.all([
      client.list(ConfigMap, { namespace: 'kube-public' }),
      watch(client, 'none'),
      client.create(ConfigMap, { metadata: { name: 'throttled' } }),
    ])
    for (const verb of verbs) {
      const [first, second] = proxy.requests.filter((it) => it.verb === verb)
      assert.ok(second.time - first.time >= 990)
    }
    const always = proxy.respond({ name: 'always' }, { status: 429, retryAfter: 0 })
    await assert.rejects(client.get(ConfigMap, 'always'), TooManyRequestsError)
    const failing = proxy.respond({ name: 'failing' }, { status: 500 })
    await assert.rejects(client.get(ConfigMap, 'failing'), { code: 500 })
    assert.deepEqual([always.hits, failing.hits], [11, 1])
  })

  test('a request has a deadline, and a watch outlives it', async (t) => {
    const { proxy, client } = await proxied(t, {}, { timeout: '5s' })
    const watching = await watch(client, 'late')
    proxy.hang({ name: 'hung' })
    await assert.rejects(client.get(ConfigMap, 'hung'), { name: 'ConnectionError', code: 'ETIMEDOUT' })
    await cluster.client.create(ConfigMap, { metadata: { name: 'late' } })
    await eventually(() => watching.text.includes('ADDED'))
  })

  test('a connection takes no more requests once an answer on it is abandoned half read', async (t) => {
    const { proxy, client } = await proxied(t)
    const enough = new Error('enough')
    const listing = client.stream({ resource, verb: 'list' }, { onChunk: () => assert.fail(enough) })
    await assert.rejects(listing, enough)
    await client.get(ConfigMap, 'absent')
    const [list, get] = proxy.requests.filter((request) => request.resource === 'configmaps')
    assert.notEqual(get.connection, list.connection)
  })

  test('an endless answer is refused', async (t) => {
    const { proxy, client } = await proxied(t)
    const chunk = Buffer.alloc(1 << 20, 'x')
    proxy.respond(
      { name: 'endless' },
      {
        status: 500,
        *body() {
          for (let sent = 0; sent < 64; sent++) yield chunk
        },
      },
    )
    await assert.rejects(client.get(ConfigMap, 'endless'), WireError)
  })

  test('an unreachable server or a wrong CA fails every caller, naming the server and the fix', async (t) => {
    const { proxy, client } = await proxied(t)
    const refusing = proxy.refuse({ closePort: true })
    await eventually(() => assert.rejects(client.get(ConfigMap, 'a'), { code: 'ECONNREFUSED' }))
    await times(20, () =>
      assert.rejects(client.get(ConfigMap, 'a'), {
        name: 'ConnectionError',
        message: new RegExp(`${proxy.server}.*is running`),
      }),
    )
    refusing.dispose()
    await eventually(() => client.get(ConfigMap, 'a'))
    await using untrusting = await connect({ server: proxy.server, tokenFile: proxy.tokenFile })
    await assert.rejects(untrusting.get(ConfigMap, 'a'), {
      name: 'ConnectionError',
      message: /certificate authority/,
    })
  })

  test('a process ends with a client left open, and a Pod-style client loads no kubeconfig library', async () => {
    const { server, caFile, tokenFile } = cluster
    const program = `
      import { registerHooks } from 'node:module'
      const loaded = []
      registerHooks({ resolve: (name, context, next) => (loaded.push(name), next(name, context)) })
      const { connect } = await import('keelson/client')
      const { ConfigMap } = await import('keelson/kinds')
      const client = await connect(${JSON.stringify({ server, caFile, tokenFile })})
      await client.list(ConfigMap, { namespace: 'kube-public' })
      client.discovery.follow({ group: '' }, () => {}, () => {})[Symbol.dispose]()
      console.log(loaded.filter((name) => ['yaml', 'undici', 'socks', '@kubernetes/client-node'].includes(name)))`
    const { stdout } = await promisify(execFile)(
      process.execPath,
      [
        ...process.execArgv.filter((it) => it.startsWith('--conditions')),
        '--input-type=module',
        '-e',
        program,
      ],
      { timeout: 30_000, cwd: import.meta.dirname },
    )
    assert.equal(stdout, '[]\n')
  })
})

describe('large bodies', () => {
  const large = (bytes = 1_000_000) => ({ metadata: { name: 'large' }, data: { a: 'x'.repeat(bytes) } })
  const dryRun = true

  test('that the server refuses unread do not break later calls', async () => {
    // A GOAWAY would replace the connection, and so hide a broken one.
    await cluster.restartApiServer({ flags: ['--goaway-chance=0'] })
    await using client = await connect({ kubeconfig: await cluster.kubeconfigFor({ name: 'powerless' }) })
    for (let sent = 0; sent < 30; sent++)
      await assert.rejects(client.create(ConfigMap, large()), ForbiddenError)
  })

  test('that are aborted half sent do not break later calls', async (t) => {
    const { client } = await proxied(t)
    for (let sent = 0; sent < 30; sent++) {
      const controller = new AbortController()
      const writing = client.create(ConfigMap, large(), { dryRun, signal: controller.signal })
      await nextTurn()
      controller.abort()
      await assert.rejects(writing, { name: 'AbortError' })
      assert.equal(await client.get(ConfigMap, 'large'), undefined)
    }
  })

  test('that pile up on a slow connection all arrive', async (t) => {
    const { proxy, client } = await proxied(t)
    const slow = proxy.stall()
    const writes = []
    while (writes.length < 30) {
      writes.push(client.create(ConfigMap, large(), { dryRun }).catch((error) => error))
      await nextTurn()
    }
    slow.dispose()
    assert.deepEqual((await Promise.all(writes)).filter(Error.isError), [])
  })

  test('that no API server takes are refused by size', async () => {
    const { client } = cluster
    await assert.rejects(client.create(ConfigMap, large(4_000_000)), { code: 413 })
    await assert.rejects(client.create(ConfigMap, large(12_000_000)), (error) => {
      assert.ok(error instanceof UsageError)
      return /create ConfigMap default\/large: its body is 11.4 MiB/.test(error.message)
    })
  })
})
