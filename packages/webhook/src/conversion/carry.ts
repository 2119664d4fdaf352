import { fieldAt, KeelsonError } from 'keelson/decoder'
import { CARRY_ANNOTATION } from '../names.ts'
import { canonical, type Fields, isStruct, parseExact } from './exact.ts'
import type { Loss } from './merge.ts'

/** By version: what an object has there, and the version that it is shown in cannot express. */
export type Carry = ReadonlyMap<string, Loss>

/** The API server's limit on all of an object's annotations, keys included. */
export const MAX_ANNOTATION_BYTES = 256 * 1024
/** Deeper than any object that a schema describes, and shallow enough to walk by recursion. */
const MAX_DEPTH = 200
/** An annotation may restore nothing but the body of an object. */
export const IDENTITY_FIELDS: readonly string[] = ['apiVersion', 'kind', 'metadata']

export class DamagedCarryError extends KeelsonError {}

export function carryText(object: object | undefined): string | undefined {
  return fieldAt(object, ['metadata', 'annotations', CARRY_ANNOTATION]) as string | undefined
}

/** Stands in for a carry that does not fit. It names the object, so that it means nothing on another. */
export function overflowMark(object: object): string {
  return JSON.stringify({ tooLarge: fieldAt(object, 'metadata.uid') ?? '' })
}

export function hasOverflowed(object: object): boolean {
  return carryText(object) === overflowMark(object)
}

/** Whether a converted object may have lost something: it has the mark, or no room even for that. */
export function mayHaveOverflowed(object: Fields): boolean {
  if (carryText(object) !== undefined) return hasOverflowed(object)
  return !annotationsFit(withCarryText(object, overflowMark(object)))
}

function isShallow(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return true
  return depth > 0 && Object.values(value).every((inner) => isShallow(inner, depth - 1))
}

/** Whether `parseCarry` would take it back. */
export function isShallowEnough(carry: Carry): boolean {
  return isShallow(Object.fromEntries(carry), MAX_DEPTH)
}

function isLoss(value: unknown): value is Loss {
  const isBody = (part: unknown): boolean =>
    isStruct(part) && !IDENTITY_FIELDS.some((it) => Object.hasOwn(part, it))
  return (
    isStruct(value) &&
    Object.keys(value).length === 2 &&
    isBody(value['original']) &&
    isBody(value['converted'])
  )
}

/** Throws `DamagedCarryError`. */
export function parseCarry(text: string): Carry {
  let parsed: unknown
  try {
    parsed = parseExact(text)
  } catch {
    throw new DamagedCarryError('it is not JSON')
  }
  if (!isStruct(parsed) || !isShallow(parsed, MAX_DEPTH) || !Object.values(parsed).every(isLoss))
    throw new DamagedCarryError('it is not in the form that Keelson writes')
  return new Map(Object.entries(parsed as Record<string, Loss>))
}

/** What an object carries. A damaged annotation carries nothing, so it cannot make the object unreadable. */
export function carryOf(object: object | undefined): Carry {
  const text = carryText(object)
  try {
    return text === undefined ? new Map() : parseCarry(text)
  } catch {
    return new Map()
  }
}

/** Equal carries give equal text. An empty one gives none. */
export function formatCarry(carry: Carry): string | undefined {
  const kept = [...carry].filter(
    ([, loss]) => Object.keys({ ...loss.original, ...loss.converted }).length > 0,
  )
  return kept.length > 0 ? canonical(Object.fromEntries(kept)) : undefined
}

/** A copy of `object` with this text in the annotation, or without it. */
export function withCarryText(object: Fields, text: string | undefined): Fields {
  const { annotations: old, ...metadata } = (object['metadata'] ?? {}) as { annotations?: Fields }
  const { [CARRY_ANNOTATION]: _old, ...annotations } = old ?? {}
  const all = text === undefined ? annotations : { ...annotations, [CARRY_ANNOTATION]: text }
  return { ...object, metadata: Object.keys(all).length > 0 ? { ...metadata, annotations: all } : metadata }
}

export function annotationsFit(object: Fields): boolean {
  const annotations = Object.entries(fieldAt(object, 'metadata.annotations') ?? {}).flat()
  return (
    annotations.reduce((sum: number, it) => sum + Buffer.byteLength(String(it)), 0) <= MAX_ANNOTATION_BYTES
  )
}
