import type * as models from '@kubernetes/client-node'
// Without this, tsc's declarations name `Kind` by a workspace's private name, which users lack.
import type {} from 'keelson/decoder'
import { apiGroup } from './api-group.ts'
import type { Stored } from './wire.ts'

const networking = apiGroup('networking.k8s.io/v1')

export interface IPAddress extends Stored<models.V1IPAddress> {}
export const IPAddress = networking.cluster<IPAddress>('IPAddress', 'ipaddresses')

export interface Ingress extends Stored<models.V1Ingress> {}
export const Ingress = networking.namespaced<Ingress>('Ingress', 'ingresses')

export interface IngressClass extends Stored<models.V1IngressClass> {}
export const IngressClass = networking.cluster<IngressClass>('IngressClass', 'ingressclasses')

export interface NetworkPolicy extends Stored<models.V1NetworkPolicy> {}
export const NetworkPolicy = networking.namespaced<NetworkPolicy>('NetworkPolicy', 'networkpolicies')

export interface ServiceCIDR extends Stored<models.V1ServiceCIDR> {}
export const ServiceCIDR = networking.cluster<ServiceCIDR>('ServiceCIDR', 'servicecidrs')

const discovery = apiGroup('discovery.k8s.io/v1')

export interface EndpointSlice extends Stored<models.V1EndpointSlice, never, 'endpoints' | 'ports'> {}
export const EndpointSlice = discovery.namespaced<EndpointSlice>('EndpointSlice', 'endpointslices')
