import { NotFoundError, type Resource } from 'keelson/client'
import {
  decodeUnchecked,
  isNewer,
  jsonEqual,
  KeelsonError,
  type Kind,
  type KubeObject,
  type ObjectMeta,
  type OwnerReference,
  stringifyJson,
  type Unstructured,
  unstructured,
  UsageError,
  type WireObject,
} from 'keelson/decoder'
import { detachedEntry, type Entry, type KindCache } from 'keelson/informer'
import { digest, groupKind, type Parent, Target, type WriterNames } from 'keelson/ownership'
import { GoneError } from './outcomes.ts'
import type { Run } from './run.ts'
import type { StatusChanges } from './status.ts'

/** One kind that a controller reconciles. */
export interface SubjectKind {
  readonly kind: Kind
  readonly cache: KindCache
}

type Patch = { metadata?: object; status?: object }

/** Anyone who may edit the parent may edit its annotations, and each noted kind is watched. */
const MOST_NOTED_KINDS = 256

/** The object being reconciled. Each write to it is guarded by a version, so none reaches a namesake. */
export class Subject implements Parent {
  readonly kind: Kind
  /** As the run was given it. */
  readonly object: KubeObject
  /** The latest version that this run knows. */
  entry: Entry
  readonly #cache: KindCache
  readonly #names: WriterNames
  readonly #run: Run
  #metadata: ObjectMeta
  #writing: Promise<unknown> | undefined

  constructor({ kind, cache }: SubjectKind, entry: Entry, object: KubeObject, names: WriterNames, run: Run) {
    this.kind = kind
    this.object = object
    this.entry = entry
    this.#metadata = object.metadata
    this.#cache = cache
    this.#names = names
    this.#run = run
  }

  get uid(): string {
    return this.object.metadata.uid
  }

  get namespace(): string {
    return this.object.metadata.namespace ?? ''
  }

  get identity(): string {
    return `${groupKind(this.kind)}/${this.entry.key}`
  }

  get reference(): OwnerReference {
    const { apiVersion, kind, metadata } = this.object
    return {
      apiVersion,
      kind,
      name: metadata.name,
      uid: metadata.uid,
      controller: true,
      blockOwnerDeletion: true,
    }
  }

  hasFinalizer(name: string | undefined): boolean {
    return name !== undefined && (this.#metadata.finalizers?.includes(name) ?? false)
  }

  /** Does nothing to an object that is being deleted. */
  async addFinalizer(name: string): Promise<void> {
    await this.#patch(({ metadata: { finalizers = [], deletionTimestamp } }) =>
      finalizers.includes(name) || deletionTimestamp
        ? undefined
        : { metadata: { finalizers: [...finalizers, name] } },
    )
    if (this.hasFinalizer(name) || this.#metadata.deletionTimestamp) return
    throw new KeelsonError(
      `The server did not store the finalizer ${name} on ${this.identity}: a mutating webhook or policy may be removing it`,
    )
  }

  removeFinalizers(names: readonly (string | undefined)[]): Promise<void> {
    return this.#patch(({ metadata: { finalizers = [] } }) => {
      const left = finalizers.filter((name) => !names.includes(name))
      return left.length === finalizers.length ? undefined : { metadata: { finalizers: left } }
    })
  }

  /** Only the answer shows that a CRD has gained or lost its status subresource since discovery was read. */
  async writeStatus(changes: StatusChanges): Promise<void> {
    const { signal, client } = this.#run
    let sent: { version: string; toSubresource: boolean; digest: () => string } | undefined
    const isOutdated = async (): Promise<boolean> => {
      await client.discovery.refresh({ signal })
      return hasStatusSubresource(await this.#cache.resolve(signal)) !== sent?.toSubresource
    }
    try {
      await this.#patch((object, resource) => {
        const toSubresource = hasStatusSubresource(resource)
        const status = changes.patchFor(object['status'], toSubresource)
        // A changed CRD may keep what the last one dropped.
        const { restarts } = this.#cache.informers.holding(this.entry.key) ?? {}
        sent = status && {
          version: object.metadata.resourceVersion,
          toSubresource,
          digest: () => digest(stringifyJson([this.uid, restarts, toSubresource, object['status'], status])),
        }
        const idle = sent && this.#run.state.idleStatusPatch
        if (idle && idle === sent?.digest()) sent = undefined
        return sent && { status }
      })
    } catch (error) {
      if (error instanceof NotFoundError && sent?.toSubresource && (await isOutdated()))
        return this.writeStatus(changes)
      throw error
    }
    if (sent?.version !== this.entry.resourceVersion) return
    if (!sent.toSubresource) {
      if (await isOutdated()) return this.writeStatus(changes)
      if (!('status' in this.#cache.views.raw(this.entry)) && !this.#cache.narrowing.transform)
        throw new UsageError(`The server stores no status for ${this.kind.kind}`)
    }
    this.#run.state.idleStatusPatch = sent.digest()
  }

  notedKinds(): Kind[] {
    return this.#notes(this.#metadata)
      .slice(0, MOST_NOTED_KINDS)
      .flatMap((gvk) => {
        const slash = gvk.lastIndexOf('/')
        try {
          return [unstructured({ apiVersion: gvk.slice(0, slash), kind: gvk.slice(slash + 1) })]
        } catch {
          return []
        }
      })
  }

  async note(kind: Kind, withFinalizer: boolean): Promise<void> {
    const { finalizer } = this.#names
    // The controller's own finalizer holds the object until its marked children have gone.
    const inCleanup = !!this.object.metadata.deletionTimestamp
    const change = (metadata: ObjectMeta): Patch | undefined => {
      const notes = this.#notes(metadata)
      const needsFinalizer = withFinalizer && !inCleanup && !metadata.finalizers?.includes(finalizer)
      if (notes.includes(kind.gvk) && !needsFinalizer) return undefined
      if (needsFinalizer && metadata.deletionTimestamp)
        throw new GoneError(`${this.identity} is being deleted`)
      const others = notes.filter((gvk) => !isVersionOf(kind, gvk))
      if (others.length >= MOST_NOTED_KINDS)
        throw new UsageError(`A parent can have children of at most ${MOST_NOTED_KINDS} kinds`)
      const finalizers = needsFinalizer ? [...(metadata.finalizers ?? []), finalizer] : undefined
      // Two versions of one kind that are both in use must not replace each other on every run.
      const kept = others.length < notes.length ? notes : [...others, kind.gvk]
      return kept === notes && !finalizers
        ? undefined
        : { metadata: { finalizers, annotations: this.#annotation(kept) } }
    }
    if (change(this.#metadata)) await this.#patch(({ metadata }) => change(metadata))
  }

  async dropNotes(kinds: readonly Kind[]): Promise<void> {
    const change = (metadata: ObjectMeta): Patch | undefined => {
      const notes = this.#notes(metadata)
      const left = notes.filter((gvk) => !kinds.some((kind) => isVersionOf(kind, gvk)))
      return left.length === notes.length ? undefined : { metadata: { annotations: this.#annotation(left) } }
    }
    if (change(this.#metadata)) await this.#patch(({ metadata }) => change(metadata))
  }

  #notes({ annotations }: ObjectMeta): string[] {
    return annotations?.[this.#names.kindsAnnotation]?.split(',') ?? []
  }

  #annotation(notes: readonly string[]): object {
    return { [this.#names.kindsAnnotation]: notes.toSorted().join(',') || null }
  }

  /** One at a time, since each needs the version that the last one made. */
  #patch(change: (object: Unstructured, resource: Resource) => Patch | undefined): Promise<void> {
    const patch = (): Promise<void> => this.#patchNow(change)
    const patching = this.#writing ? this.#writing.then(patch, patch) : patch()
    this.#writing = patching
    return patching
  }

  async #patchNow(change: (object: Unstructured, resource: Resource) => Patch | undefined): Promise<void> {
    const [cache, { key }, { signal }] = [this.#cache, this.entry, this.#run]
    const resource = await cache.resolve(signal)
    const target = new Target(this.#run, this.kind, resource, cache, key)
    const cached = cache.peek(key)
    let believed =
      cached && !cached.partial && isNewer(cached.resourceVersion, this.entry.resourceVersion)
        ? cached
        : (this.entry as Entry | undefined)
    // A transform may have cut what the patch must keep, such as other controllers' conditions.
    if (believed?.partial || (cache.narrowing.transform && change(cache.views.raw(this.entry), resource)))
      believed = await cache.fetch(key, signal)
    await target.withFreshView(believed, async (entry) => {
      if (entry?.uid !== this.uid) throw new GoneError(`${target.toString()} is gone`)
      const object = cache.views.raw(entry)
      const patch = change(object, resource)
      this.entry = entry
      this.#metadata = object.metadata
      if (!patch) return
      const { resourceVersion } = entry
      const subresource = patch.status && hasStatusSubresource(resource) ? 'status' : undefined
      // What admission changes on the way is news to this key.
      const isOnlyOurs = (written: WireObject): boolean =>
        !!subresource || jsonEqual(contentOf(object), contentOf(decodeUnchecked(this.kind, written.text())))
      const response = await target.write({
        verb: 'patch',
        subresource,
        query: { fieldValidation: this.kind.definition ? 'Strict' : 'Warn' },
        body: { ...patch, metadata: { ...patch.metadata, resourceVersion } },
        changed: (written) => written.resourceVersion !== resourceVersion && isOnlyOurs(written),
      })
      this.entry = detachedEntry(response)
      this.#metadata = this.entry.metadata()
    })
  }
}

/** The parts of an object that Keelson's patches to it leave alone. */
function contentOf(object: KubeObject): object {
  return { ...object, metadata: object.metadata.labels ?? null, status: null }
}

function hasStatusSubresource({ subresources }: Resource): boolean {
  return subresources.includes('status')
}

function isVersionOf({ group, kind }: Kind, gvk: string): boolean {
  const parts = gvk.split('/')
  return parts.at(-1) === kind && (parts.length === 3 ? parts[0] : '') === group
}
