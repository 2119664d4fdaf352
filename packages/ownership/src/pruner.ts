import { type Resource, UnknownKindError } from 'keelson/client'
import { checkKind, checkOptions, type Kind, ListReader, unstructured } from 'keelson/decoder'
import { detachedEntry, type Entry, type KindCache } from 'keelson/informer'
import { appliedBy } from './applied-fields.ts'
import type { Children } from './children.ts'
import { byParent, type Tie, tieTo, withoutMark } from './marks.ts'
import { OWNER_LABEL } from './names.ts'
import { type Access, groupKind, type Parent, type Policy } from './parent.ts'
import { Target } from './target.ts'

export interface PruneOptions {
  /** Namespaces, CRDs and volume claims take data with them, so they are pruned only if named here. */
  readonly include?: readonly Kind[]
}

export interface Pruned {
  readonly apiVersion: string
  readonly kind: string
  readonly namespace: string | undefined
  readonly name: string
}

const PRECIOUS = [
  'Namespace',
  'CustomResourceDefinition.apiextensions.k8s.io',
  'PersistentVolumeClaim',
  'PersistentVolume',
]

interface Found {
  readonly target: Target
  readonly entry: Entry
}

/** Finds a parent's children, to delete those that it no longer wants. */
export class Pruner {
  readonly #parent: Parent
  readonly #policy: Policy
  readonly #access: Access

  constructor(parent: Parent, policy: Policy, access: Access) {
    this.#parent = parent
    this.#policy = policy
    this.#access = access
  }

  /** Deletes what this controller applied for the parent before, and is not in `wanted`. */
  async prune(wanted: Children['wanted'], options: PruneOptions = {}): Promise<Pruned[]> {
    checkOptions('ctx.prune()', options, ['include'])
    const { include = [] } = options
    for (const kind of include) checkKind(kind, 'Each of "include"')
    const spared = PRECIOUS.filter((it) => !include.map(groupKind).includes(it))
    const noted = this.#parent.notedKinds()
    const pruned: Pruned[] = []
    const emptied: Kind[] = []
    // A kind that this run applied is looked for under that version, whose watch is open.
    const kinds = [...noted, ...this.#policy.owns].map((kind) => wanted.get(groupKind(kind))?.kind ?? kind)
    for (const kind of distinct(kinds)) {
      if (spared.includes(groupKind(kind))) continue
      const children = await this.#childrenIn(kind, false)
      const keep = wanted.get(groupKind(kind))?.keys
      let left = 0
      for (const { target, entry } of children?.found ?? []) {
        const isUnwanted = (tie: Tie, it: Entry): boolean =>
          tie !== 'retained' && !!appliedBy(this.#policy.names.fieldManager, it)
        if (keep?.has(entry.key)) continue
        if (await this.#onChild({ target, entry }, isUnwanted, (it) => target.delete(it))) {
          pruned.push({
            apiVersion: kind.apiVersion,
            kind: kind.kind,
            namespace: target.namespace || undefined,
            name: target.name,
          })
          this.#policy.prunedChildren.value++
        } else if (this.#tie(entry) === 'mark') left++
      }
      if (children && !children.cache.selective && !keep && left === 0) emptied.push(kind)
    }
    await this.#parent.dropNotes(emptied)
    return pruned
  }

  /** For a parent that is going: deletes its marked children, or with `orphan` unmarks them. */
  async releaseMarked(orphan: boolean): Promise<void> {
    const { reach, names } = this.#policy
    for (const kind of distinct([...this.#parent.notedKinds(), ...(reach === '*' ? [] : reach)])) {
      for (const child of (await this.#childrenIn(kind, true))?.found ?? []) {
        const unmark = (entry: Entry): Promise<unknown> =>
          child.target.write({
            verb: 'patch',
            patchType: 'merge',
            query: { fieldManager: names.fieldManager },
            body: { metadata: withoutMark(entry) },
          })
        await this.#onChild(
          child,
          (tie) => tie === 'mark',
          orphan ? unmark : (entry) => child.target.delete(entry),
        )
      }
    }
  }

  #tie(entry: Entry): Tie | undefined {
    const metadata = entry.metadata()
    return metadata.deletionTimestamp
      ? undefined
      : tieTo(this.#parent, this.#policy.names.fieldManager, entry, metadata)
  }

  /** Acts on a child if it qualifies, checking again whenever it turns out to have changed. */
  #onChild(
    { target, entry }: Found,
    qualifies: (tie: Tie, entry: Entry) => boolean,
    act: (entry: Entry) => Promise<unknown>,
  ): Promise<boolean> {
    return target.withFreshView(entry, async (current) => {
      const tie = current && this.#tie(current)
      if (!current || !tie || !qualifies(tie, current)) return false
      await act(current)
      return true
    })
  }

  /** The objects that claim this parent, or nothing if the kind is not served or cannot have children. */
  async #childrenIn(
    hinted: Kind,
    allMarked: boolean,
  ): Promise<{ cache: KindCache; found: Found[] } | undefined> {
    const { client, dependencies, signal } = this.#access
    const resource =
      client.discovery.resolved(hinted) ?? (await client.discovery.best(hinted.group, hinted.kind))
    if (!resource?.verbs.includes('watch')) return undefined
    const kind = resource.version === hinted.version ? hinted : unstructured(resource)
    const cache = dependencies.onKind(kind)
    const query = cache.queries.by(byParent, this.#parent.uid, '')
    dependencies.onQuery(kind, query)
    try {
      const entries =
        allMarked && cache.selective
          ? await this.#listMarked(cache, resource)
          : await cache.select(query, signal)
      return {
        cache,
        found: entries.map((entry) => ({
          entry,
          target: new Target(this.#access, kind, resource, cache, entry.key),
        })),
      }
    } catch (error) {
      // Discovery has only now learnt that this version is gone.
      if (error instanceof UnknownKindError && !client.discovery.resolved(kind))
        return this.#childrenIn(hinted, allMarked)
      throw error
    }
  }

  /** From the server, for a cache whose selectors may leave children out. */
  async #listMarked(cache: KindCache, resource: Resource): Promise<Entry[]> {
    const { client, signal } = this.#access
    const entries: Entry[] = []
    const query = { labelSelector: `${OWNER_LABEL}=${this.#parent.uid}` }
    for (const namespace of (resource.namespaced && cache.narrowing.namespaces) || ['']) {
      const reader = new ListReader((item) => entries.push(detachedEntry(item)))
      reader.push(await client.send({ resource, verb: 'list', namespace, query, metadataOnly: true, signal }))
      reader.finish()
    }
    return entries
  }
}

function distinct(kinds: readonly Kind[]): Iterable<Kind> {
  return new Map(kinds.map((kind) => [groupKind(kind), kind])).values()
}
