import 'reflect-metadata'
import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { KeyObject } from 'node:crypto'
import { once } from 'node:events'
import fs, {
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { createServer as createHttpServer } from 'node:http'
import { createServer as createHttpsServer } from 'node:https'
import { syncBuiltinESMExports } from 'node:module'
import { connect as connectTcp, createServer as createTcpServer } from 'node:net'
import { tmpdir } from 'node:os'
import { delimiter, dirname, join } from 'node:path'
import { text } from 'node:stream/consumers'
import { after, describe, test } from 'node:test'
import { inspect, promisify } from 'node:util'
import { AuthenticationV1Api, KubeConfig } from '@kubernetes/client-node'
import * as x509 from '@peculiar/x509'
import { ConfigError, connect, UnauthorizedError } from 'keelson/client'
import { unstructured } from 'keelson/decoder'
import { eventually, startControlPlane } from 'keelson/testing'
import { parse, stringify } from 'yaml'
import { findBinaries } from '../packages/testing/src/binaries/find.ts'

const directory = mkdtempSync(join(tmpdir(), 'keelson-credentials-'))
function write(name, content, mode = 0o600) {
  const file = join(directory, name)
  mkdirSync(dirname(file), { recursive: true })
  writeFileSync(file, content, { mode })
  return file
}

const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' }
const newKeys = () => crypto.subtle.generateKey(algorithm, true, ['sign', 'verify'])
const caKeys = await newKeys()
const dates = {
  notBefore: new Date(Date.now() - 60_000),
  notAfter: new Date(Date.now() + 3_600_000),
  signingAlgorithm: algorithm,
}
const ca = await x509.X509CertificateGenerator.createSelfSigned({
  name: 'CN=clients',
  keys: caKeys,
  ...dates,
  extensions: [new x509.BasicConstraintsExtension(true, undefined, true)],
})
async function certificateFor(user) {
  const { publicKey, privateKey } = await newKeys()
  const cert = await x509.X509CertificateGenerator.create({
    subject: `CN=${user}`,
    issuer: ca.subject,
    publicKey,
    signingKey: caKeys.privateKey,
    ...dates,
  })
  return {
    cert: cert.toString('pem'),
    key: KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' }),
  }
}

const cluster = await startControlPlane({
  controllerManager: false,
  apiServerFlags: [`--client-ca-file=${write('clients.crt', ca.toString('pem'))}`],
})
after(async () => {
  await cluster.stop()
  rmSync(directory, { recursive: true })
})
const { server, caFile } = cluster
const port = Number(new URL(server).port)
const admin = readFileSync(cluster.tokenFile, 'utf8')
const [ann, bob] = await Promise.all(['ann', 'bob'].map((name) => cluster.tokenFor({ name })))
const { kubectl } = await findBinaries()

const Review = unstructured({ apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' })
const identity = async (client) => (await client.create(Review, {})).status.userInfo
const username = async (client) => (await identity(client)).username.split(':').at(-1)

function config(user, route = {}) {
  return {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'main',
    contexts: [{ name: 'main', context: { cluster: 'c', user: 'u', namespace: 'shop' } }],
    clusters: [{ name: 'c', cluster: { server, 'certificate-authority': caFile, ...route } }],
    users: [{ name: 'u', user }],
  }
}
const kubeconfig = (name, user, route?) => write(`${name}/config`, stringify(config(user, route)))

async function kubectlIdentity(env) {
  const { stdout } = await promisify(execFile)(kubectl, ['auth', 'whoami', '-o', 'json'], {
    env: { PATH: process.env.PATH, HOME: directory, ...env },
  })
  return JSON.parse(stdout).status.userInfo
}

async function sameAsKubectl(file) {
  await using client = await connect({ kubeconfig: file })
  const ours = await identity(client)
  assert.deepEqual(ours, await kubectlIdentity({ KUBECONFIG: file }))
  return ours
}

/** A plugin whose `body` may use `runs`, `info` and `answer(status)`. */
function plugin(name, body, more = {}) {
  const log = write(`${name}/runs`, '')
  write(
    `${name}/bin/plugin.cjs`,
    `#!${process.execPath}
    const fs = require('node:fs'), info = JSON.parse(process.env.KUBERNETES_EXEC_INFO)
    fs.appendFileSync(${JSON.stringify(log)}, process.pid + '\\n')
    const runs = fs.readFileSync(${JSON.stringify(log)}, 'utf8').trim().split('\\n').length
    const answer = (status) => console.log(JSON.stringify({ apiVersion: info.apiVersion, kind: 'ExecCredential', status }))
    ${body}`,
    0o700,
  )
  const exec = {
    apiVersion: 'client.authentication.k8s.io/v1',
    command: './bin/plugin.cjs',
    interactiveMode: 'Never',
    ...more,
  }
  return {
    exec,
    file: kubeconfig(name, { exec }),
    runs: () => readFileSync(log, 'utf8').split('\n').filter(Boolean),
  }
}

async function listen(t, listener) {
  const sockets = new Set()
  listener.on('connection', (socket) => sockets.add(socket.on('error', () => {})))
  await once(listener.listen(0, '127.0.0.1'), 'listening')
  t.after(() => {
    for (const socket of sockets) socket.destroy()
    listener.close()
  })
  return `127.0.0.1:${listener.address().port}`
}

/** Whatever a proxy is asked for, it reaches the test's API server. */
function relay(socket) {
  const upstream = connectTcp(port, '127.0.0.1').on('error', () => socket.destroy())
  socket
    .on('close', () => upstream.destroy())
    .pipe(upstream)
    .pipe(socket)
}

async function httpProxy(t) {
  const asked = []
  const address = await listen(
    t,
    createHttpServer().on('connect', ({ url, headers }, socket) => {
      if (headers['proxy-authorization'] !== `Basic ${btoa('me:p@ss-planted')}`)
        return socket.end('HTTP/1.1 407 No\r\n\r\n')
      asked.push(url)
      socket.write('HTTP/1.1 200 OK\r\n\r\n')
      return relay(socket)
    }),
  )
  return { asked, url: `http://me:p%40ss-planted@${address}` }
}

function hides(planted, Class, pattern) {
  return (error) => {
    assert.ok(error instanceof Class, error)
    assert.match(error.message, pattern)
    assert.ok(!inspect(error, { depth: null, showHidden: true }).includes(planted))
    return true
  }
}

describe('credentials', { concurrency: 4 }, () => {
  test('a token file that is swapped by symlink is read again, at once after a 401', async () => {
    const tokenFile = join(directory, 'mounted')
    const swap = (name, token) => {
      symlinkSync(write(`tokens/${name}`, `${token}\n`), `${tokenFile}.new`)
      renameSync(`${tokenFile}.new`, tokenFile)
    }
    swap('revoked', 'revoked-planted')
    await using client = await connect({ server, caFile, tokenFile })
    await assert.rejects(username(client), hides('revoked-planted', UnauthorizedError, /401/))
    swap('ann', ann)
    assert.equal(await username(client), 'ann')
    swap('bob', bob)
    await eventually(async () => (await username(client)) === 'bob', { timeout: 5000 })
  })

  test('one run of a slow plugin serves 50 calls', async () => {
    const { file, runs } = plugin('slow', `setTimeout(() => answer({ token: '${ann}' }), 2000)`)
    await using client = await connect({ kubeconfig: file })
    assert.equal(runs().length, 0)
    assert.deepEqual(
      new Set(await Promise.all(Array.from({ length: 50 }, () => username(client)))),
      new Set(['ann']),
    )
    assert.equal(runs().length, 1)
  })

  test('a plugin that never exits is ended and named', async () => {
    const { file, runs } = plugin('stuck', 'setInterval(() => {}, 1000)')
    await using client = await connect({ kubeconfig: file, pluginTimeout: '2s' })
    await assert.rejects(username(client), {
      name: 'ConfigError',
      message: /plugin.cjs" did not finish within 2 s/,
    })
    for (const pid of runs()) await eventually(() => assert.throws(() => process.kill(Number(pid), 0)))
  })

  test('a plugin runs again after a 401, and is told its arguments, environment and cluster', async () => {
    const { file, runs } = plugin(
      'refused',
      `
      const told = process.argv[2] === 'a b' && process.env.WHO === 'ann' && info.spec.cluster.server === '${server}'
      answer({ token: told && runs > 1 ? '${ann}' : 'stale-token' })`,
      { args: ['a b'], env: [{ name: 'WHO', value: 'ann' }], provideClusterInfo: true },
    )
    await using client = await connect({ kubeconfig: file })
    assert.equal(await username(client), 'ann')
    assert.equal(runs().length, 2)
    await sameAsKubectl(file)
  })

  test("a plugin's client certificate is replaced when it expires", async () => {
    const pairs = await Promise.all(['first', 'second'].map(certificateFor))
    const marker = write('rotating/use', '0')
    const { file } = plugin(
      'rotating',
      `
      const { cert, key } = ${JSON.stringify(pairs)}[fs.readFileSync(${JSON.stringify(marker)}, 'utf8')]
      answer({ clientCertificateData: cert, clientKeyData: key, expirationTimestamp: new Date(Date.now() + 2000).toISOString() })`,
    )
    await using client = await connect({ kubeconfig: file })
    assert.equal(await username(client), 'first')
    write('rotating/use', '1')
    await eventually(async () => (await username(client)) === 'second')
  })

  test('what a failing plugin prints stays out of the error', async () => {
    for (const [name, body, pattern] of [
      ['exits', "console.log('planted'); console.error('planted'); process.exit(3)", /exit code 3/],
      ['babbles', "console.log('planted')", /not JSON/],
      ['two-lines', "answer({ token: 'planted\\nagain' })", /one line/],
    ]) {
      await using client = await connect({ kubeconfig: plugin(name, body).file })
      await assert.rejects(username(client), hides('planted', ConfigError, pattern))
    }
    await using client = await connect({
      kubeconfig: plugin('absent', '', { command: './nothing', installHint: 'Get it.' }).file,
    })
    await assert.rejects(username(client), /was not found. Get it./)
  })

  test('relative paths, a token file and tls-server-name work as for kubectl', async () => {
    write('relative/secrets/token', `${ann}\r\n`)
    copyFileSync(caFile, join(directory, 'relative/ca.crt'))
    const route = { 'certificate-authority': 'ca.crt', 'tls-server-name': 'kubernetes.default' }
    const file = kubeconfig('relative', { tokenFile: 'secrets/token' }, route)
    assert.match((await sameAsKubectl(file)).username, /:ann$/)
    await using wrong = await connect({
      kubeconfig: kubeconfig('misnamed', { token: ann }, { 'tls-server-name': 'other' }),
    })
    await assert.rejects(username(wrong), /tls-server-name/)
  })

  test('client certificates work as for kubectl, from files and inline, and spare a plugin its run', async () => {
    const { cert, key } = await certificateFor('carol')
    write('certs/c.crt', cert)
    write('certs/c.key', key)
    assert.equal(
      (await sameAsKubectl(kubeconfig('certs', { 'client-certificate': 'c.crt', 'client-key': 'c.key' })))
        .username,
      'carol',
    )
    const { exec, runs } = plugin('inline', `answer({ token: '${bob}' })`)
    const inline = { 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key), exec }
    assert.equal((await sameAsKubectl(kubeconfig('inline', inline))).username, 'carol')
    assert.equal(runs().length, 0)
  })

  test('of a token and a token file, the one counts that counts for kubectl', async () => {
    await sameAsKubectl(kubeconfig('both', { token: ann, tokenFile: write('both/token', bob) }))
  })

  test('impersonation is the same for kubectl, and through a KubeConfig and back', async () => {
    const user = {
      token: admin,
      as: 'zoë',
      'as-uid': '7',
      'as-groups': ['a', 'b, c'],
      'as-user-extra': { 'example.com/scope': ['read', 'write'] },
    }
    const file = kubeconfig('impersonating', user)
    const expected = await sameAsKubectl(file)
    assert.deepEqual([expected.username, expected.groups], ['zoë', ['a', 'b, c', 'system:authenticated']])
    await using client = await connect({ kubeconfig: file })
    const handed = await client.kubeConfig()
    const { status } = await handed.makeApiClient(AuthenticationV1Api).createSelfSubjectReview({ body: {} })
    assert.deepEqual(structuredClone(status.userInfo), expected)
    await using back = await connect({ kubeconfig: handed })
    assert.deepEqual(await identity(back), expected)
  })

  test("client-node's KubeConfig is accepted", async () => {
    const given = new KubeConfig()
    given.loadFromFile(kubeconfig('given', { token: bob }))
    await using client = await connect({ kubeconfig: given })
    assert.deepEqual([await username(client), client.namespace, client.server], ['bob', 'shop', server])
  })

  test('proxy-url is used, and its password stays out of errors', async (t) => {
    const { asked, url } = await httpProxy(t)
    await sameAsKubectl(kubeconfig('proxied', { token: ann }, { 'proxy-url': url }))
    assert.ok(asked.length >= 2)
    await using refused = await connect({
      kubeconfig: kubeconfig('refusing', { token: ann }, { 'proxy-url': url.replace('me:', 'you:') }),
    })
    await assert.rejects(username(refused), hides('planted', Error, /through the proxy.*407/))
  })

  test('a SOCKS5 proxy-url is used', async (t) => {
    let tunnels = 0
    const address = await listen(
      t,
      createTcpServer(async (socket) => {
        await once(socket, 'data')
        socket.write(Buffer.from([5, 0]))
        await once(socket, 'data')
        socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]))
        tunnels++
        relay(socket)
      }),
    )
    await sameAsKubectl(kubeconfig('socks', { token: ann }, { 'proxy-url': `socks5://${address}` }))
    assert.ok(tunnels >= 2)
  })

  test('an expired OIDC token is refreshed, and the new ones are saved beside the comments', async (t) => {
    const forms = []
    const tls = { cert: readFileSync(caFile), key: readFileSync(cluster.keyFile) }
    const address = await listen(
      t,
      createHttpsServer(tls, async (request, response) => {
        if (request.method === 'GET')
          return response.end(JSON.stringify({ token_endpoint: `https://${address}/token` }))
        forms.push(Object.fromEntries(new URLSearchParams(await text(request))))
        return response.end(JSON.stringify({ id_token: ann, refresh_token: 'second' }))
      }),
    )
    const provider = {
      'idp-issuer-url': `https://${address}`,
      'idp-certificate-authority': caFile,
      'client-id': 'cli',
      'id-token': `e30.${btoa('{"exp":1}')}.x`,
      'refresh-token': 'first',
    }
    const file = write(
      'oidc/config',
      `# mine\n${stringify(config({ 'auth-provider': { name: 'oidc', config: provider } }))}`,
    )
    assert.match((await sameAsKubectl(file)).username, /:ann$/)
    assert.deepEqual(forms, [{ grant_type: 'refresh_token', refresh_token: 'first', client_id: 'cli' }])
    assert.match(readFileSync(file, 'utf8'), /^# mine\n/)
    assert.deepEqual(
      parse(readFileSync(file, 'utf8')),
      config({
        'auth-provider': {
          name: 'oidc',
          config: { ...provider, 'id-token': ann, 'refresh-token': 'second' },
        },
      }),
    )
  })

  test('a kubeconfig works as people save it', async () => {
    const content = config({ token: ann })
    const yaml = stringify(content)
    for (const [name, saved] of Object.entries({
      crlf: yaml.replaceAll('\n', '\r\n'),
      cr: yaml.replaceAll('\n', '\r'),
      bom: `\uFEFF${yaml}`,
      comments: `# a comment\n---\n${yaml.replace('kind: Config', 'kind: Config # another')}`,
      json: `\uFEFF${JSON.stringify(content, null, '\t').replaceAll('\n', '\r\n')}`,
      dated: yaml.replaceAll(': main', ': 2027-01-02'),
    })) {
      await using client = await connect({ kubeconfig: write(`saved/${name}`, saved) })
      assert.deepEqual([await username(client), client.namespace], ['ann', 'shop'], name)
    }
  })

  test('a bad kubeconfig or option gets an error that names the cause and quotes no credential', async () => {
    const good = stringify(config({ token: 'planted' }))
    const [one, other] = await Promise.all(['one', 'other'].map(certificateFor))
    for (const [content, pattern] of [
      [good.replace('token: planted', 'token: planted: [x'), /not valid YAML.*line \d+/],
      [good.replace('token: planted', 'token: *planted'), /not valid YAML/],
      [good.replace('token: planted', 'token: [planted]'), /"token" of the user "u".*must be a string/],
      ['planted', /must be a mapping/],
      [Buffer.from(`\uFEFF${good}`, 'utf16le'), /save it as UTF-8/],
      ['', /no current-context/],
      [good.replace('current-context: main', 'current-context: gone'), /no context "gone".*it has "main"/],
      [good.replace('user: u', 'user: v'), /no user "v"/],
      [good.replace(server, 'ftp://me:planted@localhost'), /server of the cluster "c".*not a URL/],
      [good.replace(caFile, 'absent.crt'), /certificate authority .*absent.crt: ENOENT/],
      [good.replace(caFile, write('not-a-ca', 'planted')), /not a PEM certificate/],
      [stringify(config({ tokenFile: 'absent' })), /token file .*absent: ENOENT/],
      [
        stringify(config({ 'client-certificate-data': btoa(one.cert), 'client-key-data': btoa(other.key) })),
        /matching/,
      ],
      [stringify(config({ 'auth-provider': { name: 'gcp' } })), /exec plugin/],
      [stringify(config({ 'as-groups': ['a'] })), /names no user/],
    ])
      await assert.rejects(
        connect({ kubeconfig: write('bad/config', content) }),
        hides('planted', ConfigError, pattern),
      )
    await assert.rejects(connect({ kubeconfig: join(directory, 'none') }), /kubeconfig .*none: ENOENT/)
    await assert.rejects(connect({ kubeconfig: cluster.kubeconfig, context: 'other' }), /no context "other"/)
    await assert.rejects(connect({ kubeconfig: good }), hides('planted', Error, /path, not its content/))
    for (const options of [
      { kubeConfig: 'a' },
      { kubeconfig: '' },
      { server, timeout: 'long' },
      { server, context: 'a' },
      { tokenFile: 'a' },
      { server: '' },
    ]) {
      await assert.rejects(connect(options), { name: 'UsageError' })
    }
  })
})

async function connectUnder(env) {
  const original = process.env
  process.env = env
  try {
    return await connect()
  } finally {
    process.env = original
  }
}

test('several files in KUBECONFIG merge as for kubectl, each with its own relative paths', async () => {
  const { clusters, contexts } = config({})
  write('merge/b/token', bob)
  const KUBECONFIG = [
    join(directory, 'merge/absent'),
    write('merge/empty', ''),
    write('merge/a/config', stringify({ contexts, clusters })),
    write(
      'merge/b/config',
      stringify({ 'current-context': 'main', users: [{ name: 'u', user: { tokenFile: 'token' } }] }),
    ),
    write(
      'merge/c/config',
      stringify({ ...config({ token: ann }, { server: `${server}/other` }), 'current-context': 'other' }),
    ),
  ].join(delimiter)
  await using client = await connectUnder({ KUBECONFIG })
  assert.deepEqual(await identity(client), await kubectlIdentity({ KUBECONFIG }))
  assert.equal(await username(client), 'bob')
  await assert.rejects(
    connectUnder({ KUBECONFIG: join(directory, 'merge/absent') }),
    /KUBECONFIG names no file/,
  )
})

test('HTTPS_PROXY is used as by kubectl', async (t) => {
  const { asked, url } = await httpProxy(t)
  const route = { server: 'https://api.localhost:6443', 'tls-server-name': 'kubernetes' }
  const env = {
    KUBECONFIG: kubeconfig('environment', { token: ann }, route),
    HTTPS_PROXY: url,
    NO_PROXY: 'example.com',
  }
  await using client = await connectUnder(env)
  const ours = await identity(client)
  assert.deepEqual(asked, ['api.localhost:6443'])
  assert.deepEqual(ours, await kubectlIdentity(env))
})

test("in a Pod, the service account's files are used, unless KUBECONFIG is set", async (t) => {
  write('pod/token', ann)
  write('pod/namespace', 'operators')
  write('pod/ca.crt', readFileSync(caFile))
  for (const method of ['existsSync', 'readFileSync'] as const) {
    const original = fs[method]
    const mounted = (path) =>
      typeof path === 'string'
        ? path.replace('/var/run/secrets/kubernetes.io/serviceaccount', join(directory, 'pod'))
        : path
    t.mock.method(fs, method, (path, ...rest) => original(mounted(path), ...rest))
  }
  syncBuiltinESMExports()
  t.after(() => {
    t.mock.restoreAll()
    syncBuiltinESMExports()
  })
  const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: String(port) }
  await using client = await connectUnder(env)
  assert.deepEqual([client.server, client.namespace], [server, 'operators'])
  assert.equal(await username(client), 'ann')
  await using configured = await connectUnder({ ...env, KUBECONFIG: kubeconfig('in-pod', { token: bob }) })
  assert.equal(await username(configured), 'bob')
})
