import assert from 'node:assert/strict'
import { once } from 'node:events'
import { get } from 'node:http'
import { after, describe, test } from 'node:test'
import { controller, defineKind, defineOperator, kindsMatching, Pending, start, task } from 'keelson'
import { TerminalError, unstructured } from 'keelson'
import { ConfigMap, Secret } from 'keelson/kinds'
import { eventually, startCluster } from 'keelson/testing'
import { chromium } from 'playwright-core'
import { z } from 'zod'
import { which } from '../packages/testing/src/binaries/which.ts'

const Note = defineKind({
  apiVersion: 'example.com/v1',
  kind: 'Note',
  categories: ['paper'],
  spec: z.object({
    needs: z.string().optional(),
    secret: z.string().optional(),
    fail: z.string().optional(),
    refuse: z.string().optional(),
    kind: z.string().optional(),
    follows: z.string().optional(),
  }),
})
const Speck = defineKind({ apiVersion: 'example.com/v1', kind: 'Speck' })

const notes = controller(Note, {
  backoff: { initial: 20, max: '1h' },
  async reconcile({ metadata: { name }, spec }, ctx) {
    if (spec.needs && !(await ctx.get(ConfigMap, spec.needs))) throw new Pending(`waiting for ${spec.needs}`)
    if (spec.follows) await ctx.get(Note, spec.follows)
    if (spec.kind) await ctx.list(unstructured({ apiVersion: 'absent.example.com/v1', kind: spec.kind }))
    if (spec.secret)
      throw new Error(`cannot log in with ${atob((await ctx.get(Secret, spec.secret)).data.key)}`)
    if (spec.fail) throw new Error(spec.fail)
    if (spec.refuse) throw new TerminalError(spec.refuse)
    await ctx.apply(ConfigMap, { metadata: { name: `${name}-copy` }, data: { name } })
  },
})

const cluster = await startCluster({ crds: [Note, Speck], controllerManager: false })
const { client } = cluster
const quiet = { client, http: false, logger: false, inspector: { port: 0 } }
const operator = await start({
  ...quiet,
  name: 'notes',
  controllers: [
    notes,
    controller(kindsMatching({ category: 'paper' }), { reconcile() {} }),
    task('census', { run: (ctx) => ctx.list(Note, { labels: { counted: 'yes' } }) }),
  ],
})
const url = operator.inspectorUrl
const executablePath = which('chromium', process.env.PATH)
const browser = executablePath || process.env.CI ? await chromium.launch({ executablePath }) : undefined
after(async () => {
  await Promise.all([browser?.close(), operator.stop()])
  await cluster.stop()
})

const note = (name, spec) => client.create(Note, { metadata: { name }, spec })
const pathOf = (name) => `/object?controller=note&key=default/${name}`
const read = async (path, base = url) => (await fetch(base + path)).text()

/** A page that fails its test on a script error, a dialog or anything that the policy blocks. */
async function open(t, path, base = url) {
  const page = await browser.newPage()
  const faults = []
  page.on('pageerror', (error) => faults.push(error.message))
  page.on('dialog', (dialog) => faults.push(dialog.message()))
  page.on('console', (it) => it.text().includes('Content Security Policy') && faults.push(it.text()))
  t.after(async () => {
    await page.close()
    assert.deepEqual(faults, [])
  })
  await page.goto(base + path)
  return page
}
const shows = (page, selector, pattern) =>
  eventually(async () => assert.match(await page.locator(selector).innerText(), pattern))

describe('in a browser', { skip: !browser && 'there is no chromium on PATH', concurrency: 3 }, () => {
  test('a waiting object shows what it lacks, and then, with no reload, why it ran', async (t) => {
    await note('waits', { needs: 'settings' })
    const page = await open(t, '/')
    await page.locator('#stuck').getByRole('link', { name: 'default/waits' }).click()
    await shows(page, '#summary', /waiting for settings/)
    await shows(page, '#dependencies', /ConfigMap default\/settings\s+v1\s+absent/)

    await client.create(ConfigMap, { metadata: { name: 'settings' } })
    await shows(page, 'h1', /ok$/)
    await shows(
      page,
      '#runs',
      /ConfigMap default\/settings was created\s+success[^]*patch ConfigMap default\/waits-copy/,
    )
    await shows(page, '#runs', /success[^]*pending\s+waiting for settings/)

    await client.delete(Note, 'waits')
    await shows(page, '#summary', /no longer exists/)
    await shows(page, '#dependencies', /Nothing but itself/)
  })

  test('a dependency leads to its own reconciles and to all that depend on it', async (t) => {
    await note('leader', {})
    await Promise.all(['first', 'second'].map((name) => note(name, { follows: 'leader' })))
    const page = await open(t, pathOf('first'))
    await page.locator('#dependencies').getByRole('link', { name: 'Note default/leader' }).click()
    await eventually(async () => {
      const rows = await page.locator('#objects tbody tr').allInnerTexts()
      assert.deepEqual(rows.map((row) => row.split('\t', 2).join(' by ')).sort(), [
        'Note default/first by note',
        'Note default/leader by note',
        'Note default/leader by paper',
        'Note default/second by note',
      ])
    })
    await page.getByRole('row', { name: 'paper' }).getByRole('link').first().click()
    await shows(page, 'h1', /Note default\/leader ok/)
  })

  test('a failing object shows its error, its stack and its next retry, and retries keep their cause', async (t) => {
    await note('broken', { fail: 'the disk is full' })
    const page = await open(t, pathOf('broken'))
    await shows(page, '#summary', /the disk is full\s+It has failed \d+ times in a row.*Next retry in \d/)
    await shows(page, '#runs', /A retry\s×\s\d+[^]*(It was created|Found at start-up)/)
    assert.equal(await page.locator('#runs tbody tr').count(), 2)
    await page.getByText('Stack trace').click()
    await page.waitForResponse(/object/)
    await page.waitForResponse(/object/)
    await shows(page, '#summary pre', /inspector\.test\.ts/)
  })

  test('a narrow window keeps room for why an object is stuck', async (t) => {
    await note('a-long-name-that-takes-much-of-its-row', { needs: 'room' })
    const page = await open(t, '/objects?q=a-long-name')
    await page.setViewportSize({ width: 600, height: 600 })
    await shows(page, '#objects', /waiting for room/)
    assert.ok(await page.locator('#objects .message').evaluate((it) => it.scrollHeight <= it.clientHeight))
  })

  test('watches show their state, size and holders, and why one cannot open', async (t) => {
    await note('lost', { kind: 'Unicorn' })
    const page = await open(t, '/')
    await shows(page, '#watches', /Note example.com\/v1\s+synced\s+census\s+note.*\s+paper\s+\d+\s+[\d.]+ kB/)
    await shows(page, '#watches', /Unicorn absent.example.com\/v1\s+unavailable\s+.*Unicorn/)
    await page.locator('#controllers').getByRole('link', { name: 'census' }).click()
    await page.getByRole('link', { name: 'Task census' }).click()
    await shows(page, '#dependencies', /Note list: .*counted=yes/)
  })

  test('text from the cluster and from the address stays text', async (t) => {
    const text = `"'><img src=x onerror=alert(1)></div><script>alert(2)</script>&amp;`
    await note('markup', { refuse: text })
    const page = await open(t, pathOf('markup'))
    await shows(page, 'h1', /terminal/)
    assert.equal(await page.locator('#summary .message').innerText(), text)
    assert.equal(await page.locator('main img, main script').count(), 0)
    await page.goto(
      `${url}/objects?${new URLSearchParams({ q: text, controller: text, state: text }).toString()}`,
    )
    assert.equal(await page.getByRole('searchbox').inputValue(), text)
    assert.equal(await page.locator('h1').innerText(), `Objects of ${text}`)
    assert.equal(await page.locator('body img, body script').count(), 0)
  })

  test('among 10,000 objects it shows a page at a time, finds one as you type, and says when the operator is gone', async (t) => {
    const names = Array.from({ length: 10_000 }, (_, at) => `speck-${at}`).values()
    const createRest = async () => {
      for (const name of names) await client.create(Speck, { metadata: { name } })
    }
    await Promise.all(Array.from({ length: 32 }, createRest))
    const specks = controller(Speck, {
      reconcile({ metadata: { name } }) {
        if (name === 'speck-9876') throw new TerminalError('the odd one out')
      },
    })
    await using large = await start({ ...quiet, name: 'large', controllers: [specks] })
    const page = await open(t, '/objects', large.inspectorUrl)
    await shows(page, '.tabs', /all 10,000\s+terminal 1\s+ok 9,999/)
    await shows(page, '#objects tbody tr:first-child', /speck-9876[^]*the odd one out/)
    assert.equal(await page.locator('#objects tbody tr').count(), 50)
    for (const path of ['/', '/objects']) assert.ok((await read(path, large.inspectorUrl)).length < 50_000)
    await page.getByRole('link', { name: 'Next' }).click()
    await shows(page, '.pages', /Page 2 of 200/)

    await page.getByRole('searchbox').fill('SPECK-4321')
    await shows(page, '.tabs', /^all 1\s/)
    await shows(page, '#objects tbody', /default\/speck-4321/)
    await large.stop()
    await page.getByRole('alert').waitFor()
  })
})

test("no page shows a Secret's data, even from an error that quotes it", async () => {
  const value = 'correct-horse-battery'
  await client.create(Secret, { metadata: { name: 'login' }, stringData: { key: value } })
  await note('leaky', { secret: 'login' })
  await eventually(async () => assert.match(await read(pathOf('leaky')), /cannot log in with \[redacted\]/))
  for (const path of ['/', '/objects', pathOf('leaky'), '/objects?gvk=v1/Secret&touching=default/login']) {
    const page = await read(path)
    assert.ok(!page.includes(value) && !page.includes(btoa(value).slice(0, 20)), path)
  }
})

test('it listens on loopback, answers only to loopback names, and only reads', async () => {
  assert.match(url, /^http:\/\/127\.0\.0\.1:\d+$/)
  const statusAs = async (host) =>
    (await once(get(url, { headers: { host } }), 'response'))[0].resume().statusCode
  for (const host of ['localhost:9000', '127.0.0.1', '[::1]:8081']) assert.equal(await statusAs(host), 200)
  for (const host of ['example.com', 'localhost.example.com', '127.0.0.1.example.com:8081'])
    assert.equal(await statusAs(host), 403)
  for (const method of ['POST', 'PUT', 'DELETE']) assert.equal((await fetch(url, { method })).status, 405)
  assert.match(
    (await fetch(url)).headers.get('content-security-policy'),
    /^default-src 'none'; script-src 'self';/,
  )
})

test('a wrong address is a 404, and a wrong page number is the nearest page', async () => {
  for (const path of [
    '/nothing',
    '//',
    '/object',
    '/object?controller=note&key=%',
    '/object?controller=census&key=x',
  ])
    assert.equal((await fetch(url + path)).status, 404, path)
  for (const page of ['-1', '1e9', 'x'])
    assert.match(await read(`/objects?controller=census&page=${page}`), /Task/)
})

test('it is off unless asked for, and takes no host', async () => {
  await using plain = await start({ ...quiet, name: 'plain', inspector: undefined })
  assert.equal(plain.inspectorUrl, undefined)
  assert.throws(() => defineOperator({ name: 'a', inspector: { host: '0.0.0.0' } }), /only on loopback/)
  assert.throws(() => defineOperator({ name: 'a', inspector: { port: 70_000 } }), /0 to 65535/)
  assert.throws(() => defineOperator({ name: 'a', inspector: 8081 }), /"inspector" needs an options object/)
  const port = Number(new URL(url).port)
  await assert.rejects(start({ ...quiet, name: 'second', inspector: { port } }), /Set "inspector" to/)
})
