import {
  checkOptions,
  decode,
  InvalidObjectError,
  isRecord,
  jsonEqual,
  KeelsonError,
  type Kind,
  schemaOf,
  UsageError,
} from 'keelson/decoder'
import { CARRY_ANNOTATION, type Conversion, isConversion } from 'keelson/webhook'

export interface RoundTripOptions {
  /** Objects for each version and direction. Default: 200. */
  readonly runs?: number
  /** Default: 1, so that a check gives the same result every time. */
  readonly seed?: number
  /**
   * The paths that may survive only in the annotation. If this is given, any other fails the check.
   * Default: those that the converters leave out or set to a constant, but none whose value they alter.
   */
  readonly carried?: readonly string[]
}

export interface RoundTripReport {
  /** Every path that survives only in the annotation, such as `spec.schemas[*].storage`. */
  readonly carried: readonly string[]
  /** The same paths, by the trip that needs them: `'v2 -> v1 -> v2'`. */
  readonly trips: Readonly<Record<string, readonly string[]>>
}

/** An object that does not come through a conversion. */
export class RoundTripError extends KeelsonError {
  /** The smallest one that was found. */
  readonly object: unknown

  constructor(message: string, object: unknown, options?: ErrorOptions) {
    super(`${message}\nThe smallest such object: ${JSON.stringify(object, undefined, 2)}`, options)
    this.object = object
  }
}

/** A converter may change labels and annotations, and no annotation would bring those back. */
const METADATA = { name: 'example', labels: { a: 'b' }, annotations: { c: 'd' } }

type Fields = Record<string, unknown>

interface Difference {
  readonly path: string
  /** What took the place of a value. Unset where one was only left out or added. */
  readonly replacement?: unknown
}

const pathsOf = (found: readonly Difference[]): string =>
  [...new Set(found.map(({ path }) => path))].join(', ')

/** Where two values differ. An item that has no counterpart counts for its list. */
function differences(a: unknown, b: unknown, path: string): Difference[] {
  if (jsonEqual(a, b)) return []
  if (Array.isArray(a) && Array.isArray(b))
    return a.length === b.length
      ? a.flatMap((item, at) => differences(item, b[at], `${path}[*]`))
      : [{ path: `${path}[*]` }]
  // A spec or status that is absent as a whole is still named by its fields.
  const [first, second] = /^(?:spec|status)$/.test(path) ? [a ?? {}, b ?? {}] : [a, b]
  if (!isRecord(first) || !isRecord(second)) return [{ path, replacement: a === undefined ? undefined : b }]
  const fields = new Set([...Object.keys(first), ...Object.keys(second)])
  return [...fields].flatMap((field) =>
    differences(first[field], second[field], path ? `${path}.${field}` : field),
  )
}

/** Why `kind` rejects an object, if it does. */
function rejection(kind: Kind, object: Fields): InvalidObjectError | undefined {
  try {
    decode(kind, JSON.stringify(object))
    return undefined
  } catch (error) {
    if (error instanceof InvalidObjectError) return error
    throw error
  }
}

/** Throws unless `object` comes back as it was. Gives what would come back, but for the annotation. */
function travel({ versions }: Conversion, object: Fields, from: Kind, to: Kind): Fields {
  const there = versions.convert(object, to.apiVersion)
  const invalid = rejection(to, there)
  if (invalid) throw new Error(`In ${to.version} it is not valid: ${invalid.message}`)
  const { metadata, ...back } = versions.convert(there, from.apiVersion)
  const changed = differences(object, { ...back, metadata: withoutCarry(metadata) }, '')
  if (changed.length > 0) throw new Error(`It comes back changed at ${pathsOf(changed)}`)
  const bare = versions.convert({ ...there, metadata: withoutCarry(there['metadata']) }, from.apiVersion)
  return { ...bare, metadata: object['metadata'] }
}

function withoutCarry(metadata: unknown): Fields {
  const { annotations: all, ...rest } = metadata as { annotations?: Fields }
  const { [CARRY_ANNOTATION]: _carry, ...annotations } = all ?? {}
  return Object.keys(annotations).length > 0 ? { ...rest, annotations } : rest
}

async function checkTrip(
  conversion: Conversion,
  from: Kind,
  to: Kind,
  options: RoundTripOptions,
): Promise<[string, string[]]> {
  const [fc, { valuesOf }] = await Promise.all([import('fast-check'), import('./round-trip-values.ts')])
  const { runs = 200, seed = 1, carried: allowed } = options
  const trip = `${from.version} -> ${to.version} -> ${from.version}`
  const { properties: { spec, status } = {} } = schemaOf(from)
  const bodies = valuesOf({
    type: 'object',
    required: ['spec'],
    properties: { ...(spec && { spec }), ...(status && { status }) },
  })
  const identity = { apiVersion: from.apiVersion, kind: from.kind, metadata: METADATA }
  const carried = new Set<string>()
  let skipped: InvalidObjectError | undefined
  const isAllowed = (path: string): boolean =>
    allowed?.some((it) => path === it || path.startsWith(`${it}.`) || path.startsWith(`${it}[`)) ?? true
  /** What a version cannot express comes back as one constant, if at all. Any other value was computed. */
  const constants = new Map<string, unknown>()
  const isComputed = ({ path, replacement }: Difference): boolean => {
    if (replacement === undefined) return false
    if (!constants.has(path)) constants.set(path, replacement)
    return !jsonEqual(constants.get(path), replacement)
  }
  const objects = bodies.map((body): Fields => ({ ...identity, ...(body as Fields) }))
  /** Shrinking goes on only from a failure, so the last one is the smallest. */
  let failure: RoundTripError | undefined
  const property = fc.property(objects, (object) => {
    const invalid = rejection(from, object)
    if (invalid) {
      skipped = invalid
      throw new fc.PreconditionFailure()
    }
    try {
      const bare = travel(conversion, object, from, to)
      const lost = differences(object, bare, '')
      const unexpected = lost.filter(({ path }) => !isAllowed(path))
      if (unexpected.length > 0) throw new Error(`Only the annotation keeps ${pathsOf(unexpected)}`)
      if (!allowed && lost.length > 0) {
        // What is merely lost is gone after one trip, so a second changes nothing more.
        const drift = differences(bare, travel(conversion, bare, from, to), '')
        const altered = [...lost.filter(isComputed), ...drift]
        if (altered.length > 0)
          throw new Error(
            `Without the annotation it comes back changed at ${pathsOf(altered)}. Mend the converters, or list that in "carried"`,
          )
      }
      for (const { path } of lost) carried.add(path)
    } catch (cause) {
      const what = cause instanceof Error ? cause.message : String(cause)
      throw (failure = new RoundTripError(`${from.kind} ${trip}: ${what}`, object, { cause }))
    }
  })
  await fc.assert(property, { numRuns: runs, seed }).catch((cause: unknown) => {
    const why = skipped?.message ?? String(cause)
    throw failure ?? new UsageError(`Cannot generate enough valid objects of ${from.gvk}: ${why}`, { cause })
  })
  return [trip, [...carried].sort()]
}

/**
 * Generates valid objects of every version, and converts each to the hub or from it, and back. Rejects with
 * `RoundTripError` if a converter throws, makes an invalid object, or an object comes back changed.
 */
export async function checkRoundTrip(
  conversion: Conversion,
  options: RoundTripOptions = {},
): Promise<RoundTripReport> {
  if (!isConversion(conversion)) throw new UsageError('checkRoundTrip() takes what conversion() returns')
  checkOptions('checkRoundTrip()', options, ['runs', 'seed', 'carried'])
  if (options.runs !== undefined && !(Number.isInteger(options.runs) && options.runs > 0))
    throw new UsageError('"runs" must be a whole number from 1')
  const { hub, spokes } = conversion
  const trips: [string, string[]][] = []
  for (const { kind } of spokes)
    trips.push(
      await checkTrip(conversion, hub, kind, options),
      await checkTrip(conversion, kind, hub, options),
    )
  return {
    carried: [...new Set(trips.flatMap(([, paths]) => paths))].sort(),
    trips: Object.fromEntries(trips),
  }
}
