/**
 * Which keys this replica may work on. An object is named `namespace/name`, with an empty namespace if it
 * is cluster-scoped, and a task `/name`. Several controllers may claim one name at once.
 */
export interface Assignment {
  /** Whether a run may start now. If so, the name stays with this replica until `release`, or until all is lost. */
  claim(name: string): boolean
  release(name: string): void
  /** Whether the name is this replica's, so that its changes are worth queueing. */
  owns(name: string): boolean
  /** Called just before each write of a run. Throws if another replica may have the name by now. */
  assertHeld(name: string): void
  /** Whether the name is or is about to be this replica's. Without this, all bodies are cached. */
  readonly needsBody?: (name: string) => boolean
  subscribe(listener: AssignmentListener): Disposable
}

export interface AssignmentListener {
  /** What `owns` says has changed. `gained` is true of each name that has become this replica's. */
  changed(gained: (name: string) => boolean): void
  /** Every claim is void: the runs in progress are aborted with this reason. */
  lost(reason: Error): void
}

/** For one replica, or a controller that runs on all of them. */
export const EVERY_KEY: Assignment = Object.freeze({
  claim: () => true,
  release() {},
  owns: () => true,
  assertHeld() {},
  subscribe: () => ({ [Symbol.dispose]() {} }),
})
