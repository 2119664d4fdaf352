import type * as models from '@kubernetes/client-node'
import { declareKind } from 'keelson/decoder'
import { apiGroup } from './api-group.ts'
import type { Stored } from './wire.ts'

const rbac = apiGroup('rbac.authorization.k8s.io/v1')

export interface ClusterRole extends Stored<models.V1ClusterRole, never, 'rules'> {}
export const ClusterRole = rbac.cluster<ClusterRole>('ClusterRole', 'clusterroles')

export interface ClusterRoleBinding extends Stored<models.V1ClusterRoleBinding> {}
export const ClusterRoleBinding = rbac.cluster<ClusterRoleBinding>(
  'ClusterRoleBinding',
  'clusterrolebindings',
)

export interface Role extends Stored<models.V1Role, never, 'rules'> {}
export const Role = rbac.namespaced<Role>('Role', 'roles')

export interface RoleBinding extends Stored<models.V1RoleBinding> {}
export const RoleBinding = rbac.namespaced<RoleBinding>('RoleBinding', 'rolebindings')

const authentication = apiGroup('authentication.k8s.io/v1')

export interface SelfSubjectReview extends Stored<models.V1SelfSubjectReview> {}
export const SelfSubjectReview = authentication.cluster<SelfSubjectReview>(
  'SelfSubjectReview',
  'selfsubjectreviews',
)

export interface TokenRequest extends Stored<models.AuthenticationV1TokenRequest> {}
/** The body of a ServiceAccount's `token` subresource. */
export const TokenRequest = declareKind<TokenRequest>({
  apiVersion: 'authentication.k8s.io/v1',
  kind: 'TokenRequest',
})

export interface TokenReview extends Stored<models.V1TokenReview> {}
export const TokenReview = authentication.cluster<TokenReview>('TokenReview', 'tokenreviews')

const authorization = apiGroup('authorization.k8s.io/v1')

export interface LocalSubjectAccessReview extends Stored<models.V1LocalSubjectAccessReview> {}
export const LocalSubjectAccessReview = authorization.namespaced<LocalSubjectAccessReview>(
  'LocalSubjectAccessReview',
  'localsubjectaccessreviews',
)

export interface SelfSubjectAccessReview extends Stored<models.V1SelfSubjectAccessReview> {}
export const SelfSubjectAccessReview = authorization.cluster<SelfSubjectAccessReview>(
  'SelfSubjectAccessReview',
  'selfsubjectaccessreviews',
)

export interface SelfSubjectRulesReview extends Stored<models.V1SelfSubjectRulesReview> {}
export const SelfSubjectRulesReview = authorization.cluster<SelfSubjectRulesReview>(
  'SelfSubjectRulesReview',
  'selfsubjectrulesreviews',
)

export interface SubjectAccessReview extends Stored<models.V1SubjectAccessReview> {}
export const SubjectAccessReview = authorization.cluster<SubjectAccessReview>(
  'SubjectAccessReview',
  'subjectaccessreviews',
)

const certificates = apiGroup('certificates.k8s.io/v1')

export interface CertificateSigningRequest extends Stored<models.V1CertificateSigningRequest> {}
export const CertificateSigningRequest = certificates.cluster<CertificateSigningRequest>(
  'CertificateSigningRequest',
  'certificatesigningrequests',
)
