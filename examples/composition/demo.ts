import { relative } from 'node:path'
import { eventually } from 'keelson/testing'
import { demo, heading, show } from '../stage.ts'
import { Bucket, Database } from './cloud.ts'
import { Composition, Definition } from './kinds.ts'
import options from './operator.ts'

const file = (name: string): string => relative('.', `${import.meta.dirname}/${name}`)

await demo(
  [Definition, Composition, Database, Bucket],
  { ...options, idleTimeout: '1s' },
  async ({ cluster, operator, kubectl }) => {
    const open = (): string[] => operator.watches.list().map(({ kind }) => kind)
    const showWatches = async (settled: () => boolean = () => true): Promise<void> => {
      await eventually(settled)
      show(`Open watches: ${open().join(', ')}`)
    }
    await showWatches()

    heading('1. A Definition declares the kind App: its CRD is installed and a controller starts')
    await kubectl('apply', '-f', file('platform.yaml'))
    await kubectl('wait', '--for=condition=Synced', 'definition/apps')
    await showWatches()

    heading('2. An App is composed. Its ConfigMap waits for the endpoint of its Database')
    await kubectl('apply', '-f', file('app.yaml'))
    await kubectl('wait', '--for=condition=Synced=false', 'app/shop')
    await kubectl('get', 'apps,databases,buckets')
    await showWatches()

    heading('3. The Database reports its endpoint, as its own operator would. That wakes the App')
    const ready = {
      type: 'Ready',
      status: 'True',
      reason: 'Provisioned',
      message: '',
      lastTransitionTime: new Date().toISOString(),
    } as const
    await cluster.client.patch(
      Database,
      'shop-db',
      { status: { endpoint: 'db.internal', conditions: [ready] } },
      { subresource: 'status' },
    )
    await kubectl('wait', '--for=condition=Ready', 'app/shop')
    await kubectl('get', 'configmap/shop-settings', '-o', 'jsonpath={.data}')
    await showWatches()

    heading('4. The Bucket is taken out of the Composition: it is pruned, and its watch closes')
    await kubectl(
      'patch',
      'composition/app-with-database',
      '--type=json',
      '-p',
      '[{"op":"remove","path":"/spec/resources/2"}]',
    )
    await showWatches(() => !open().includes('Bucket'))
    show(`Buckets left: ${(await cluster.client.list(Bucket)).length}`)

    heading('5. Deleting the Definition waits for its Apps')
    await kubectl('delete', 'definition/apps', '--wait=false')
    await kubectl('wait', '--for=condition=Synced=false', 'definition/apps')
    await kubectl('get', 'definition/apps', '-o', 'jsonpath={.status.conditions[0].message}')

    heading('6. The last App goes, and with it the Definition, its controller and their watches')
    await kubectl('delete', 'app/shop')
    await kubectl('wait', '--for=delete', 'definition/apps')
    await showWatches(() => open().length === 2)
  },
)
