import { type Assignment, type Controller, type Environment, EVERY_KEY } from 'keelson/reconciler'

export interface ReplicaOptions {
  readonly leaderElection?: false
}

export interface Replicas {
  assignmentFor(controller: Controller): Assignment
  problems(): string[]
  /** Never rejects. `release`: all work has ended, so the Leases may be given up at once. */
  stop(options: { release: boolean }): Promise<void>
}

export function checkLeaderElection(_options: ReplicaOptions): void {}

export function startReplicas(
  _options: ReplicaOptions,
  _environment: Environment,
  _fail: (error: Error) => void,
): Replicas {
  return { assignmentFor: () => EVERY_KEY, problems: () => [], stop: async () => {} }
}
