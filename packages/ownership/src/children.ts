import { errorFromStatus, normalizeApplyBody } from 'keelson/client'
import {
  checkKind,
  checkOptions,
  decode,
  isRecord,
  type Kind,
  type KubeObject,
  parseJson,
  type Ref,
  stringifyJson,
  UsageError,
} from 'keelson/decoder'
import { type Entry, keyOf, NotCachedError } from 'keelson/informer'
import { appliedBy } from './applied-fields.ts'
import { Apply, type ChildBody } from './apply.ts'
import { NotOwnedError, OutOfReachError } from './errors.ts'
import {
  addTie,
  byParent,
  describeController,
  dropCopiedMetadata,
  type Tie,
  tieTo,
  withoutMark,
} from './marks.ts'
import { type Access, groupKind, type Parent, type Policy } from './parent.ts'
import { Target } from './target.ts'

export interface CreateOptions {
  /** The child outlives its parent, and is never pruned. */
  readonly retain?: boolean
}

export interface EnsureOptions extends CreateOptions {
  /** Takes an existing object that has no controller. */
  readonly adopt?: boolean
}

export interface ApplyOptions extends EnsureOptions {
  /** `false` manages only the body's fields, on someone else's object, which must exist. */
  readonly owned?: boolean
}

export interface DeleteOptions {
  /** `false` deletes an object that is not the parent's. */
  readonly owned?: boolean
}

/** One run's writes to a parent's children. */
export class Children {
  /** The objects that this run has applied or ensured, or tried to: keys by group and kind. */
  readonly wanted = new Map<string, { kind: Kind; keys: Set<string> }>()
  /** Whether this run has pruned. */
  pruned = false
  readonly #parent: Parent
  readonly #policy: Policy
  readonly #access: Access
  readonly #applied = new Set<string>()

  constructor(parent: Parent, policy: Policy, access: Access) {
    this.#parent = parent
    this.#policy = policy
    this.#access = access
  }

  async apply(kind: Kind, given: object, options: ApplyOptions = {}): Promise<KubeObject> {
    const ref = refOf(kind, given, 'apply')
    this.#want(kind, ref, options)
    checkOptions('ctx.apply()', options, ['adopt', 'retain', 'owned'])
    const owned = options.owned !== false
    if (!owned && (options.adopt || options.retain))
      throw new UsageError('{ owned: false } cannot go with adopt or retain')
    const body = copyBody(kind, given)
    const target = await this.#target(kind, ref)
    if (!owned && body['status'] !== undefined && target.resource.subresources.includes('status')) {
      throw new UsageError(
        `ctx.apply() cannot write the status of ${target.toString()}: use ctx.setStatus(), or ctx.client with { subresource: 'status' }`,
      )
    }
    const tie = owned ? this.#tieFor(target, options) : undefined
    const { names, skippedWrites } = this.#policy
    const apply = this.#applyOf(
      target,
      body,
      tie,
      owned ? names.fieldManager : names.unownedManager(this.#parent.identity),
    )
    const child = await this.#onCurrent(target, async (found) => {
      if (!found && !owned) throw absent(target)
      const current = found && tie && this.#checkOurs(target, found, options.adopt)
      if (tie) await this.#note(kind, tie)
      const entry = found && current && current !== tie ? await this.#retie(target, found, tie) : found
      // Parents share a field manager, so only a version guard keeps a second adopter from replacing the first.
      if (!entry || !apply.isNoOpOn(entry)) return apply.send(entry, owned && !current)
      skippedWrites.value++
      return target.cache.views.as(kind, entry)
    })
    return owned ? watched(target, child) : child
  }

  async ensure(
    kind: Kind,
    ref: Ref,
    make: () => object | Promise<object>,
    options: EnsureOptions = {},
  ): Promise<KubeObject> {
    checkKind(kind, 'The first argument of ctx.ensure()')
    this.#want(kind, ref, options)
    checkOptions('ctx.ensure()', options, ['adopt', 'retain'])
    const target = await this.#target(kind, ref)
    const tie = this.#tieFor(target, options)
    const { fieldManager } = this.#policy.names
    const child = await this.#onCurrent(target, async (found) => {
      const current = found && this.#checkOurs(target, found, options.adopt)
      await this.#note(kind, tie)
      if (found) {
        const entry = current === tie ? found : await this.#retie(target, found, tie)
        if (tie === 'retained' || appliedBy(fieldManager, entry)) return target.cache.views.as(kind, entry)
        // Prune takes only what has been applied, and an adopted or created object has not.
        return this.#applyOf(target, copyBody(kind, {}), tie, fieldManager).send(entry, true)
      }
      const body = copyBody(kind, await make())
      if ((body.metadata.name ?? target.name) !== target.name) {
        throw new UsageError(
          `ctx.ensure() of ${target.toString()} was given a body named "${body.metadata.name}"`,
        )
      }
      if (target.namespace && (body.metadata.namespace || target.namespace) !== target.namespace) {
        throw new UsageError(
          `ctx.ensure() of ${target.toString()} was given a body in namespace "${body.metadata.namespace}": put the namespace in the ref`,
        )
      }
      return this.#applyOf(target, body, tie, fieldManager).send(undefined)
    })
    return watched(target, child)
  }

  async create(kind: Kind, given: object, options: CreateOptions = {}): Promise<KubeObject> {
    const { name, namespace } = refOf(kind, given, 'create')
    checkOptions('ctx.create()', options, ['retain'])
    const body = copyBody(kind, given)
    const generated = !name && body.metadata.generateName
    const target = await this.#target(kind, { name: generated ? '*' : name, namespace }, !generated)
    const tie = this.#tieFor(target, options)
    // Without a synced cache, the next run could not see the child, and would make another.
    await target.cache.informers.in(target.namespace).whenReadable(this.#access.signal)
    if (tie === 'mark') await this.#note(kind, tie)
    const query = { fieldManager: this.#policy.names.fieldManager, fieldValidation: 'Strict' }
    const response = await target.write({ verb: 'create', query, body: this.#complete(target, body, tie) })
    return decode(kind, response.text())
  }

  /** Tells whether there was an object to delete. */
  async delete(kind: Kind, ref: Ref, options: DeleteOptions = {}): Promise<boolean> {
    checkKind(kind, 'The first argument of ctx.delete()')
    checkOptions('ctx.delete()', options, ['owned'])
    const target = await this.#target(kind, ref)
    await target.cache.informers.in(target.namespace).whenReadable(this.#access.signal)
    const believed =
      target.cache.peek(target.key) ?? (await target.cache.current(target.key, this.#access.signal))
    return target.withFreshView(believed, async (entry) => {
      if (!entry) return false
      if (options.owned !== false)
        this.#checkOurs(target, entry, false, 'Pass { owned: false } to delete it anyway')
      if (!entry.metadata().deletionTimestamp) await target.delete(entry)
      return true
    })
  }

  /** After a successful run: forgets what is remembered of bodies that it did not apply. */
  forgetUnapplied(): void {
    const { normalised } = this.#access
    for (const id of normalised.keys()) if (!this.#applied.has(id)) normalised.delete(id)
  }

  /** Comes before anything that can fail, so the kind's scope may be unknown: both keys are kept. */
  #want(kind: Kind, ref: Ref, options: ApplyOptions): void {
    const { name, namespace } = isRecord(ref) ? ref : { name: ref, namespace: '' }
    const wanted = this.wanted.get(groupKind(kind)) ?? { kind, keys: new Set<string>() }
    const key = keyOf(namespace || this.#defaultNamespace, name)
    if (this.pruned && !wanted.keys.has(key) && !options.retain && options.owned !== false) {
      throw new UsageError(
        `${kind.kind} ${name} comes after ctx.prune(), so every run would delete it and make it again: call ctx.prune() last`,
      )
    }
    wanted.keys.add(key).add(keyOf('', name))
    this.wanted.set(groupKind(kind), wanted)
  }

  get #defaultNamespace(): string {
    return this.#parent.reference ? this.#parent.namespace : this.#access.client.namespace
  }

  async #target(kind: Kind, ref: Ref, named: boolean = true): Promise<Target> {
    const { dependencies, signal } = this.#access
    const cache = dependencies.onKind(kind)
    const resource = await cache.resource(signal)
    const key = cache.keyOf(resource, ref, this.#defaultNamespace)
    const target = new Target(this.#access, kind, resource, cache, named ? key : key.slice(0, -1))
    const { reach } = this.#policy
    if (this.#isOutside(target) && reach !== '*' && !reach.some((it) => groupKind(it) === groupKind(kind))) {
      throw new OutOfReachError(
        `${target.toString()} is outside its parent's namespace, ${this.#parent.namespace}. To allow that, add ${kind.kind} to the controller's "reach"`,
      )
    }
    if (named) dependencies.onKey(kind, key)
    else dependencies.onQuery(kind, cache.queries.by(byParent, this.#parent.uid, ''))
    return target
  }

  async #onCurrent<T>(target: Target, write: (entry: Entry | undefined) => Promise<T>): Promise<T> {
    return target.withFreshView(await target.cache.current(target.key, this.#access.signal), write)
  }

  #isOutside(target: Target): boolean {
    return this.#parent.namespace !== '' && target.namespace !== this.#parent.namespace
  }

  #tieFor(target: Target, { retain }: CreateOptions): Tie {
    if (retain) return 'retained'
    return this.#parent.reference && !this.#isOutside(target) ? 'reference' : 'mark'
  }

  async #note(kind: Kind, tie: Tie): Promise<void> {
    const declared = this.#policy.owns.some((it) => groupKind(it) === groupKind(kind))
    if (tie === 'mark' || (tie === 'reference' && !declared)) await this.#parent.note(kind, tie === 'mark')
  }

  /** Gives the object's tie to the parent, or nothing if it is about to be adopted. */
  #checkOurs(target: Target, entry: Entry, adopt: boolean | undefined, remedy?: string): Tie | undefined {
    if (entry.uid === this.#parent.uid) {
      throw new NotOwnedError(
        `${target.toString()} is the object being reconciled, and cannot be its own child. ${remedy ?? 'Apply with { owned: false } to set fields of it'}`,
      )
    }
    const metadata = entry.metadata()
    const tie = tieTo(this.#parent, this.#policy.names.fieldManager, entry, metadata)
    if (tie) return tie
    const controller = describeController(entry, metadata)
    if (adopt && !controller) return undefined
    const why = controller ? `belongs to ${controller}` : `exists and is not this parent's`
    const fix =
      remedy ?? (controller ? 'Use another name' : 'Use another name, or pass { adopt: true } to take it')
    throw new NotOwnedError(`${target.toString()} ${why}. ${fix}`)
  }

  #complete(target: Target, body: ChildBody, tie: Tie | undefined): ChildBody {
    if (target.name) body.metadata.name = target.name
    if (target.namespace) body.metadata.namespace = target.namespace
    else delete body.metadata.namespace
    if (tie) addTie(body.metadata, this.#parent, tie)
    // The server would drop it, and the body would never look applied.
    if (target.resource.subresources.includes('status')) delete body['status']
    return normalizeApplyBody(target.kind, body) as ChildBody
  }

  #applyOf(target: Target, body: ChildBody, tie: Tie | undefined, manager: string): Apply {
    const apply = new Apply(target, manager, this.#complete(target, body, tie), this.#access.normalised)
    this.#applied.add(apply.id)
    return apply
  }

  /** By a patch, since an apply can remove only what was applied, and would take the object's fields too. */
  async #retie(target: Target, entry: Entry, tie: Tie): Promise<Entry> {
    const ownerReferences =
      entry.metadata().ownerReferences?.filter(({ uid }) => uid !== this.#parent.uid) ?? []
    const metadata = { ...withoutMark(entry), ownerReferences }
    addTie(metadata, this.#parent, tie)
    // In a merge patch, only an empty list removes the parent's reference.
    metadata.ownerReferences ??= []
    const query = { fieldManager: this.#policy.names.fieldManager }
    const response = await target.write({ verb: 'patch', patchType: 'merge', query, body: { metadata } })
    return target.cache.asStored(response)
  }
}

function refOf(kind: Kind, body: object, verb: string): { name: string; namespace: string | undefined } {
  checkKind(kind, `The first argument of ctx.${verb}()`)
  const { name = '', namespace, generateName } = (body as Partial<ChildBody> | undefined)?.metadata ?? {}
  if (!name && !(verb === 'create' && generateName)) {
    throw new UsageError(
      `The body given to ctx.${verb}() needs a metadata.name; only ctx.create() takes a generateName instead`,
    )
  }
  return { name, namespace }
}

/** The body as the server will see it, safe to add to. */
function copyBody(kind: Kind, given: object): ChildBody {
  if (!isRecord(given)) throw new UsageError(`The body of a ${kind.kind} must be an object`)
  const body = parseJson(stringifyJson(given)) as ChildBody
  for (const field of ['apiVersion', 'kind'] as const) {
    if ((body[field] ??= kind[field]) === kind[field]) continue
    throw new UsageError(
      `The body's ${field} is ${JSON.stringify(body[field])}, and its kind's is "${kind[field]}"`,
    )
  }
  dropCopiedMetadata((body.metadata ??= {}) as Record<string, unknown>)
  return body
}

/** A child that the cache's selector leaves out is neither repaired nor pruned. The server may add labels. */
function watched(target: Target, child: KubeObject): KubeObject {
  const { labels } = target.cache.narrowing
  if (labels.matchesLabels(child.metadata.labels)) return child
  const setting = `the "cache" setting labels "${labels.text}"`
  throw new NotCachedError(`The child ${target.toString()}`, setting, 'Give it those labels', 'write')
}

function absent({ resource, namespace, name }: Target): Error {
  const message = 'it does not exist, and { owned: false } never creates an object'
  const status = {
    kind: 'Status',
    code: 404,
    reason: 'NotFound',
    message,
    details: { name, kind: resource.plural },
  }
  return errorFromStatus(status, { resource, verb: 'patch', namespace, name })
}
