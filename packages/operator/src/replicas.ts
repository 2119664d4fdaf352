import { inPod } from 'keelson/client'
import {
  Election,
  electionRules,
  type LeaseOptions,
  type LeaseRule,
  type LeaseSettings,
  leaseSettings,
  Sharding,
  shardingRules,
} from 'keelson/coordination'
import { UsageError } from 'keelson/decoder'
import { type Assignment, type Controller, type Environment, EVERY_KEY } from 'keelson/reconciler'

export interface ReplicaOptions {
  /** Default: on in a Pod, and off elsewhere. Sharding uses the same namespace, name and timings. */
  readonly leaderElection?: boolean | LeaseOptions
}

interface Replicated extends ReplicaOptions {
  readonly name: string
  readonly controllers?: readonly Controller[]
}

export interface Replicas {
  assignmentFor(controller: Controller): Assignment
  problems(): string[]
  /** Never rejects. `release`: all work has ended, so the Leases may be given up at once. */
  stop(options: { release: boolean }): Promise<void>
}

function settingsOf({ name, leaderElection = true }: Replicated): LeaseSettings {
  if (typeof leaderElection === 'boolean') return leaseSettings(name, {})
  if (typeof leaderElection === 'object') return leaseSettings(name, leaderElection)
  throw new UsageError('"leaderElection" must be true, false or options such as { namespace }')
}

export function checkLeaderElection(options: Replicated): void {
  settingsOf(options)
}

/** The rules of the Role that the operator needs in a Pod, for its Leases. No `namespace` means the Pod's. */
export function leaseRules(options: Replicated): { namespace: string | undefined; rules: LeaseRule[] } {
  const { namespace, leaseName } = settingsOf(options)
  if (options.controllers?.some(({ runOn }) => runOn === 'shards'))
    return { namespace, rules: shardingRules() }
  // A controller that needs a leader may be added at run time.
  return { namespace, rules: options.leaderElection === false ? [] : electionRules(leaseName) }
}

/** Touches no Lease until a controller needs one. `fail` is told if leadership is lost. */
export function startReplicas(
  options: Replicated,
  environment: Environment,
  fail: (error: Error) => void,
): Replicas {
  const settings = settingsOf(options)
  const election = (options.leaderElection ?? inPod()) ? new Election(environment, settings, fail) : undefined
  const sharding = new Sharding(environment, settings)
  return {
    assignmentFor(controller) {
      if (controller.runOn === 'shards') return sharding.assignmentFor(controller)
      return controller.runOn === 'leader' && election ? election : EVERY_KEY
    },
    problems: () => [...(election?.problems() ?? []), ...sharding.problems()],
    async stop({ release }) {
      await Promise.all([election?.stop(release), sharding.stop(release)])
    },
  }
}
