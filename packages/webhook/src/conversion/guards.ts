import { AlreadyExistsError, InvalidError } from 'keelson/client'
import {
  declareKind,
  type Draft,
  type FieldIssue,
  fieldsEqual,
  InvalidObjectError,
  jsonEqual,
  type Kind,
  schemaOf,
  type Unstructured,
  unstructured,
} from 'keelson/decoder'
import {
  type AdmissionRequest,
  type AdmissionWebhook,
  Denied,
  mutating,
  validating,
} from '../admission/definition.ts'
import type { Call } from '../admission/request.ts'
import { CARRY_ANNOTATION } from '../names.ts'
import {
  type Carry,
  carryOf,
  carryText,
  DamagedCarryError,
  formatCarry,
  hasOverflowed,
  mayHaveOverflowed,
  parseCarry,
  withCarryText,
} from './carry.ts'
import { type Fields, isStruct, own, toExact } from './exact.ts'
import type { Loss } from './merge.ts'
import { finishApply, MAY_OMIT } from './omissions.ts'
import { repeatsIn } from './shape.ts'
import { bodyOf, type Version } from './version.ts'
import { TOO_LARGE, type Versions } from './versions.ts'

// The API server does not validate what a conversion returns, and a converter never sees the old object.
// These admission webhooks make up for both.

const refusal = (message: string): Denied => new Denied(message, { code: 422 })
const tooLarge = (version: unknown): Denied =>
  refusal(`What ${String(version)} cannot express of this object ${TOO_LARGE}`)
const describe = ({ path, message }: FieldIssue): string => `${path}: ${message}`

/** Whether the hub has CEL rules, which only the API server can check. */
export function needsServerCheck(hub: Kind): boolean {
  const spec = hub.definition && schemaOf(hub).properties?.['spec']
  return JSON.stringify(spec ?? {}).includes('"x-kubernetes-validations":')
}

function checkedCarry(text: string, versions: Versions, inherited: Carry): Carry {
  try {
    const carry = parseCarry(text)
    const isKnown = (version: string): boolean =>
      inherited.has(version) || versions.all.some(({ kind }) => kind.version === version)
    if (!carry.keys().every(isKnown)) throw new DamagedCarryError('it names a version that does not exist')
    return carry
  } catch (error) {
    throw refusal(`The annotation ${CARRY_ANNOTATION} is damaged: ${(error as Error).message}. Leave it out`)
  }
}

/** Refuses the faults that a write brings to the object in `target`; those that it had already may stay. */
function checkIn(target: Version, converted: Fields, old: (() => Fields) | undefined): void {
  const issuesOf = (it: Fields): FieldIssue[] => [...target.view(it).issues, ...repeatsIn(it, target.schema)]
  let issues = issuesOf(converted)
  if (issues.length === 0) return
  const known = new Set(old && issuesOf(old()).map(describe))
  issues = issues.filter((it) => !known.has(describe(it)))
  if (issues.length > 0)
    throw refusal(new InvalidObjectError(`In ${target.kind.apiVersion}, the object`, issues).message)
}

/** An object that a converter throws on would fail every list in that version. */
function convertOrRefuse(versions: Versions, object: Fields, apiVersion: string): Fields {
  try {
    return versions.convert(object, apiVersion)
  } catch (error) {
    throw refusal(
      `It cannot be converted to ${apiVersion}: ${error instanceof Error ? error.message : String(error)}`,
    )
  }
}

/** Whether each part of `value` is as in one of `models`. */
function isAmong(value: unknown, models: readonly unknown[]): boolean {
  if (models.some((it) => jsonEqual(it, value))) return true
  const structs = models.filter(isStruct)
  if (!isStruct(value) || structs.length === 0) return false
  const inner = (field: string): unknown[] => structs.map((it) => own(it, field))
  return Object.keys(Object.assign({}, value, ...structs) as Fields).every((field) =>
    isAmong(own(value, field), inner(field)),
  )
}

/**
 * An annotation may add only what the version of `source` cannot show. Otherwise that version's rules would
 * check one value, and the readers of the other get another.
 */
function checkAgreement(versions: Versions, source: Fields, restored: Fields): void {
  const bare = (object: Fields, like: Fields): Fields =>
    convertOrRefuse(versions, withCarryText(object, undefined), like['apiVersion'] as string)
  const models = [source, bare(bare(source, restored), source)].map(bodyOf)
  if (!isAmong(bodyOf(bare(restored, source)), models))
    throw refusal(`The annotation ${CARRY_ANNOTATION} contradicts the object. Leave it out`)
}

/** For a create, gives the object as the hub has it. */
function checkWrite(versions: Versions, written: Unstructured, stored: Unstructured | undefined): Fields {
  const [object, old] = [toExact(written), stored && toExact(stored)]
  const { hub } = versions
  const isHub = written.apiVersion === hub.kind.apiVersion
  if (old && (isHub ? hasOverflowed(old) : mayHaveOverflowed(old))) throw tooLarge(written.apiVersion)
  // A change of labels or finalizers alone must go through, whatever the converters make of the object.
  const isSame =
    stored &&
    jsonEqual(bodyOf(object), bodyOf(old!)) &&
    fieldsEqual(written.metadata, stored.metadata, 'annotations')
  if (isSame) return object
  const text = carryText(object)
  const inherited = carryOf(old)
  const changed = text !== undefined && text !== carryText(old)
  const carry = changed ? checkedCarry(text, versions, inherited) : undefined
  let inHub = object
  for (const target of versions.all) {
    const { apiVersion, version } = target.kind
    if (apiVersion === written.apiVersion) continue
    const before = old && ((): Fields => versions.convert(old, apiVersion))
    const converted = convertOrRefuse(versions, object, apiVersion)
    // A stored object that is too large already loses nothing by a write in the hub's version.
    const wasTooLarge = (): boolean => isHub && !!before && mayHaveOverflowed(before())
    if (mayHaveOverflowed(converted) && !wasTooLarge()) throw tooLarge(apiVersion)
    if (target === hub || carry?.has(version)) checkIn(target, converted, before)
    if (!old && carry?.has(version)) checkAgreement(versions, target === hub ? object : inHub, converted)
    if (target === hub) inHub = converted
  }
  return inHub
}

async function askServer(hub: Kind, object: Fields, { client }: AdmissionRequest): Promise<void> {
  const { name, namespace, labels, annotations } = (object as Unstructured).metadata
  try {
    const body = { ...bodyOf(object), metadata: { name, namespace, labels, annotations } }
    await client.create(unstructured(hub), body, { dryRun: true })
  } catch (error) {
    if (error instanceof InvalidError)
      throw refusal(
        `With what ${CARRY_ANNOTATION} holds, it is not valid in ${hub.apiVersion}: ${error.message}`,
      )
    if (!(error instanceof AlreadyExistsError)) throw error
  }
}

function withoutStatus({ original, converted }: Loss): Loss {
  const [{ status: _was, ...was }, { status: _came, ...came }] = [original, converted]
  return { original: was, converted: came }
}

/** What the annotation of a new object restores now. Any other part could take effect after an edit, unchecked. */
function inEffect(versions: Versions, object: Fields, text: string): Carry {
  const brought = checkedCarry(text, versions, new Map())
  const stops = versions.all
    .filter(({ kind }) => brought.has(kind.version))
    .map(({ kind }) => kind.apiVersion)
  const trip = stops.flatMap((it) => [it, object['apiVersion'] as string])
  const back = trip.reduce((at, apiVersion) => convertOrRefuse(versions, at, apiVersion), object)
  if (mayHaveOverflowed(back)) throw tooLarge(object['apiVersion'])
  return new Map([...carryOf(back)].filter(([version]) => brought.has(version)))
}

/** On an update the annotation is the stored object's, whether the client dropped it or sent a stale one. */
function keepCarry(versions: Versions, draft: Draft<Unstructured>, request: AdmissionRequest): void {
  const { oldObject: old } = request
  const sent = carryText(draft)
  if (sent === carryText(old)) return
  let text = formatCarry(carryOf(old))
  if (sent !== undefined && old) {
    checkWrite(versions, draft, old)
    request.warn(
      `The annotation ${CARRY_ANNOTATION} is kept by the operator, so the change to it was ignored`,
    )
  } else if (sent !== undefined) {
    // The server drops the status of a new object, and the annotation must not bring one in.
    const carry = [...inEffect(versions, toExact((request as Call).wire.object!), sent)]
    text = formatCarry(new Map(carry.map(([version, loss]) => [version, withoutStatus(loss)])))
  }
  if (text !== undefined) (draft.metadata.annotations ??= {})[CARRY_ANNOTATION] = text
  else delete draft.metadata.annotations?.[CARRY_ANNOTATION]
}

const hasAnnotation = (object: string): string =>
  `${object} != null && has(${object}.metadata.annotations) && '${CARRY_ANNOTATION}' in ${object}.metadata.annotations`
const ANNOTATED = `[object, oldObject].exists(o, ${hasAnnotation('o')})`
const OVERFLOWED = `${hasAnnotation('oldObject')} && oldObject.metadata.annotations['${CARRY_ANNOTATION}'].startsWith('{"tooLarge"')`

/** `name` is the CRD's. A write in the hub's version that carries nothing works while the operator is down. */
export function guardsOf(versions: Versions, name: string, plural: string): AdmissionWebhook[] {
  const hub = versions.hub.kind
  const subject = declareKind<Unstructured>({ apiVersion: hub.apiVersion, kind: hub.kind, plural })
  const all = versions.all.map(({ kind }) => kind.version)
  const asksServer = needsServerCheck(hub)
  const check = (object: Unstructured, request: AdmissionRequest): unknown => {
    const inHub = checkWrite(versions, object, request.oldObject)
    const brought =
      !request.oldObject && object.apiVersion !== hub.apiVersion && carryOf(object).has(hub.version)
    return asksServer && brought ? askServer(hub, inHub, request) : undefined
  }
  // A controller's status writes are spared the call, unless they would store a view that has lost something.
  const concernsHub = `has(request.subResource) && request.subResource != '' ? ${OVERFLOWED} : ${ANNOTATED}`
  return [
    {
      ...mutating(subject, (draft, request) => keepCarry(versions, draft, request), {
        name: `carry.${name}`,
      }),
      exactly: { versions: all, condition: ANNOTATED },
    },
    {
      ...mutating(subject, (draft, request) => finishApply(versions, draft, (request as Call).wire), {
        name: `apply.${name}`,
        operations: ['UPDATE'],
        status: true,
        failurePolicy: 'Ignore',
      }),
      exactly: { versions: all, condition: MAY_OMIT },
    },
    {
      ...validating(subject, check, { name: `carry.${name}`, status: true }),
      exactly: {
        versions: all,
        condition: `request.kind.version != '${hub.version}' || (${concernsHub})`,
      },
    },
    {
      ...validating(subject, check, { name: `size.${name}`, failurePolicy: 'Ignore' }),
      exactly: { versions: [hub.version], condition: `!${ANNOTATED}` },
    },
  ]
}
