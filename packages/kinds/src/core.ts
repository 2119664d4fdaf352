import type * as models from '@kubernetes/client-node'
import { onDemand } from 'keelson/decoder'
import { apiGroup } from './api-group.ts'
import type { Stored } from './wire.ts'

const core = apiGroup('v1')

export interface Binding extends Stored<models.V1Binding> {}
export const Binding = core.namespaced<Binding>('Binding', 'bindings')

export interface ComponentStatus extends Stored<models.V1ComponentStatus> {}
export const ComponentStatus = core.cluster<ComponentStatus>('ComponentStatus', 'componentstatuses')

export interface ConfigMap extends Stored<models.V1ConfigMap> {}
export const ConfigMap = core.namespaced<ConfigMap>('ConfigMap', 'configmaps')

export interface Endpoints extends Stored<models.V1Endpoints> {}
export const Endpoints = core.namespaced<Endpoints>('Endpoints', 'endpoints')

export interface Event extends Stored<models.CoreV1Event> {}
export const Event = core.namespaced<Event>('Event', 'events')

export interface LimitRange extends Stored<models.V1LimitRange, never, 'spec.limits'> {}
export const LimitRange = core.namespaced<LimitRange>('LimitRange', 'limitranges')

export interface Namespace extends Stored<models.V1Namespace> {}
export const Namespace = core.cluster<Namespace>('Namespace', 'namespaces')

export interface Node extends Stored<models.V1Node> {}
export const Node = core.cluster<Node>('Node', 'nodes')

export interface PersistentVolume extends Stored<models.V1PersistentVolume> {}
export const PersistentVolume = core.cluster<PersistentVolume>('PersistentVolume', 'persistentvolumes')

export interface PersistentVolumeClaim extends Stored<models.V1PersistentVolumeClaim> {}
export const PersistentVolumeClaim = core.namespaced<PersistentVolumeClaim>(
  'PersistentVolumeClaim',
  'persistentvolumeclaims',
)

export interface Pod extends Stored<models.V1Pod> {}
export const Pod = core.namespaced<Pod>('Pod', 'pods')

export interface PodTemplate extends Stored<models.V1PodTemplate, 'template.spec'> {}
export const PodTemplate = core.namespaced<PodTemplate>('PodTemplate', 'podtemplates')

export interface ReplicationController extends Stored<
  models.V1ReplicationController,
  'spec.template.spec' | 'spec.template.metadata' | 'spec.replicas'
> {}
export const ReplicationController = core.namespaced<ReplicationController>(
  'ReplicationController',
  'replicationcontrollers',
)

export interface ResourceQuota extends Stored<models.V1ResourceQuota> {}
export const ResourceQuota = core.namespaced<ResourceQuota>('ResourceQuota', 'resourcequotas')

export interface Secret extends Stored<models.V1Secret> {}
/** Cached as metadata only: a Secret's data is fetched when it is read. */
export const Secret = onDemand(core.namespaced<Secret>('Secret', 'secrets'))

export interface Service extends Stored<models.V1Service> {}
export const Service = core.namespaced<Service>('Service', 'services')

export interface ServiceAccount extends Stored<models.V1ServiceAccount> {}
export const ServiceAccount = core.namespaced<ServiceAccount>('ServiceAccount', 'serviceaccounts')

const events = apiGroup('events.k8s.io/v1')

export interface EventsV1Event extends Stored<models.EventsV1Event, never, 'eventTime'> {}
/** The same objects as `Event`, in the shape of `events.k8s.io/v1`. */
export const EventsV1Event = events.namespaced<EventsV1Event>('Event', 'events')
