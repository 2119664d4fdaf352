import type * as models from '@kubernetes/client-node'
import { declareKind } from 'keelson/decoder'
import { apiGroup } from './api-group.ts'
import type { Stored } from './wire.ts'

const apps = apiGroup('apps/v1')

export interface ControllerRevision extends Stored<models.V1ControllerRevision> {}
export const ControllerRevision = apps.namespaced<ControllerRevision>(
  'ControllerRevision',
  'controllerrevisions',
)

export interface DaemonSet extends Stored<
  models.V1DaemonSet,
  'spec.template.spec' | 'spec.template.metadata'
> {}
export const DaemonSet = apps.namespaced<DaemonSet>('DaemonSet', 'daemonsets')

export interface Deployment extends Stored<
  models.V1Deployment,
  'spec.template.spec' | 'spec.template.metadata' | 'spec.replicas'
> {}
export const Deployment = apps.namespaced<Deployment>('Deployment', 'deployments')

export interface ReplicaSet extends Stored<
  models.V1ReplicaSet,
  'spec.template.spec' | 'spec.template.metadata' | 'spec.replicas'
> {}
export const ReplicaSet = apps.namespaced<ReplicaSet>('ReplicaSet', 'replicasets')

export interface StatefulSet extends Stored<
  models.V1StatefulSet,
  'spec.template.spec' | 'spec.template.metadata' | 'spec.replicas'
> {}
export const StatefulSet = apps.namespaced<StatefulSet>('StatefulSet', 'statefulsets')

const batch = apiGroup('batch/v1')

export interface CronJob extends Stored<models.V1CronJob, 'spec.jobTemplate.spec.template.spec'> {}
export const CronJob = batch.namespaced<CronJob>('CronJob', 'cronjobs')

export interface Job extends Stored<models.V1Job, 'spec.template.spec' | 'spec.template.metadata'> {}
export const Job = batch.namespaced<Job>('Job', 'jobs')

const autoscaling = apiGroup('autoscaling/v2')

export interface HorizontalPodAutoscaler extends Stored<
  models.V2HorizontalPodAutoscaler,
  never,
  'status.currentMetrics'
> {}
export const HorizontalPodAutoscaler = autoscaling.namespaced<HorizontalPodAutoscaler>(
  'HorizontalPodAutoscaler',
  'horizontalpodautoscalers',
)

const autoscalingV1 = apiGroup('autoscaling/v1')

export interface HorizontalPodAutoscalerV1 extends Stored<models.V1HorizontalPodAutoscaler> {}
export const HorizontalPodAutoscalerV1 = autoscalingV1.namespaced<HorizontalPodAutoscalerV1>(
  'HorizontalPodAutoscaler',
  'horizontalpodautoscalers',
)

export interface Scale extends Stored<models.V1Scale> {}
/** The body of a `scale` subresource. */
export const Scale = declareKind<Scale>({ apiVersion: 'autoscaling/v1', kind: 'Scale' })

const policy = apiGroup('policy/v1')

export interface Eviction extends Stored<models.V1Eviction> {}
/** The body of a Pod's `eviction` subresource. */
export const Eviction = declareKind<Eviction>({ apiVersion: 'policy/v1', kind: 'Eviction' })

export interface PodDisruptionBudget extends Stored<models.V1PodDisruptionBudget> {}
export const PodDisruptionBudget = policy.namespaced<PodDisruptionBudget>(
  'PodDisruptionBudget',
  'poddisruptionbudgets',
)

const scheduling = apiGroup('scheduling.k8s.io/v1')

export interface PriorityClass extends Stored<models.V1PriorityClass> {}
export const PriorityClass = scheduling.cluster<PriorityClass>('PriorityClass', 'priorityclasses')

const node = apiGroup('node.k8s.io/v1')

export interface RuntimeClass extends Stored<models.V1RuntimeClass> {}
export const RuntimeClass = node.cluster<RuntimeClass>('RuntimeClass', 'runtimeclasses')

const resource = apiGroup('resource.k8s.io/v1')

export interface DeviceClass extends Stored<models.V1DeviceClass> {}
export const DeviceClass = resource.cluster<DeviceClass>('DeviceClass', 'deviceclasses')

export interface ResourceClaim extends Stored<
  models.ResourceV1ResourceClaim,
  never,
  'spec.devices.requests'
> {}
export const ResourceClaim = resource.namespaced<ResourceClaim>('ResourceClaim', 'resourceclaims')

export interface ResourceClaimTemplate extends Stored<
  models.V1ResourceClaimTemplate,
  never,
  'spec.spec.devices.requests'
> {}
export const ResourceClaimTemplate = resource.namespaced<ResourceClaimTemplate>(
  'ResourceClaimTemplate',
  'resourceclaimtemplates',
)

export interface ResourceSlice extends Stored<models.V1ResourceSlice> {}
export const ResourceSlice = resource.cluster<ResourceSlice>('ResourceSlice', 'resourceslices')
