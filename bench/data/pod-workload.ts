import type { Manifest } from './manifests.ts'
import { namespaceOf, Random } from './random.ts'

const nodeCount = 900
const nodeName = (index: number): string => `node-pool-a-${String(index % nodeCount).padStart(4, '0')}`
export const workloadCount = 500
const workloadName = (workload: number): string => `${new Random(`app ${workload}`).word()}-${workload}`

/** What differs between the Pods of one workload. Each value has the same length in every Pod. */
export interface Replica {
  suffix: string
  node: string
  hostIP: string
  podIP: string
  volume: string
  started: string
  ready: string
  containerIDs: string[]
}

/** A later `revision` is the same Pod after its containers restarted. */
export function replicaOf(index: number, revision: number): Replica {
  const random = new Random(`pod ${index}`)
  const restart = new Random(`pod ${index} ${revision}`)
  const node = nodeName(random.int(0, nodeCount - 1))
  return {
    suffix: random.suffix(3) + (Math.floor(index / workloadCount) + 36 ** 3).toString(36).slice(-3),
    node,
    hostIP: new Random(node).address(),
    podIP: random.address(),
    volume: `kube-api-access-${random.suffix(5)}`,
    started: random.time(),
    ready: restart.time(),
    containerIDs: [restart.hex(64), restart.hex(64)],
  }
}

export function podName(workload: number, replica: Replica): string {
  return `${workloadName(workload)}-${new Random(`hash ${workload}`).suffix(10)}-${replica.suffix}`
}

/** A Deployment's Pod as its controller creates it, and its status as the kubelet reports it. */
export function podOf(workload: number, replica: Replica): Manifest {
  const random = new Random(`workload ${workload}`)
  const name = podName(workload, replica)
  const owner = name.slice(0, name.lastIndexOf('-'))
  const containers = random.int(1, 5) === 1 ? ['app', 'proxy'] : ['app']
  const specs = containers.map((container) => containerOf(container, random, replica))
  const body = {
    metadata: {
      name,
      generateName: `${owner}-`,
      namespace: namespaceOf(workload),
      labels: { app: workloadName(workload), team: random.word(), 'pod-template-hash': owner.slice(-10) },
      annotations: Object.fromEntries(
        random.many(0, 2, () => [`example.com/${random.word()}`, random.hex(24)]),
      ),
      ownerReferences: [
        { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: owner, uid: random.uid(), controller: true },
      ],
    },
    spec: {
      nodeName: replica.node,
      serviceAccountName: workloadName(workload),
      containers: specs,
      volumes: [
        { name: replica.volume, projected: { sources: [{ serviceAccountToken: { path: 'token' } }] } },
      ],
    },
  }
  const status = {
    phase: 'Running',
    hostIP: replica.hostIP,
    podIP: replica.podIP,
    startTime: replica.started,
    conditions: ['Initialized', 'Ready', 'ContainersReady', 'PodScheduled'].map((type) => ({
      type,
      status: 'True',
      lastTransitionTime: type.endsWith('Ready') ? replica.ready : replica.started,
    })),
    containerStatuses: specs.map((container, position) => ({
      name: container.name,
      image: container.image,
      imageID: `${container.image.split(':')[0]}@sha256:${random.hex(64)}`,
      containerID: `containerd://${replica.containerIDs[position]}`,
      ready: true,
      started: true,
      restartCount: 0,
      state: { running: { startedAt: replica.ready } },
    })),
  }
  return { ...body, status }
}

function containerOf(
  name: string,
  random: Random,
  replica: Replica,
): { name: string; image: string } & Record<string, unknown> {
  const port = random.int(3000, 9999)
  return {
    name,
    image: random.image(),
    args: random.many(0, 3, () => `--${random.word()}=${random.word()}`),
    env: random.many(1, 8, (position) => ({
      name: `${random.word()}_${position}`.toUpperCase(),
      value: random.pick([random.hex(12), `http://${random.word()}.svc:${port}`, random.word()]),
    })),
    ports: [{ name, containerPort: port }],
    resources: { requests: { cpu: `${random.int(1, 9)}00m`, memory: `${random.int(1, 7) * 128}Mi` } },
    ...(random.int(0, 2) > 0 && { readinessProbe: { httpGet: { path: `/${random.word()}`, port } } }),
    volumeMounts: [
      { name: replica.volume, mountPath: '/var/run/secrets/kubernetes.io/serviceaccount', readOnly: true },
    ],
  }
}
