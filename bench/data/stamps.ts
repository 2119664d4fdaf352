import type { Cluster } from '../harness/cluster.ts'
import { inParallel } from '../harness/pace.ts'
import type { Manifest } from './manifests.ts'
import { podName, podOf, replicaOf, workloadCount, type Replica } from './pod-workload.ts'
import { namespaceOf, Random } from './random.ts'
import { pathOf, type Resource } from './resources.ts'

/**
 * Gives the key and bytes that etcd holds for an object. A stamp is cut from originals that the API server
 * stored, so its objects have the server's defaults, managedFields and encoding.
 */
export type Stamp = (index: number, revision: number) => readonly [key: string, value: Buffer]

interface Original {
  object: Manifest
  stored: Buffer
}

/** Has the server store an object and its status, keeps the result, and removes the object again. */
async function makeOriginal(
  cluster: Cluster,
  resource: Resource,
  { status, ...body }: Manifest,
): Promise<Original> {
  const { apiVersion, kind, prefix } = resource
  const { name, namespace } = body.metadata
  const [path, key] = [pathOf(resource, namespace), `${prefix}${namespace}/${name}`]
  let object = await cluster.request('POST', `${path}?fieldManager=kube-controller-manager`, {
    apiVersion,
    kind,
    ...body,
  })
  if (status)
    object = await cluster.request('PATCH', `${path}/${name}/status?fieldManager=kubelet`, { status })
  const stored = await cluster.etcd.get(key)
  await cluster.etcd.write([[key]])
  return { object: object as Manifest, stored }
}

/** For objects stored as JSON. Those whose indexes differ by `shapes` must have the same fields. */
export function jsonStamp(make: (index: number, revision: number) => Manifest, shapes = 1) {
  return async (cluster: Cluster, resource: Resource): Promise<Stamp> => {
    const originals: Manifest[] = []
    await inParallel(shapes, 16, async (shape) => {
      const manifest = make(shape, 0)
      manifest.metadata.name = 'original'
      originals[shape] = (await makeOriginal(cluster, resource, manifest)).object
    })
    return (index, revision) => {
      const [original, made] = [originals[index % shapes]!, make(index, revision)]
      const random = new Random(`${resource.kind} ${index}`)
      const metadata = {
        ...original.metadata,
        ...made.metadata,
        uid: random.uid(),
        creationTimestamp: random.time(),
        generation: original.metadata.generation ? revision + 1 : undefined,
        resourceVersion: undefined,
      }
      const key = `${resource.prefix}${metadata.namespace}/${metadata.name}`
      return [key, Buffer.from(JSON.stringify({ ...original, ...made, metadata }))]
    }
  }
}

/** Pods are stored as protobuf, where a value can be overwritten with another of the same length. */
export async function podStamp(cluster: Cluster, resource: Resource): Promise<Stamp> {
  const blank = replicaOf(0, 0)
  blank.suffix = 'xxxxxx'
  const originals: { stored: Buffer; places: number[][] }[] = []
  await inParallel(workloadCount, 16, async (workload) => {
    const { object, stored } = await makeOriginal(cluster, resource, podOf(workload, blank))
    const { uid, creationTimestamp } = object.metadata as unknown as Record<string, string>
    const places = valuesOf(blank, uid!, creationTimestamp!).map((value) => placesOf(value, stored))
    originals[workload] = { stored, places }
  })
  return (index, revision) => {
    const [workload, replica] = [index % workloadCount, replicaOf(index, revision)]
    const { stored, places } = originals[workload]!
    const pod = Buffer.from(stored)
    valuesOf(replica, new Random(`uid ${index}`).uid(), replica.started).forEach((value, position) => {
      for (const place of places[position]!) value.copy(pod, place)
    })
    return [`${resource.prefix}${namespaceOf(workload)}/${podName(workload, replica)}`, pod]
  }
}

function valuesOf(
  { started, ready, containerIDs, ...texts }: Replica,
  uid: string,
  created: string,
): Buffer[] {
  const strings = [uid, ...containerIDs, ...Object.values(texts)].map((text) => Buffer.from(text))
  return [...strings, ...[created, started, ready].map(varintSeconds)]
}

/** Protobuf's encoding of a time between 1978 and 2038. */
function varintSeconds(time: string): Buffer {
  const seconds = Date.parse(time) / 1000
  return Buffer.from(
    [0, 7, 14, 21, 28].map((shift) => ((seconds >>> shift) & 0x7f) | (shift < 28 ? 0x80 : 0)),
  )
}

function placesOf(value: Buffer, bytes: Buffer): number[] {
  const places: number[] = []
  for (let at = bytes.indexOf(value); at >= 0; at = bytes.indexOf(value, at + 1)) places.push(at)
  return places
}
