import {
  CoreV1Api,
  CustomObjectsApi,
  makeInformer,
  type KubernetesListObject,
  type KubernetesObject,
} from '@kubernetes/client-node'
import { Histogram } from 'prom-client'
import { args, exitOnRequest, progress } from '../protocol.ts'
import { kubeConfig } from './kube-config.ts'

interface Readable extends KubernetesObject {
  spec?: { nodeName?: string; image?: string }
}

const config = kubeConfig()
const [group, version, plural] = ['bench.example.com', 'v1', args[0]!]
const informer =
  plural === 'pods'
    ? makeInformer<Readable>(config, '/api/v1/pods', () =>
        config.makeApiClient(CoreV1Api).listPodForAllNamespaces(),
      )
    : makeInformer<Readable>(
        config,
        `/apis/${group}/${version}/${plural}`,
        (): Promise<KubernetesListObject<Readable>> =>
          config.makeApiClient(CustomObjectsApi).listClusterCustomObject({ group, version, plural }),
      )

const seconds = new Histogram({ name: 'reconcile_seconds', help: 'Time per reconcile' })
const reconciled = progress()

// client-node has no queue or workers: its handlers are the reconcile.
function reconcile(object: Readable): void {
  const end = seconds.startTimer()
  delete object.metadata?.managedFields
  if (!(object.spec?.nodeName ?? object.spec?.image)) throw new Error('The field is empty')
  reconciled()
  end()
}

exitOnRequest()
informer.on('add', reconcile)
informer.on('update', reconcile)
informer.on('error', (error) => {
  throw error
})
await informer.start()
