import assert from 'node:assert/strict'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import http2 from 'node:http2'
import { after, describe, test } from 'node:test'
import { eventually, faultProxy, startControlPlane } from 'keelson/testing'
import { Agent, request } from 'undici'

const cluster = await startControlPlane({ controllerManager: false, watchCache: false })
after(() => cluster.stop())
const ca = readFileSync(cluster.caFile)
const authorization = `Bearer ${readFileSync(cluster.tokenFile, 'utf8')}`
let namespaces = 0

/** A proxy, a namespace and a plain HTTP client for one test. */
async function setUp(t, options) {
  const proxy = await faultProxy(cluster, options)
  const agent = () => {
    const made = new Agent({ allowH2: true, connect: { ca } })
    t.after(() => made.destroy())
    return made
  }
  const [proxied, direct] = [agent(), agent()]
  t.after(() => proxy.stop())
  const send = (path, { json, server = proxy.server, ...rest } = {}) =>
    request(server + path, {
      dispatcher: server === proxy.server ? proxied : direct,
      method: json ? 'POST' : 'GET',
      headers: { authorization, 'content-type': 'application/json' },
      body: json && JSON.stringify(json),
      ...rest,
    })
  const status = async (...args) => {
    const response = await send(...args)
    await response.body.text()
    return response.statusCode
  }
  const namespace = `test-${namespaces++}`
  const { server } = cluster
  await status('/api/v1/namespaces', { server, json: { metadata: { name: namespace } } })
  const maps = `/api/v1/namespaces/${namespace}/configmaps`
  const create = (name, data) => status(maps, { server, json: { metadata: { name }, data } })
  const exists = async (name) => (await status(`${maps}/${name}`, { server })) === 200
  async function watch(query = '') {
    const { body } = await send(`${maps}?watch=1${query}`)
    const chunks = []
    body.on('data', (chunk) => chunks.push(chunk))
    const events = () =>
      Buffer.concat(chunks)
        .toString()
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
    const ended = once(body, 'end').then(
      () => 'cleanly',
      () => 'broken',
    )
    return { chunks, events, ended, names: () => events().map(({ object }) => object.metadata.name), body }
  }
  return { proxy, agent, send, status, namespace, maps, create, exists, watch }
}

for (const http1Only of [false, true]) {
  describe(`over ${http1Only ? 'HTTP/1.1' : 'HTTP/2'}`, { concurrency: true }, () => {
    const scenario = (name, run) => void test(name, async (t) => run(await setUp(t, { http1Only })))

    scenario(
      'requests are logged in the terms of RBAC, without credentials',
      async ({ proxy, status, maps, namespace }) => {
        assert.equal(await status(maps, { json: { metadata: { name: 'a' } } }), 201)
        await status(`${maps}?limit=1`)
        await status(`${maps}/a`, { method: 'DELETE', json: { dryRun: ['All'] } })
        await status(maps, { method: 'DELETE' })
        await status(`/api/v1/namespaces/${namespace}/status`)
        await status(`/apis/apps/v1/namespaces/${namespace}/deployments/d/scale`)
        await status('/apis/apps/v1')
        assert.deepEqual(
          proxy.requests.map((it) =>
            [it.verb, it.group, it.resource, it.namespace, it.name, it.subresource, it.status].join(),
          ),
          [
            `create,,configmaps,${namespace},,,201`,
            `list,,configmaps,${namespace},,,200`,
            `delete,,configmaps,${namespace},a,,200`,
            `deletecollection,,configmaps,${namespace},,,200`,
            `get,,namespaces,,${namespace},status,200`,
            `get,apps,deployments,${namespace},d,scale,404`,
            'get,,,,,,200',
          ],
        )
        assert.equal(proxy.requests[0].body, '{"metadata":{"name":"a"}}')
        assert.equal(proxy.requests[0].httpVersion, http1Only ? '1.1' : '2.0')
        assert.equal(proxy.count({ verb: ['create', 'list'], query: { limit: false } }), 1)
        assert.equal(proxy.count({ resource: undefined }), 1)
        assert.ok(!JSON.stringify(proxy.requests).includes(authorization))
        assert.equal(await status(maps, { headers: { authorization: 'Bearer wrong' } }), 401)
      },
    )

    scenario('a watch that its client closes is no longer open', async ({ proxy, watch }) => {
      const { body } = await watch()
      assert.equal(proxy.open({ verb: 'watch' }), 1)
      body.destroy()
      await eventually(() => proxy.open() === 0)
    })

    scenario('a cut breaks the matching watch, or every connection', async ({ proxy, watch, create }) => {
      const [first, second] = [await watch('&timeoutSeconds=99'), await watch()]
      proxy.cut({ query: { timeoutSeconds: '99' } })
      assert.equal(await first.ended, 'broken')
      await create('a')
      await eventually(() => assert.deepEqual(second.names(), ['a']))
      proxy.cut()
      assert.equal(await second.ended, 'broken')
    })

    scenario('watches end cleanly, with or without an ERROR event', async ({ proxy, watch }) => {
      for (const failure of [undefined, { status: 410 }]) {
        const { ended, events } = await watch()
        proxy.endWatches({}, failure)
        assert.equal(await ended, 'cleanly')
        assert.deepEqual(
          events().map(({ type, object }) => [type, object.reason]),
          failure ? [['ERROR', 'Expired']] : [],
        )
      }
    })

    scenario('a stall silences open connections until lifted, and new ones work', async (it) => {
      const { names } = await it.watch()
      const stall = it.proxy.stall({ verb: 'watch' })
      await it.create('a')
      assert.equal(await it.status(`${it.maps}/a`, { dispatcher: it.agent() }), 200)
      assert.deepEqual(names(), [])
      stall.dispose()
      await eventually(() => assert.deepEqual(names(), ['a']))
    })

    scenario('refused connections are counted, or get ECONNREFUSED', async ({ proxy, status }) => {
      const refusal = proxy.refuse()
      await assert.rejects(status('/version'), /ECONNRESET|EPIPE/)
      assert.equal(refusal.hits, 1)
      proxy.refuse({ closePort: true })
      await assert.rejects(status('/version'), /ECONNREFUSED/)
      proxy.clear()
      assert.equal(await status('/version'), 200)
    })

    scenario('a hung request goes on when released, unless its client gave up', async (it) => {
      const hang = it.proxy.hang({ verb: 'create' })
      const abort = new AbortController()
      const kept = it.status(it.maps, { json: { metadata: { name: 'kept' } } })
      const given = { json: { metadata: { name: 'given-up' } }, signal: abort.signal, dispatcher: it.agent() }
      const givenUp = assert.rejects(it.status(it.maps, given))
      await eventually(() => hang.hits === 2)
      abort.abort()
      await givenUp
      await eventually(() => it.proxy.open() === 1)
      assert.equal(await it.exists('kept'), false)
      hang.dispose()
      assert.equal(await kept, 201)
      assert.equal(await it.exists('given-up'), false)
    })

    scenario('a delay makes an open watch late and keeps its order', async ({ proxy, watch, create }) => {
      const { names } = await watch()
      proxy.delayResponse({ verb: 'watch' }, { ms: 300 })
      const start = Date.now()
      for (const name of 'abc') await create(name)
      await eventually(() => names().length > 0)
      assert.ok(Date.now() - start >= 295)
      await eventually(() => assert.deepEqual(names(), ['a', 'b', 'c']))
    })

    scenario(
      're-chunked text arrives whole, and a cut lands on its byte',
      async ({ proxy, watch, create }) => {
        const text = 'é€😀'.repeat(20_000)
        await create('big', { text })
        proxy.rechunk()
        proxy.cutAfter({ verb: 'watch' }, { bytes: 5001, times: 1 })
        const cut = await watch()
        assert.equal(await cut.ended, 'broken')
        assert.equal(Buffer.concat(cut.chunks).length, 5001)
        const whole = await watch()
        await eventually(() => whole.events()[0]?.object.data.text === text)
        assert.ok(whole.chunks.length > 30)
      },
    )

    scenario(
      'answers take turns and replace the API server',
      async ({ proxy, send, status, maps, watch }) => {
        proxy.respond({ verb: 'list' }, { status: 429, retryAfter: 2, times: 1 })
        proxy.respond({ verb: 'list' }, { status: 503, body: 'down', times: 1 })
        const throttled = await send(maps)
        assert.equal(throttled.headers['retry-after'], '2')
        assert.partialDeepStrictEqual(await throttled.body.json(), { code: 429, reason: 'TooManyRequests' })
        const down = await send(maps)
        assert.deepEqual([down.headers['content-type'], await down.body.text()], ['text/plain', 'down'])
        assert.equal(await status(maps), 200)

        proxy.respond({ verb: 'watch' }, { status: 410, inStream: true, times: 1 })
        proxy.respond({ verb: 'watch' }, { status: 200, body: '' })
        for (const codes of [[410], []]) {
          const { ended, events } = await watch()
          assert.equal(await ended, 'cleanly')
          assert.deepEqual(
            events().map(({ object }) => object.code),
            codes,
          )
        }
      },
    )

    scenario('an endless body stops when its client does', async ({ proxy, watch }) => {
      let stopped = false
      function* body() {
        try {
          for (;;) yield 'x'.repeat(10_000)
        } finally {
          stopped = true
        }
      }
      proxy.respond({}, { status: 200, body })
      const endless = await watch()
      await eventually(() => endless.chunks.length > 3)
      endless.body.destroy()
      await eventually(() => stopped && proxy.open() === 0)
    })

    scenario('a write whose response is dropped still happens', async ({ proxy, status, maps, exists }) => {
      proxy.dropResponse({ verb: 'create' })
      await assert.rejects(status(maps, { json: { metadata: { name: 'a' } } }))
      assert.equal(await exists('a'), true)
    })

    scenario('hooks run around the write, and one that throws fails stop()', async (it) => {
      const seen = []
      it.proxy.before({ verb: 'create' }, async () => seen.push(await it.exists('a')))
      it.proxy.after({ verb: 'create' }, async ({ status }) => seen.push(await it.exists('a'), status))
      await it.status(it.maps, { json: { metadata: { name: 'a' } } })
      assert.deepEqual(seen, [false, true, 201])
      it.proxy.before({}, () => assert.fail('in the hook'))
      await assert.rejects(it.status(it.maps))
      await assert.rejects(it.proxy.stop(), /in the hook/)
    })
  })
}

test('the stream limit is announced, and a stalled connection answers no ping', async (t) => {
  const { proxy, status } = await setUp(t, { maxConcurrentStreams: 10 })
  const session = http2.connect(proxy.server, { ca }).on('error', () => {})
  t.after(() => session.destroy())
  assert.equal((await once(session, 'remoteSettings'))[0].maxConcurrentStreams, 10)
  const stall = proxy.stall()
  let answered = false
  session.ping((error) => (answered = !error))
  await status('/version')
  assert.deepEqual([answered, proxy.connections], [false, 2])
  stall.dispose()
  await eventually(() => answered)
})

test('kubectl goes through the proxy as a ServiceAccount', async (t) => {
  const { proxy } = await setUp(t)
  const kubeconfig = await proxy.kubeconfigFor({ name: 'robot' })
  assert.match(
    await cluster.kubectl(['auth', 'whoami', '--kubeconfig', kubeconfig]),
    /serviceaccount:default:robot/,
  )
  assert.equal(proxy.count({ resource: 'selfsubjectreviews' }), 1)
})

test('a misspelt match or option, or a bad number is refused', async (t) => {
  const { proxy } = await setUp(t)
  await assert.rejects(faultProxy(cluster, { http1: true }), /no option "http1"/)
  assert.throws(() => proxy.count({ resources: 'pods' }), /Cannot match on "resources"/)
  assert.throws(() => proxy.dropResponse({}, { time: 1 }), /no option "time"; it takes times/)
  assert.throws(() => proxy.hang({}, { ms: 1 }), /hang\(\) has no option "ms"/)
  assert.throws(() => proxy.refuse({ closeport: true }), /no option "closeport"/)
  assert.throws(() => proxy.endWatches({}, { code: 410 }), /no option "code"/)
  assert.throws(() => proxy.respond({}, { status: 429, retry: 1 }), /no option "retry"/)
  assert.throws(() => proxy.delay({}, { ms: '3s' }), /ms must be a number/)
  assert.throws(() => proxy.rechunk({}, { sizes: [0] }), /size must be a number of at least 1/)
})

test('a dead API server breaks watches and requests, and the proxy outlives it', async (t) => {
  const clients = [await setUp(t), await setUp(t, { http1Only: true })]
  const watches = await Promise.all(clients.map(({ watch }) => watch()))
  await cluster.stopApiServer()
  for (const { ended } of watches) assert.equal(await ended, 'broken')
  for (const { status, maps } of clients) await assert.rejects(status(maps))
  await cluster.startApiServer()
  for (const { status, maps } of clients) assert.equal(await status(maps), 200)
})
