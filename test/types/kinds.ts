import type { Client } from 'keelson/client'
import { type Body, crdOf, defineKind, type Kind, type KubeObject, type ObjectOf } from 'keelson/decoder'
import {
  type Container,
  type ControllerRevision,
  type CronJob,
  CustomResourceDefinition,
  Deployment,
  type Lease,
  type LimitRange,
  NetworkPolicy,
  type Pod,
  type PodSpec,
  Secret,
  type Service,
} from 'keelson/kinds'
import { z } from 'zod'

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false
declare function same<A, B>(proof: Same<A, B>): void

declare const client: Client
declare const deployment: Deployment
declare const pod: Pod

same<ObjectOf<typeof Deployment>, Deployment>(true)
same<typeof Secret, Kind<Secret, KubeObject>>(true)
same<Deployment['metadata']['name'], string>(true)
same<Deployment['spec']['replicas'], number>(true)
same<Deployment['status']['readyReplicas'], number | undefined>(true)
same<Deployment['spec']['template']['spec']['containers'], readonly Container[]>(true)
same<CronJob['spec']['jobTemplate']['spec']['template']['spec'], PodSpec>(true)
same<Pod['status']['startTime'], string | undefined>(true)
same<Lease['spec']['renewTime'], string | undefined>(true)
same<NonNullable<Pod['status']['conditions']>[number]['lastProbeTime'], string | null | undefined>(true)
same<NonNullable<Service['spec']['ports']>[number]['targetPort'], number | string | undefined>(true)
same<NonNullable<NonNullable<LimitRange['spec']['limits']>[number]['default']>[string], string>(true)
same<ControllerRevision['data'], unknown>(true)

// @ts-expect-error: a read cannot be edited
deployment.spec.replicas = 2
// @ts-expect-error: nor can what is deep within it
pod.spec.containers[0]!.image = 'a'
// @ts-expect-error: nor its lists
pod.spec.containers.push({ name: 'a' })
// @ts-expect-error: nor its maps
pod.spec.nodeSelector!['a'] = 'b'

await client.apply(Deployment, {
  metadata: deployment.metadata,
  spec: { template: { metadata: pod.metadata, spec: pod.spec } },
})
await client.apply(NetworkPolicy, { spec: { ingress: [{ from: [{ podSelector: {} }] }] } })
// @ts-expect-error: client-node's name for the field is not the wire's
await client.apply(NetworkPolicy, { spec: { ingress: [{ _from: [] }] } })
// @ts-expect-error: misspelt
await client.apply(Deployment, { spec: { template: { spec: { containers: [{ name: 'a', imag: 'a' }] } } } })
// @ts-expect-error: a time is a string
export const lease: Body<Lease> = { spec: { renewTime: new Date() } }

const Widget = defineKind({ apiVersion: 'example.com/v1', kind: 'Widget', spec: z.object({ size: z.int() }) })
const OldWidget = defineKind({ apiVersion: 'example.com/v1alpha1', kind: 'Widget', spec: z.object({}) })
const crd = await client.apply(CustomResourceDefinition, crdOf(Widget))
await client.apply(CustomResourceDefinition, crdOf({ hub: Widget, spokes: [{ kind: OldWidget }] }))
export const listType = crd.spec.versions[0]?.schema?.openAPIV3Schema?.items?.['x-kubernetes-list-type']
same<typeof listType, 'atomic' | 'set' | 'map' | undefined>(true)
