import { isKind, isKindSet, KeelsonError, type Kind, type KindSet } from 'keelson/decoder'
import { leaseRules } from 'keelson/operator'
import { groupKind } from 'keelson/ownership'
import type { Controller, ObjectController, Permission } from 'keelson/reconciler'
import { webhookRules } from 'keelson/webhook'
import type { OperatorModule } from '../operator-module.ts'
import { Grants, type Where } from './grants.ts'
import type { Home, Manifest, Warn } from './manifest.ts'
import { isBuiltIn, type Resource, Resources } from './resources.ts'

/** `get` is for bodies on demand, and for the fresh view that follows a conflict. */
const READ = ['get', 'list', 'watch']
/** An apply is a `patch`, and also a `create` if the object is new. */
const WRITE = ['create', 'patch', 'delete']

function checkPermission(permission: Permission, controller: string): void {
  const isList = (it: unknown): boolean =>
    Array.isArray(it) && it.length > 0 && it.every((one) => typeof one === 'string')
  const { kind, apiGroups, resources, verbs, resourceNames } = { ...permission } as Record<string, unknown>
  const named = isKind(kind) || (isList(apiGroups) && isList(resources))
  // RBAC takes an empty list of names for every name.
  if (named && isList(verbs) && (resourceNames === undefined || isList(resourceNames))) return
  throw new KeelsonError(
    `Each of "permissions" of ${controller} must be { kind, verbs } or { apiGroups, resources, verbs }, with no empty list`,
  )
}

function allows({ verbs }: Permission, ...any: string[]): boolean {
  return verbs.some((verb) => verb === '*' || any.includes(verb))
}

/** The rights that follow from what controllers declare. */
class ControllerRights {
  readonly #grants: Grants
  readonly #resources: Resources
  readonly #warn: Warn

  constructor(grants: Grants, resources: Resources, warn: Warn) {
    this.#grants = grants
    this.#resources = resources
    this.#warn = warn
  }

  read(kind: Kind): void {
    this.#allow(this.#resources.of(kind), READ)
  }

  add(controller: Controller): void {
    const { name, subject, owns, reads, reach, permissions } = controller
    for (const permission of permissions) this.#permit(permission, name)
    for (const kind of reads) this.read(kind)
    if (controller.subject) this.#reconcile(controller)
    const reached = reach === '*' ? owns : reach
    // A namespaced parent's children are in its own namespace, unless their kind is in `reach`.
    const parents = isKind(subject) ? this.#resources.of(subject).where : undefined
    for (const kind of [...owns, ...reached]) {
      const confined = !reached.some((it) => groupKind(it) === groupKind(kind))
      this.#own(kind, confined ? parents : undefined, controller)
    }
    if (reach === '*')
      this.#warn(
        `Controller ${name} has reach: '*'. It gets no rights on a kind that is not in its "owns" or "permissions"`,
      )
  }

  #allow(
    { group, plural, where }: Resource,
    verbs: readonly string[],
    subresource?: string,
    resourceNames?: readonly string[],
  ): void {
    const resources = [subresource ? `${plural}/${subresource}` : plural]
    this.#grants.add({ apiGroups: [group], resources, verbs, resourceNames }, where)
  }

  #permit(permission: Permission, controller: string): void {
    checkPermission(permission, controller)
    const { verbs, resourceNames } = permission
    if ('kind' in permission)
      return this.#allow(this.#resources.of(permission.kind), verbs, permission.subresource, resourceNames)
    for (const group of permission.apiGroups) {
      for (const [plural = '', subresource] of permission.resources.map((it) => it.split('/')))
        this.#allow(this.#resources.named(group, plural), verbs, subresource, resourceNames)
    }
  }

  #own(kind: Kind, within: Where, { name, permissions }: Controller): void {
    const resource = this.#resources.of(kind)
    const where =
      resource.namespaced && within
        ? within.filter((it) => resource.where?.includes(it) ?? true)
        : resource.where
    this.#allow(resource, READ)
    this.#allow({ ...resource, where }, WRITE)
    if (
      kind.group === 'rbac.authorization.k8s.io' &&
      !permissions.some((it) => allows(it, 'escalate', 'bind'))
    ) {
      this.#warn(
        `Controller ${name} writes ${resource.plural}, which can grant only rights that the operator has. Add those rights, or the verb "escalate" or "bind", to its "permissions"`,
      )
    }
  }

  #reconcile({ name, subject, owns, reach, permissions, options }: ObjectController): void {
    // A child outside `owns`, or outside the namespace, is noted on its parent first.
    const notesChildren =
      reach.length > 0 || permissions.some((it) => allows(it, 'create') && !('subresource' in it))
    const subjects = isKindSet(subject) ? this.#matching(subject, name) : [this.#resources.of(subject)]
    // A built-in kind's status is some built-in controller's.
    const hasStatus =
      isKindSet(subject) || (subject.definition ? !!subject.definition.status : !isBuiltIn(subject))
    for (const resource of subjects) {
      this.#allow(resource, options.finalizer || notesChildren ? [...READ, 'patch'] : READ)
      if (hasStatus || options.condition) this.#allow(resource, ['patch'], 'status')
      // Where the OwnerReferencesPermissionEnforcement plugin is on, `blockOwnerDeletion` needs it.
      if (owns.length > 0 || notesChildren) this.#allow(resource, ['update'], 'finalizers')
      const events = { apiGroups: ['events.k8s.io'], resources: ['events'], verbs: ['create', 'patch'] }
      this.#grants.add(events, resource.namespaced ? resource.where : ['default'])
    }
  }

  #matching({ matching: { category, group } }: KindSet, controller: string): Resource[] {
    if (!category) return [this.#resources.named(group!, '*')]
    const kinds = this.#resources.known.filter(
      (it) => it.definition?.categories?.includes(category) && (group ?? it.group) === it.group,
    )
    this.#warn(
      `Controller ${controller} reconciles the category "${category}", whose kinds only a cluster knows. It gets rights on ${kinds.map(groupKind).join(', ') || 'none of them'}. Name others, with their status and events, in its "permissions"`,
    )
    return kinds.map((kind) => this.#resources.of(kind))
  }
}

/** The roles and bindings that give the operator's ServiceAccount what it needs, and no more. */
export function rbacOf(module: OperatorModule, home: Home, warn: Warn): Manifest[] {
  const { options } = module
  const grants = new Grants()
  const rights = new ControllerRights(grants, new Resources(module, warn), warn)
  for (const controller of options.controllers ?? []) rights.add(controller)
  const leases = leaseRules(options)
  for (const rule of leases.rules) grants.add(rule, [leases.namespace ?? home.namespace])
  const webhooks = webhookRules(options.name, options.webhooks, options.webhookServer)
  for (const rule of webhooks.cluster) grants.add(rule, undefined)
  for (const rule of webhooks.namespace) grants.add(rule, [home.namespace])
  for (const kind of webhooks.reads) rights.read(kind)
  return grants.roles(home)
}
