import type * as models from '@kubernetes/client-node'
// Without this, tsc's declarations name `Kind` by a workspace's private name, which users lack.
import type {} from 'keelson/decoder'
import { apiGroup } from './api-group.ts'
import type { Stored } from './wire.ts'

const storage = apiGroup('storage.k8s.io/v1')

export interface CSIDriver extends Stored<models.V1CSIDriver> {}
export const CSIDriver = storage.cluster<CSIDriver>('CSIDriver', 'csidrivers')

export interface CSINode extends Stored<models.V1CSINode, never, 'spec.drivers'> {}
export const CSINode = storage.cluster<CSINode>('CSINode', 'csinodes')

export interface CSIStorageCapacity extends Stored<models.V1CSIStorageCapacity> {}
export const CSIStorageCapacity = storage.namespaced<CSIStorageCapacity>(
  'CSIStorageCapacity',
  'csistoragecapacities',
)

export interface StorageClass extends Stored<models.V1StorageClass> {}
export const StorageClass = storage.cluster<StorageClass>('StorageClass', 'storageclasses')

export interface VolumeAttachment extends Stored<models.V1VolumeAttachment> {}
export const VolumeAttachment = storage.cluster<VolumeAttachment>('VolumeAttachment', 'volumeattachments')

export interface VolumeAttributesClass extends Stored<models.V1VolumeAttributesClass> {}
export const VolumeAttributesClass = storage.cluster<VolumeAttributesClass>(
  'VolumeAttributesClass',
  'volumeattributesclasses',
)
