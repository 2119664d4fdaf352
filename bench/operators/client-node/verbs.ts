import { CoreV1Api, PatchStrategy, setHeaderOptions } from '@kubernetes/client-node'
import { exitOnRequest } from '../protocol.ts'
import { namespace, timeVerbs } from '../time-verbs.ts'
import { kubeConfig } from './kube-config.ts'

const api = kubeConfig().makeApiClient(CoreV1Api)
const merge = setHeaderOptions('Content-Type', PatchStrategy.MergePatch)

await timeVerbs({
  create: (name, data) => api.createNamespacedConfigMap({ namespace, body: { metadata: { name }, data } }),
  get: (name) => api.readNamespacedConfigMap({ namespace, name }),
  list: () => api.listNamespacedConfigMap({ namespace }),
  patch: (name, data) => api.patchNamespacedConfigMap({ namespace, name, body: { data } }, merge),
  delete: (name) => api.deleteNamespacedConfigMap({ namespace, name }),
})
exitOnRequest()
