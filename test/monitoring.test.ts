import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { after, before, describe, test } from 'node:test'
import { controller, start, unstructured } from 'keelson'
import { ConfigMap } from 'keelson/kinds'
import { eventually, startCluster } from 'keelson/testing'
import { validating } from 'keelson/webhook'
import { parse } from 'yaml'
import { Bucket, Database } from '../examples/composition/cloud.ts'
import { Composition, Definition } from '../examples/composition/kinds.ts'
import composition from '../examples/composition/operator.ts'
import { which } from '../packages/testing/src/binaries/which.ts'
import { onFreePort } from '../packages/testing/src/ports.ts'
import { launch, root, scratch } from './cli/keelson.ts'

const read = (file) => readFileSync(join(root, file), 'utf8')
const alertsFile = join(root, 'monitoring/alerts.yaml')
const { rules } = parse(read('monitoring/alerts.yaml')).groups[0]
const folder = scratch()
const present = ['prometheus', 'promtool'].every((name) => which(name, process.env.PATH))
const skip = !present && !process.env.CI && 'there is no prometheus or promtool on PATH'

function promtool(args, input) {
  const { status, stdout, stderr } = spawnSync('promtool', args, { input, encoding: 'utf8' })
  assert.equal(status, 0, `${stdout}${stderr}`)
}

/** For each alert: series as [name, values when healthy, values when not], and the labels that it adds. */
const CASES = {
  KeelsonOperatorDown: [[]],
  KeelsonNoLeader: [
    [
      ['leader_election_master_status{instance="a"', '0x60', '0x60'],
      ['leader_election_master_status{instance="b"', '1x38 0x2 1x18', '0x60'],
    ],
  ],
  KeelsonWatchNotSynced: [
    [['keelson_watch_state{state="synced", kind="Pod"', '1x40 0x20', '0x60']],
    { kind: 'Pod' },
  ],
  KeelsonReconcilesFailing: [
    [
      // One failure that a retry mends, against one object that fails at the longest backoff.
      ['controller_runtime_reconcile_errors_total{controller="c"', '0x30 1x30', '1x5 2x17 3x17 4x18'],
      ['controller_runtime_reconcile_total{controller="c"', '0x30 2x30', '1x5 2x17 3x17 4x18'],
    ],
    { controller: 'c' },
  ],
  KeelsonReconcileStuck: [
    [['workqueue_longest_running_processor_seconds{controller="c"', '30x60', '0+60x60']],
    { controller: 'c' },
  ],
  KeelsonQueueBacklog: [
    [
      ['workqueue_queue_duration_seconds_sum{controller="c"', '0+100x60', '0+9000x60'],
      ['workqueue_queue_duration_seconds_count{controller="c"', '0+100x60', '0+100x60'],
    ],
    { controller: 'c' },
  ],
  KeelsonWriteFight: [
    [['keelson_slowed_keys_total{controller="c"', '0x42 9x18', '0+120x60']],
    { controller: 'c' },
  ],
  KeelsonInvalidObjects: [
    [['keelson_decode_failures_total{kind="App"', '1x60', '0x40 1x20']],
    { kind: 'App' },
  ],
  KeelsonApiErrors: [
    [
      ['rest_client_requests_total{code="409"', '0+100x60', '0+100x60'],
      ['rest_client_requests_total{code="<error>"', '0+1x60', '0+20x60'],
    ],
  ],
  KeelsonWebhookErrors: [
    [
      ['controller_runtime_webhook_requests_total{webhook="/w", code="200"', '0+100x60', '0+100x60'],
      ['controller_runtime_webhook_requests_total{webhook="/w", code="500"', '0+1x60', '0+20x60'],
    ],
    { webhook: '/w' },
  ],
}

test('each alert fires for a sick operator, and not for a healthy one or a Go one', { skip }, () => {
  const tests = rules.map(({ alert, labels: { severity } }) => {
    const [series, labels = {}] = CASES[alert]
    const marker = [
      'keelson_skipped_writes_total{controller="c"',
      '0x60',
      alert.endsWith('Down') ? '0x30 stale' : '0x60',
    ]
    const input = [marker, ...series].flatMap(([name, healthy, sick]) =>
      Object.entries({ healthy, sick, ...(!name.startsWith('keelson_') && { go: sick }) }).map(
        ([job, values]) => ({ series: `${name}, job="${job}"}`, values }),
      ),
    )
    const expected = Object.entries({
      ...labels,
      alertname: alert,
      alertstate: 'firing',
      job: 'sick',
      severity,
    })
    const exp_samples = [
      { labels: `ALERTS{${expected.map(([name, value]) => `${name}="${value}"`).join()}}`, value: 1 },
    ]
    return {
      name: alert,
      interval: '1m',
      input_series: input,
      promql_expr_test: [{ expr: 'ALERTS{alertstate="firing"}', eval_time: '45m', exp_samples }],
    }
  })
  assert.equal(tests.length, Object.keys(CASES).length)
  writeFileSync(join(folder, 'cases.json'), JSON.stringify({ rule_files: [alertsFile], tests }))
  promtool(['check', 'rules', alertsFile])
  promtool(['test', 'rules', join(folder, 'cases.json')])
})

describe('with a real Prometheus', { skip }, () => {
  const resources = new AsyncDisposableStack()
  const operators = {}
  let cluster, prometheus
  after(() => resources.disposeAsync())

  before(async () => {
    cluster = resources.use(
      await startCluster({ crds: [Definition, Composition, Database, Bucket], controllerManager: false }),
    )
    const quiet = { client: cluster.client, http: { port: 0 }, logger: false }
    operators.composition = resources.use(await start({ ...composition, ...quiet }))
    operators.replicas = resources.use(
      await start({
        ...quiet,
        name: 'replicas',
        leaderElection: true,
        controllers: [controller(ConfigMap, { runOn: 'shards', reconcile() {} })],
        webhooks: [validating(Definition, () => {})],
        webhookServer: { manage: true, port: 0 },
      }),
    )
    const scrape_configs = Object.entries(operators).map(([job_name, { url }]) => ({
      job_name,
      static_configs: [{ targets: [new URL(url).host] }],
    }))
    writeFileSync(
      join(folder, 'prometheus.json'),
      JSON.stringify({ global: { scrape_interval: '500ms' }, scrape_configs }),
    )
    prometheus = await onFreePort(async (port) => {
      const flags = ['--config.file=prometheus.json', `--web.listen-address=127.0.0.1:${port}`]
      const server = resources.use(launch('prometheus', flags, { cwd: folder }))
      const [outcome] = await server.says(/Server is ready|bind: .*/)
      assert.equal(outcome, 'Server is ready', outcome)
      return `http://127.0.0.1:${port}`
    })
    await operators.replicas.ready
    await cluster.kubectl(['apply', '-f', join(root, 'examples/composition/platform.yaml')])
    await eventually(() => cluster.kubectl(['apply', '-f', join(root, 'examples/composition/app.yaml')]))
  })

  async function query(expression) {
    const response = await fetch(`${prometheus}/api/v1/query`, {
      method: 'POST',
      body: new URLSearchParams({ query: expression }),
    })
    const { data, error } = await response.json()
    return data?.result ?? assert.fail(`${expression}: ${error}`)
  }

  for (const [file, job] of [
    ['dashboard', 'composition'],
    ['dashboard-replicas', 'replicas'],
  ]) {
    test(`every query of ${file}.json returns numbers for the ${job} operator`, async () => {
      const { panels, templating } = JSON.parse(read(`monitoring/${file}.json`))
      const variables = templating.list.filter(({ type }) => type === 'query')
      const values = {
        job,
        __rate_interval: '1m',
        ...Object.fromEntries(variables.filter((it) => it.allValue).map((it) => [it.name, it.allValue])),
      }
      const expressions = [
        ...panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr)),
        ...variables.map((it) => it.query.replace(/^label_values\((.*), (\w+)\)$/, '$1')),
      ].map((it) => it.replaceAll(/\$(\w+)/g, (_, name) => values[name]))
      await eventually(
        async () => {
          // Rates and quantiles need work to happen between two scrapes.
          const touch = { metadata: { annotations: { touched: String(Date.now()) } } }
          await cluster.client.patch(Definition, 'apps', touch)
          await cluster.client.patch(
            unstructured({ apiVersion: 'platform.example.com/v1', kind: 'App' }),
            'shop',
            touch,
          )
          for (const expression of expressions)
            assert.ok(
              (await query(expression)).some(({ value }) => Number.isFinite(Number(value[1]))),
              expression,
            )
        },
        { interval: 500, timeout: 60_000 },
      )
    })
  }

  test('promtool accepts both endpoints, and the manual and the alerts name the metrics that they have', async () => {
    const pages = await Promise.all(
      Object.values(operators).map(async ({ url }) => (await fetch(`${url}/metrics`)).text()),
    )
    for (const page of pages) promtool(['check', 'metrics'], page)
    const served = new Set(pages.join('').match(/(?<=^# TYPE )\w+ \w+/gm))
    const listed = read('docs/metrics.md').matchAll(/^\| `(\w+)` +\| (counter|gauge|histogram) /gm)
    assert.deepEqual(new Set(listed.map(([, name, type]) => `${name} ${type}`)), served)
    for (const name of rules.flatMap(({ expr }) =>
      expr.match(/\b(keelson|controller|workqueue|leader|rest)_\w+/g),
    ))
      assert.match(pages.join(''), new RegExp(`^${name}{`, 'm'))
  })
})
