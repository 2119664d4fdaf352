import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'

export interface Binaries {
  etcd: string
  apiServer: string
  controllerManager?: string
  kubectl?: string
}

export async function findBinaries(): Promise<Binaries> {
  const folders = [process.env.KUBEBUILDER_ASSETS ?? [], process.env.PATH?.split(delimiter) ?? []].flat()
  const find = (name: string): string | undefined => folders.map((it) => join(it, name)).find(existsSync)
  const [etcd, apiServer] = [find('etcd'), find('kube-apiserver')]
  if (!etcd || !apiServer) throw new Error('etcd and kube-apiserver are not in KUBEBUILDER_ASSETS or PATH')
  return { etcd, apiServer, controllerManager: find('kube-controller-manager'), kubectl: find('kubectl') }
}
