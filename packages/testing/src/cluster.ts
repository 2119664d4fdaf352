import { type Client, connect } from 'keelson/client'
import { crdOf } from 'keelson/decoder'
import { type ControlPlane, type ControlPlaneOptions, startControlPlane } from './control-plane.ts'
import type { CrdSource } from './crds.ts'

/** A kind, a conversion, a CRD manifest, or the path of a file or folder of manifests. */
export type Installable = Parameters<typeof crdOf>[0] | CrdSource

export interface ClusterOptions extends Omit<ControlPlaneOptions, 'crds'> {
  /** Installed before the garbage collector starts, which takes up to 30 s to notice later ones. */
  crds?: readonly Installable[]
}

export interface Cluster extends ControlPlane {
  /** Connected as the administrator, and closed by `stop()`. */
  readonly client: Client
  install(...crds: Installable[]): Promise<void>
}

/** Starts a real control plane on loopback. It leaves nothing behind, even if this process is killed. */
export async function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  const plane = await startControlPlane({ ...options, crds: options.crds?.map(toSource) })
  const [install, stop] = [plane.install.bind(plane), plane.stop.bind(plane)]
  const client = await connect({ kubeconfig: plane.kubeconfig }).catch(async (error: unknown) => {
    await stop()
    throw error
  })
  return Object.assign(plane, {
    client,
    async install(...crds: Installable[]): Promise<void> {
      await install(...crds.map(toSource))
    },
    async stop(): Promise<void> {
      await Promise.all([client.close(), stop()])
    },
  })
}

function toSource(crd: Installable): CrdSource {
  const isSource = typeof crd === 'string' || crd instanceof URL || 'metadata' in crd
  return isSource ? crd : crdOf(crd as Parameters<typeof crdOf>[0])
}
