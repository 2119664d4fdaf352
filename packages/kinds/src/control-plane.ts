import type * as models from '@kubernetes/client-node'
// Without this, tsc's declarations name `Kind` by a workspace's private name, which users lack.
import type {} from 'keelson/decoder'
import { apiGroup } from './api-group.ts'
import type { Stored } from './wire.ts'

const apiextensions = apiGroup('apiextensions.k8s.io/v1')

export interface CustomResourceDefinition extends Stored<
  models.V1CustomResourceDefinition,
  never,
  'status.conditions'
> {}
export const CustomResourceDefinition = apiextensions.cluster<CustomResourceDefinition>(
  'CustomResourceDefinition',
  'customresourcedefinitions',
)

const apiregistration = apiGroup('apiregistration.k8s.io/v1')

export interface APIService extends Stored<models.V1APIService> {}
export const APIService = apiregistration.cluster<APIService>('APIService', 'apiservices')

const admissionregistration = apiGroup('admissionregistration.k8s.io/v1')

export interface MutatingAdmissionPolicy extends Stored<models.V1MutatingAdmissionPolicy> {}
/** Served from Kubernetes 1.36. */
export const MutatingAdmissionPolicy = admissionregistration.cluster<MutatingAdmissionPolicy>(
  'MutatingAdmissionPolicy',
  'mutatingadmissionpolicies',
)

export interface MutatingAdmissionPolicyBinding extends Stored<models.V1MutatingAdmissionPolicyBinding> {}
/** Served from Kubernetes 1.36. */
export const MutatingAdmissionPolicyBinding = admissionregistration.cluster<MutatingAdmissionPolicyBinding>(
  'MutatingAdmissionPolicyBinding',
  'mutatingadmissionpolicybindings',
)

export interface MutatingWebhookConfiguration extends Stored<models.V1MutatingWebhookConfiguration> {}
export const MutatingWebhookConfiguration = admissionregistration.cluster<MutatingWebhookConfiguration>(
  'MutatingWebhookConfiguration',
  'mutatingwebhookconfigurations',
)

export interface ValidatingAdmissionPolicy extends Stored<models.V1ValidatingAdmissionPolicy> {}
export const ValidatingAdmissionPolicy = admissionregistration.cluster<ValidatingAdmissionPolicy>(
  'ValidatingAdmissionPolicy',
  'validatingadmissionpolicies',
)

export interface ValidatingAdmissionPolicyBinding extends Stored<models.V1ValidatingAdmissionPolicyBinding> {}
export const ValidatingAdmissionPolicyBinding =
  admissionregistration.cluster<ValidatingAdmissionPolicyBinding>(
    'ValidatingAdmissionPolicyBinding',
    'validatingadmissionpolicybindings',
  )

export interface ValidatingWebhookConfiguration extends Stored<models.V1ValidatingWebhookConfiguration> {}
export const ValidatingWebhookConfiguration = admissionregistration.cluster<ValidatingWebhookConfiguration>(
  'ValidatingWebhookConfiguration',
  'validatingwebhookconfigurations',
)

const coordination = apiGroup('coordination.k8s.io/v1')

export interface Lease extends Stored<models.V1Lease> {}
export const Lease = coordination.namespaced<Lease>('Lease', 'leases')

const flowcontrol = apiGroup('flowcontrol.apiserver.k8s.io/v1')

export interface FlowSchema extends Stored<models.V1FlowSchema> {}
export const FlowSchema = flowcontrol.cluster<FlowSchema>('FlowSchema', 'flowschemas')

export interface PriorityLevelConfiguration extends Stored<models.V1PriorityLevelConfiguration> {}
export const PriorityLevelConfiguration = flowcontrol.cluster<PriorityLevelConfiguration>(
  'PriorityLevelConfiguration',
  'prioritylevelconfigurations',
)
