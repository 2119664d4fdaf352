export {
  type ControlPlane,
  type ControlPlaneOptions,
  type ServiceAccountRef,
  startControlPlane,
} from './control-plane.ts'
export type { CrdSource } from './crds.ts'
export type { Snapshot } from './etcd.ts'
export { eventually, type EventuallyOptions } from './eventually.ts'
