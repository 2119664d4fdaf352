export { type Cluster, type ClusterOptions, type Installable, startCluster } from './cluster.ts'
export {
  type ControlPlane,
  type ControlPlaneOptions,
  type ServiceAccountRef,
  startControlPlane,
} from './control-plane.ts'
export type { CrdSource } from './crds.ts'
export type { Snapshot } from './etcd.ts'
export { eventually, type EventuallyOptions } from './eventually.ts'
export type { Answer, Failure } from './proxy/answer.ts'
export type { Fault, FaultOptions } from './proxy/fault.ts'
export { type FaultProxy, faultProxy, type FaultProxyOptions } from './proxy/fault-proxy.ts'
export type { Match, ProxiedRequest } from './proxy/request.ts'
export { checkRoundTrip, RoundTripError, type RoundTripOptions, type RoundTripReport } from './round-trip.ts'
export { runOnce, type RunOnceOptions } from './run-once.ts'
