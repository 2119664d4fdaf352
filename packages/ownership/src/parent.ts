import type { Client } from 'keelson/client'
import type { Kind, OwnerReference } from 'keelson/decoder'
import type { Cell } from 'keelson/metrics'
import type { Dependencies, Echoes } from 'keelson/watch-manager'
import type { WriterNames } from './names.ts'

/** Whose children they are: the object being reconciled, or a task. */
export interface Parent {
  readonly uid: string
  /** `Kind.group/namespace/name`: the same for a namesake, and under every API version. */
  readonly identity: string
  /** Empty if the parent is not confined to one. */
  readonly namespace: string
  /** Absent for a task, whose children are all marked. */
  readonly reference: OwnerReference | undefined
  /** The kinds in which it is recorded as perhaps having children. */
  notedKinds(): readonly Kind[]
  /** Stores the kind, and if asked the finalizer, unless they are there. Comes before the child's write. */
  note(kind: Kind, finalizer: boolean): Promise<void>
  dropNotes(kinds: readonly Kind[]): Promise<void>
}

/** What holds for all the parents of one controller. */
export interface Policy {
  readonly names: WriterNames
  readonly owns: readonly Kind[]
  readonly reach: readonly Kind[] | '*'
  readonly skippedWrites: Cell
  readonly prunedChildren: Cell
}

/** For each child whose applied body the server normalises: that body, and what came of it. */
export type Normalised = Map<string, { readonly body: string; readonly result: string }>

/** One run's means of touching objects. */
export interface Access {
  readonly client: Client
  readonly signal: AbortSignal
  readonly dependencies: Dependencies
  readonly echoes: Echoes
  /** Lasts from run to run. */
  readonly normalised: Normalised
}

/** The same for all versions of a kind. */
export function groupKind({ group, kind }: Pick<Kind, 'group' | 'kind'>): string {
  return group ? `${kind}.${group}` : kind
}
