import { jsonEqual, KeelsonError, type Kind, UsageError } from 'keelson/decoder'
import {
  annotationsFit,
  type Carry,
  carryOf,
  formatCarry,
  hasOverflowed,
  isShallowEnough,
  MAX_ANNOTATION_BYTES,
  overflowMark,
  withCarryText,
} from './carry.ts'
import type { Fields } from './exact.ts'
import { type Loss, lossBetween, Restorer } from './merge.ts'
import { bodyOf, type Converter, Version } from './version.ts'

interface Leg {
  readonly from: Version
  readonly to: Version
  readonly there: Converter
  readonly back: Converter
}

/** An object without its annotation, and what that holds. */
interface Carrying {
  readonly object: Fields
  readonly carry: Carry
}

export const TOO_LARGE = `is past the ${MAX_ANNOTATION_BYTES / 1024} KiB that annotations may hold, or nested too deeply`

/** The body that an object of `leg.to` has in `leg.from`. A converter that fails here only makes all of it a loss. */
function bodyBack({ from, to, back }: Leg, object: Fields): Fields {
  try {
    return bodyOf(from.from(to, object, back))
  } catch {
    return {}
  }
}

/** Keeps as much as it can without hiding an edit, or breaking the schema. */
function restored(leg: Leg, converted: Fields, loss: Loss): Fields {
  const { apiVersion, kind, metadata } = converted
  const [generous, strict] = [true, false].map((it): Fields => {
    const body = new Restorer(it).restore(loss, bodyOf(converted), leg.to.schema) as Fields
    return { apiVersion, kind, metadata, ...body }
  }) as [Fields, Fields]
  if (jsonEqual(generous, strict)) return strict
  const harmless =
    leg.to.view(generous).issues.length <= leg.to.view(strict).issues.length &&
    jsonEqual(bodyBack(leg, generous), bodyBack(leg, strict))
  return harmless ? generous : strict
}

/** Restores what was carried for the version it goes to, and carries what that cannot hold. */
function travel({ object, carry }: Carrying, leg: Leg): Carrying {
  const { from, to, there } = leg
  const converted = to.from(from, object, there)
  const loss = carry.get(to.kind.version)
  const arrived = loss ? restored(leg, converted, loss) : converted
  const next = new Map(carry)
  next.delete(to.kind.version)
  next.set(from.kind.version, lossBetween(bodyOf(object), bodyBack(leg, arrived), from.schema))
  return { object: arrived, carry: next }
}

/** Converts between any two versions of one kind, by way of the hub. Objects are in the form of `toExact`. */
export class Versions {
  readonly hub: Version
  readonly all: readonly Version[]
  /** By the spoke's `apiVersion`. */
  readonly #toHub = new Map<unknown, Leg>()

  constructor(hub: Kind, spokes: readonly { kind: Kind; toHub: Converter; fromHub: Converter }[]) {
    this.hub = new Version(hub)
    for (const { kind, toHub, fromHub } of spokes)
      this.#toHub.set(kind.apiVersion, { from: new Version(kind), to: this.hub, there: toHub, back: fromHub })
    this.all = [this.hub, ...this.#toHub.values().map(({ from }) => from)]
  }

  /** Never changes `object`. Where what must be carried does not fit, the result has `overflowMark`. */
  convert(object: Fields, apiVersion: string): Fields {
    const [inward, outward] = [this.#legOf(object['apiVersion']), this.#legOf(apiVersion)]
    if (object['kind'] !== this.hub.kind.kind)
      throw new UsageError(
        `This conversion is for ${this.hub.kind.kind}, not ${JSON.stringify(object['kind'])}`,
      )
    if (inward === outward) return object
    // Writing this back would lose the rest of the object. So it is never stored, and no read can fail here.
    if (inward && hasOverflowed(object))
      throw new KeelsonError(
        `What ${inward.from.kind.version} cannot express ${TOO_LARGE}: use ${this.hub.kind.apiVersion}`,
      )
    let state: Carrying = { object: withCarryText(object, undefined), carry: carryOf(object) }
    if (inward) state = travel(state, inward)
    if (outward)
      state = travel(state, { from: outward.to, to: outward.from, there: outward.back, back: outward.there })
    const texts = isShallowEnough(state.carry) ? [formatCarry(state.carry)] : []
    for (const text of [...texts, overflowMark(object)]) {
      const result = withCarryText(state.object, text)
      if (text === undefined || annotationsFit(result)) return result
    }
    return state.object
  }

  /** `undefined` for the hub. */
  #legOf(apiVersion: unknown): Leg | undefined {
    const leg = this.#toHub.get(apiVersion)
    if (leg || apiVersion === this.hub.kind.apiVersion) return leg
    const known = this.all.map(({ kind }) => kind.apiVersion).join(', ')
    throw new UsageError(
      `${this.hub.kind.kind} has no version ${JSON.stringify(apiVersion)}; it has ${known}`,
    )
  }
}
