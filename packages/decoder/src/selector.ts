import { UsageError } from './errors.ts'
import { fieldAt, isRecord } from './object.ts'

type LabelMap = Readonly<Record<string, string>>

export interface LabelRequirement {
  readonly key: string
  /** `In`, `NotIn`, `Exists` or `DoesNotExist`. */
  readonly operator: string
  readonly values?: readonly string[] | undefined
}

/** Labels that must all be equal, a Kubernetes `LabelSelector`, or kubectl's syntax: `'a=b,c in (d,e),!f'`. */
export type LabelSelector =
  | LabelMap
  | {
      readonly matchLabels?: LabelMap | undefined
      readonly matchExpressions?: readonly LabelRequirement[] | undefined
    }
  | string

/** Fields that must all be equal, or kubectl's syntax: `'spec.nodeName=n1,status.phase!=Failed'`. */
export type FieldSelector = LabelMap | string

export interface Requirement extends LabelRequirement {
  readonly values: readonly string[]
}

const NAME = '[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?'
const LABEL_KEY = new RegExp(`^(?:[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?/)?${NAME}$`)
const LABEL_VALUE = new RegExp(`^(?:${NAME})?$`)
const LABEL_TERM = /^(!)?\s*([^\s!=()]+)(?:\s*(==?|!=)\s*(\S*)|\s+(in|notin)\s*\(([^()]*)\))?$/
const FIELD_TERM = /^\s*([\w./-]+)\s*(==?|!=)((?:[^\\,=]|\\[\\,=])*)$/

function parseLabelTerm(term: string): LabelRequirement {
  const [, not, key, sign, value = '', word, list = ''] = LABEL_TERM.exec(term.trim()) ?? []
  if (!key || (not && (sign || word))) throw new UsageError(`${JSON.stringify(term)} is not a label selector`)
  if (sign) return { key, operator: sign === '!=' ? 'NotIn' : 'In', values: [value] }
  if (word)
    return { key, operator: word === 'in' ? 'In' : 'NotIn', values: list.split(',').map((it) => it.trim()) }
  return { key, operator: not ? 'DoesNotExist' : 'Exists' }
}

/** Anything else, such as a `Map`, would have no entries and so select everything. */
function checkPlain(value: unknown, what: string): void {
  if (Object.prototype.toString.call(value) !== '[object Object]')
    throw new UsageError(`${what} must be a plain object`)
}

function equalities(map: LabelMap, what: string): Requirement[] {
  checkPlain(map, what)
  return Object.entries(map).map(([key, value]) => ({ key, operator: 'In', values: [value] }))
}

function labelRequirements(selector: LabelSelector): readonly LabelRequirement[] {
  if (typeof selector === 'string')
    return selector.trim() ? selector.split(/,(?![^()]*\))/).map(parseLabelTerm) : []
  checkPlain(selector, 'A label selector that is not a string')
  // Anything beside these two fields is read as a label, so that a stray one narrows or is refused.
  const { matchLabels, matchExpressions, ...labels } = selector as Exclude<LabelSelector, LabelMap | string>
  const expressions = matchExpressions ?? []
  if (
    !Array.isArray(expressions) ||
    !expressions.every((it) => isRecord(it) && Array.isArray(it['values'] ?? []))
  )
    throw new UsageError('"matchExpressions" must be a list of { key, operator, values: [...] }')
  return [...equalities(labels, 'Labels'), ...equalities(matchLabels ?? {}, '"matchLabels"'), ...expressions]
}

function checkLabel({ key, operator, values: given }: LabelRequirement): Requirement {
  const values = given ?? []
  if (typeof key !== 'string' || !LABEL_KEY.test(key)) {
    throw new UsageError(`${JSON.stringify(key)} is not a valid label key`)
  }
  if (!['In', 'NotIn', 'Exists', 'DoesNotExist'].includes(operator)) {
    throw new UsageError(`The operator for label "${key}" must be In, NotIn, Exists or DoesNotExist`)
  }
  if (operator.endsWith('In') !== values.length > 0) {
    throw new UsageError(
      `${operator} on label "${key}" takes ${values.length > 0 ? 'no' : 'one or more'} values`,
    )
  }
  for (const value of values) {
    if (typeof value !== 'string' || !LABEL_VALUE.test(value)) {
      throw new UsageError(`${JSON.stringify(value)} is not a valid value for label "${key}"`)
    }
  }
  // The server cannot parse some lists with an empty value, unless that comes once and first.
  return { key, operator, values: values.length > 1 ? [...new Set(values)].sort() : values }
}

function parseFieldTerm(term: string): Requirement {
  const [, key, sign, value = ''] = FIELD_TERM.exec(term) ?? []
  if (!key) throw new UsageError(`${JSON.stringify(term)} is not a field selector`)
  return { key, operator: sign === '!=' ? 'NotIn' : 'In', values: [value.replaceAll(/\\(.)/g, '$1')] }
}

function checkField(requirement: Requirement): Requirement {
  const { key, values } = requirement
  if (!/^[\w./-]+$/.test(key)) throw new UsageError(`${JSON.stringify(key)} is not a field path`)
  if (typeof values[0] !== 'string')
    throw new UsageError(`The value to select on field "${key}" must be a string`)
  return requirement
}

function formatLabel({ key, operator, values }: Requirement): string {
  if (values.length === 0) return operator === 'Exists' ? key : `!${key}`
  if (values.length === 1) return `${key}${operator === 'In' ? '=' : '!='}${values[0]}`
  return `${key} ${operator.toLowerCase()} (${values.join(',')})`
}

function formatField({ key, operator, values }: Requirement): string {
  return `${key}${operator === 'In' ? '=' : '!='}${values[0]!.replaceAll(/[\\,=]/g, '\\$&')}`
}

function holds({ operator, values }: Requirement, value: string | undefined): boolean {
  if (operator === 'Exists') return value !== undefined
  if (operator === 'DoesNotExist') return value === undefined
  return (value !== undefined && values.includes(value)) === (operator === 'In')
}

function follows(wide: Requirement, narrow: Requirement): boolean {
  if (wide.key !== narrow.key) return false
  if (narrow.operator === 'In') return narrow.values.every((value) => holds(wide, value))
  if (narrow.operator === 'DoesNotExist') return holds(wide, undefined)
  return wide.operator === narrow.operator && wide.values.every((value) => narrow.values.includes(value))
}

/** The server's field selectors that are no path, with the paths that it reads for them, in turn. */
const ALIASES: ReadonlyMap<string, { gvk: string; paths: readonly string[] }> = new Map([
  ['source', { gvk: 'v1/Event', paths: ['source.component', 'reportingComponent'] }],
  ['status.successful', { gvk: 'batch/v1/Job', paths: ['status.succeeded'] }],
  ['spec.host', { gvk: 'v1/Pod', paths: ['spec.nodeName'] }],
])

/** The value that a field selector's key stands for. */
export function selectedField(object: object, key: string): unknown {
  const alias = ALIASES.get(key)
  if (!alias || alias.gvk !== `${String(fieldAt(object, 'apiVersion'))}/${String(fieldAt(object, 'kind'))}`)
    return fieldAt(object, key)
  return alias.paths.map((path) => fieldAt(object, path)).find(Boolean)
}

/** A checked selector. No value can add a term to its text. */
export class Selector {
  readonly requirements: readonly Requirement[]
  /** As the API server takes it; empty for everything. */
  readonly text: string

  private constructor(requirements: readonly Requirement[], format: (it: Requirement) => string) {
    this.requirements = requirements
    this.text = requirements.map(format).join(',')
  }

  static ofLabels(selector: LabelSelector = ''): Selector {
    return new Selector(labelRequirements(selector).map(checkLabel), formatLabel)
  }

  static ofFields(selector: FieldSelector = ''): Selector {
    if (typeof selector !== 'string') {
      const fields = equalities(selector, 'A field selector that is not a string')
      return new Selector(fields.map(checkField), formatField)
    }
    return new Selector((selector.match(/(?:[^\\,]|\\.?)+/g) ?? []).map(parseFieldTerm), formatField)
  }

  matchesLabels(labels: LabelMap | undefined): boolean {
    return this.requirements.every((it) =>
      holds(it, labels && Object.hasOwn(labels, it.key) ? labels[it.key] : undefined),
    )
  }

  /** An absent field compares as on the server: as `''`, or in a built-in kind as `'false'` or `'0'` if asked for. */
  matchesFields(object: object): boolean {
    return this.requirements.every((it) => {
      const value = selectedField(object, it.key) as string | number | boolean | null | undefined
      // A custom resource's group has a dot, and no built-in kind with such a field is in one that has.
      if (value === undefined && String(fieldAt(object, 'apiVersion')).includes('.')) return holds(it, '')
      return holds(it, String(value ?? it.values.find((zero) => zero === 'false' || zero === '0') ?? ''))
    })
  }

  /** Whether everything that this selects is selected by `wider` too. */
  implies(wider: Selector): boolean {
    return wider.requirements.every((wide) => this.requirements.some((narrow) => follows(wide, narrow)))
  }
}
