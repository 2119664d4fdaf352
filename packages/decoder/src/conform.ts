import type { StandardSchemaV1 } from '@standard-schema/spec'
import { type FieldIssue, InvalidObjectError, UsageError } from './errors.ts'
import { cloneJson } from './json.ts'
import { displayName, isRecord, type ObjectMeta, setField } from './object.ts'

interface Schemas {
  readonly kind: string
  readonly spec?: StandardSchemaV1 | undefined
  readonly status?: StandardSchemaV1 | undefined
}

type Fields = Record<string, unknown>
type Issues = readonly StandardSchemaV1.Issue[]

/** Lays a schema's output over the stored value, so that defaults appear and unknown fields stay. */
function overlay(holder: object, field: string | number, stored: unknown, output: unknown): void {
  if (Array.isArray(output) && Array.isArray(stored) && stored.length === output.length) {
    for (let at = 0; at < output.length; at++) {
      if (stored[at] !== output[at]) overlay(stored, at, stored[at], output[at])
    }
  } else if (isRecord(output) && isRecord(stored) && stored !== Object.prototype) {
    for (const inner in output) {
      const was = stored[inner]
      const value = output[inner]
      if (was !== value) overlay(stored, inner, was, value)
    }
  } else if (output !== undefined) {
    // A default is copied, since the view is frozen and the schema's own value must not be.
    setField(holder, String(field), cloneJson(output))
  }
}

function validate(schema: StandardSchemaV1, value: unknown): StandardSchemaV1.Result<unknown> {
  const result = schema['~standard'].validate(value)
  if (!(result instanceof Promise)) return result
  result.catch(() => {})
  throw new UsageError(
    'A schema must be synchronous: remove its async refinement or transform, or what throws in it',
  )
}

function conformSpec(schema: StandardSchemaV1, object: Fields): Issues {
  let result = validate(schema, object['spec'])
  // A spec whose fields are all optional may be left out.
  if (result.issues && object['spec'] === undefined) result = validate(schema, {})
  if (result.issues) return result.issues
  overlay(object, 'spec', object['spec'], result.value)
  return []
}

const keyOf = (step: PropertyKey | StandardSchemaV1.PathSegment): PropertyKey =>
  typeof step === 'object' ? step.key : step

/** Zod can make the fields optional, and then fills in defaults though others are missing. */
function withOptionalFields(schema: StandardSchemaV1): StandardSchemaV1 {
  try {
    return (schema as { partial?: () => StandardSchemaV1 }).partial?.() ?? schema
  } catch {
    // It refuses for an object that has a refinement.
    return schema
  }
}

/** A status is filled in over time, so none of its top-level fields is required. */
function conformStatus(schema: StandardSchemaV1, object: Fields): Issues {
  if (!isRecord(object['status'])) return []
  const { conditions: _conditions, observedGeneration: _observed, ...status } = object['status']
  const result = validate(schema, status)
  if (result.issues) {
    return result.issues.filter(
      ({ path }) => path?.[0] === undefined || Object.hasOwn(status, keyOf(path[0])),
    )
  }
  overlay(object, 'status', object['status'], result.value)
  return []
}

function describe(part: string, issues: Issues): FieldIssue[] {
  return issues.map(({ path = [], message }) => {
    const steps = path.map(keyOf).map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`))
    return { path: part + steps.join(''), message }
  })
}

/** The `conform` of a kind with these schemas. */
export function conformTo({ kind, spec, status }: Schemas): (object: Fields) => void {
  status &&= withOptionalFields(status)
  return (object) => {
    const specIssues = spec ? conformSpec(spec, object) : []
    const statusIssues = status ? conformStatus(status, object) : []
    if (specIssues.length + statusIssues.length === 0) return
    throw new InvalidObjectError(`${kind} ${displayName((object['metadata'] ?? {}) as ObjectMeta)}`, [
      ...describe('spec', specIssues),
      ...describe('status', statusIssues),
    ])
  }
}
