import { admission } from './admission.ts'
import { churn } from './churn.ts'
import { converge } from './converge.ts'
import { events } from './events.ts'
import { idle } from './idle.ts'
import { kinds } from './kinds.ts'
import { latency } from './latency.ts'
import { paths } from './paths.ts'
import { queue } from './queue.ts'
import { scale } from './scale.ts'
import { sharding } from './sharding.ts'
import { sync } from './sync.ts'
import { verbs } from './verbs.ts'

/** In the order that they run and are reported. */
export const scenarios = {
  sync,
  events,
  converge,
  latency,
  queue,
  idle,
  kinds,
  scale,
  paths,
  verbs,
  churn,
  admission,
  sharding,
}
export type ScenarioName = keyof typeof scenarios
