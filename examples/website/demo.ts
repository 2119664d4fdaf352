import { relative } from 'node:path'
import type { KubeObject } from 'keelson'
import { ConfigMap, Deployment, Service } from 'keelson/kinds'
import { eventually } from 'keelson/testing'
import { demo, heading, show } from '../stage.ts'
import { dns } from './dns.ts'
import options, { Website } from './operator.ts'

await demo([Website], options, async ({ cluster: { client }, operator, kubectl }) => {
  const showDns = (): void => show(`DNS records: ${[...dns.records.values()].join(', ') || 'none'}`)
  const children = ['get', 'deployments,services,configmaps', '-l', 'app.kubernetes.io/name=website']

  heading('1. Create a Website')
  await kubectl('apply', '-f', relative('.', `${import.meta.dirname}/website.yaml`))
  await kubectl('wait', '--for=condition=Synced', 'website/hello')
  await kubectl('get', 'websites')

  heading('2. The operator has made its children (no Pods run: this cluster has no nodes)')
  await kubectl(...children)
  showDns()

  heading('3. Edit a child by hand, and it is repaired')
  await kubectl('scale', 'deployment/hello', '--replicas=9')
  await eventually(async () => (await client.get(Deployment, 'hello'))?.spec.replicas === 2)
  await kubectl('get', 'deployment/hello', '-o', 'jsonpath=replicas: {.spec.replicas}')

  heading('4. Delete the Website: the finalizer releases its DNS record, and the children go')
  await kubectl('delete', 'website/hello')
  for (const kind of [Deployment, Service, ConfigMap])
    await eventually(async () => !(await client.get<KubeObject>(kind, 'hello')))
  show('Children left: none')
  showDns()

  heading('5. Some of /metrics')
  const metrics = await (await fetch(`${operator.url}/metrics`)).text()
  const interesting =
    /^(controller_runtime_reconcile_total|keelson_skipped_writes_total|keelson_watch_events_total).* [1-9]\d*$/gm
  show(metrics.match(interesting)?.join('\n') ?? '')
})
