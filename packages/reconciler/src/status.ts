import {
  checkOptions,
  type Condition,
  isRecord,
  jsonEqual,
  type Kind,
  mergePatchBetween,
  parseJson,
  stringifyJson,
  UsageError,
} from 'keelson/decoder'
import type { ConditionUpdate } from './context.ts'
import { truncateBytes } from './events.ts'

type Fields = Record<string, unknown>
type Wanted = Pick<Condition, 'type' | 'status' | 'reason' | 'message'>

const REASON = /^[A-Za-z]([\w,:]*\w)?$/

export function checkReason(reason: unknown): asserts reason is string {
  if (typeof reason !== 'string' || !REASON.test(reason)) {
    throw new UsageError(
      `A reason must be one word in CamelCase, such as "ImageMissing", not ${JSON.stringify(reason)}`,
    )
  }
}

/** What one run wants of its object's status. It is laid over whichever version is current when it is written. */
export class StatusChanges {
  readonly #kind: Kind
  /** Of the object that the run was given, not of a later one that it has not seen. */
  readonly #generation: number | undefined
  /** `null` removes a field. */
  #fields: Fields = {}
  readonly #conditions = new Map<string, Wanted>()

  constructor(kind: Kind, generation: number | undefined) {
    if (kind.definition && !kind.definition.status)
      throw new UsageError(`${kind.kind} has no status in its definition`)
    this.#kind = kind
    this.#generation = generation
  }

  set(fields: object): void {
    if (!isRecord(fields)) throw new UsageError('ctx.setStatus() takes an object')
    const removed = Object.keys(fields).map((name) => [name, null] as const)
    this.#fields = {
      ...this.#fields,
      ...Object.fromEntries(removed),
      ...(parseJson(stringifyJson(fields)) as Fields),
    }
  }

  setCondition(update: ConditionUpdate): void {
    checkOptions('ctx.setCondition()', update, [
      'type',
      'status',
      'reason',
      'message',
      'lastTransitionTime',
      'observedGeneration',
    ])
    const { type, message = '' } = update
    const status = update.status === true ? 'True' : update.status === false ? 'False' : update.status
    if (typeof type !== 'string' || type === '' || !['True', 'False', 'Unknown'].includes(status)) {
      throw new UsageError('A condition needs a type, and a status of true, false or "Unknown"')
    }
    const word = type.replace(/^.*\//, '').replaceAll(/\W/g, '')
    const reason = update.reason ?? { True: word, False: `Not${word}`, Unknown: 'Unknown' }[status]
    checkReason(reason)
    this.#conditions.set(type, { type, status, reason, message: truncateBytes(message, 32_768) })
  }

  /** Says that the status is about the generation that the run was given. Only a defined kind surely has the field. */
  observeGeneration(): void {
    if (this.#kind.definition && this.#generation !== undefined)
      this.#fields['observedGeneration'] = this.#generation
  }

  /** The merge patch for this status, if it needs one. Generations mean nothing where a status write raises them. */
  patchFor(current: unknown, hasSubresource: boolean): Fields | undefined {
    const before = isRecord(current) ? current : {}
    const after = { ...before, ...this.#fields }
    if (!hasSubresource) after['observedGeneration'] = before['observedGeneration']
    if (this.#conditions.size > 0)
      after['conditions'] = this.#mergeConditions(after['conditions'], hasSubresource)
    const patch = mergePatchBetween(before, after)
    return jsonEqual(patch, {}) ? undefined : patch
  }

  #mergeConditions(current: unknown, withGeneration: boolean): Condition[] {
    const conditions = Array.isArray(current) ? [...(current as Condition[])] : []
    for (const wanted of this.#conditions.values()) {
      const at = conditions.findIndex((it) => it?.type === wanted.type)
      const old = conditions[at]
      const same =
        old?.status === wanted.status &&
        old.reason === wanted.reason &&
        (old.message ?? '') === wanted.message
      // Another program's kind may not store a condition's generation, which must not cost a write per run.
      const dropsGeneration = old?.observedGeneration === undefined && !this.#kind.definition
      const observedGeneration = withGeneration ? this.#generation : undefined
      if (same && (dropsGeneration || old.observedGeneration === observedGeneration)) continue
      const lastTransitionTime =
        (old?.status === wanted.status && old.lastTransitionTime) ||
        `${new Date().toISOString().slice(0, 19)}Z`
      conditions[at === -1 ? conditions.length : at] = {
        ...old,
        ...wanted,
        observedGeneration,
        lastTransitionTime,
      }
    }
    return conditions
  }
}
