import type * as models from '@kubernetes/client-node'
import type { Wire } from './wire.ts'

export type Affinity = Wire<models.V1Affinity>
export type ConfigMapKeySelector = Wire<models.V1ConfigMapKeySelector>
export type Container = Wire<models.V1Container>
export type ContainerPort = Wire<models.V1ContainerPort>
export type ContainerStatus = Wire<models.V1ContainerStatus>
export type CronJobSpec = Wire<models.V1CronJobSpec>
export type DaemonSetSpec = Wire<models.V1DaemonSetSpec>
export type DeploymentSpec = Wire<models.V1DeploymentSpec>
export type DeploymentStatus = Wire<models.V1DeploymentStatus>
export type EnvFromSource = Wire<models.V1EnvFromSource>
export type EnvVar = Wire<models.V1EnvVar>
export type IngressRule = Wire<models.V1IngressRule>
export type IngressSpec = Wire<models.V1IngressSpec>
export type JobSpec = Wire<models.V1JobSpec>
export type JobStatus = Wire<models.V1JobStatus>
export type LabelSelector = Wire<models.V1LabelSelector>
export type LeaseSpec = Wire<models.V1LeaseSpec>
export type Lifecycle = Wire<models.V1Lifecycle>
export type LocalObjectReference = Wire<models.V1LocalObjectReference>
export type MutatingWebhook = Wire<models.V1MutatingWebhook>
export type NetworkPolicySpec = Wire<models.V1NetworkPolicySpec>
export type NodeSelector = Wire<models.V1NodeSelector>
export type ObjectReference = Wire<models.V1ObjectReference>
export type PersistentVolumeClaimSpec = Wire<models.V1PersistentVolumeClaimSpec>
export type PodCondition = Wire<models.V1PodCondition>
export type PodSecurityContext = Wire<models.V1PodSecurityContext>
export type PodSpec = Wire<models.V1PodSpec>
export type PodStatus = Wire<models.V1PodStatus>
export type PodTemplateSpec = Wire<models.V1PodTemplateSpec>
export type PolicyRule = Wire<models.V1PolicyRule>
export type Probe = Wire<models.V1Probe>
export type ResourceRequirements = Wire<models.V1ResourceRequirements>
export type RoleRef = Wire<models.V1RoleRef>
export type RuleWithOperations = Wire<models.V1RuleWithOperations>
export type SecretKeySelector = Wire<models.V1SecretKeySelector>
export type SecurityContext = Wire<models.V1SecurityContext>
export type ServicePort = Wire<models.V1ServicePort>
export type ServiceSpec = Wire<models.V1ServiceSpec>
export type StatefulSetSpec = Wire<models.V1StatefulSetSpec>
export type StatefulSetStatus = Wire<models.V1StatefulSetStatus>
export type Subject = Wire<models.RbacV1Subject>
export type Taint = Wire<models.V1Taint>
export type Toleration = Wire<models.V1Toleration>
export type TopologySpreadConstraint = Wire<models.V1TopologySpreadConstraint>
export type ValidatingWebhook = Wire<models.V1ValidatingWebhook>
export type Volume = Wire<models.V1Volume>
export type VolumeMount = Wire<models.V1VolumeMount>

export type { IntOrString } from '@kubernetes/client-node'
/** Such as `'500m'` or `'1Gi'`. The server stores a canonical form: `'1000m'` reads back as `'1'`. */
export type Quantity = string
