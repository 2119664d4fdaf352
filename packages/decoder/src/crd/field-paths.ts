import type { PrinterColumn } from '../define-kind.ts'
import { UsageError } from '../errors.ts'
import type { CrdColumn, CrdSchema } from './manifest.ts'

const STEP = /\.((?:\\.|[^.[\\])+)|\[['"]([^'"]*)['"]\]|\[\?\(.*?\)\]|\[[^\]]*\]/gy
const CREATED = '.metadata.creationTimestamp'

/** The schema at a JSONPath, or `{}` where any value may be. `what` names the path's use in the error. */
export function schemaAt(root: CrdSchema, jsonPath: string, what: string): CrdSchema {
  const steps = typeof jsonPath === 'string' ? [...jsonPath.matchAll(STEP)] : []
  if (!steps[0]?.[1] || steps.map(([text]) => text).join('') !== jsonPath) {
    throw new UsageError(`${what} needs a path like ".spec.size", not ${JSON.stringify(jsonPath)}`)
  }
  if (steps[0][1] === 'metadata') {
    if (/^\.metadata\.\w+Timestamp$/.test(jsonPath)) return { type: 'string', format: 'date-time' }
    return { type: jsonPath === '.metadata.generation' ? 'integer' : 'string' }
  }
  let schema = root
  for (const [text, dotted, quoted] of steps) {
    const name = dotted?.replace(/\\(.)/g, '$1') ?? quoted
    const { properties = {}, additionalProperties: values, items } = schema
    const named = name === undefined ? items : Object.hasOwn(properties, name) ? properties[name] : undefined
    const next = named ?? (typeof values === 'object' ? values : undefined)
    if (next) schema = next
    else if (name === '*' || schema['x-kubernetes-preserve-unknown-fields']) return {}
    else throw new UsageError(`${what} is at ${jsonPath}, but the schema has no ${text} there`)
  }
  return schema
}

function columnType({ type, format }: CrdSchema): CrdColumn['type'] {
  if (format === 'date-time') return 'date'
  return type === 'integer' || type === 'number' || type === 'boolean' ? type : 'string'
}

/** The columns of `kubectl get`. Naming any would hide the Age that it shows by default, so that is added. */
export function columnsOf(columns: readonly PrinterColumn[], root: CrdSchema, kind: string): CrdColumn[] {
  const hasAge = columns.some(({ name, jsonPath }) => jsonPath === CREATED || /^age$/i.test(name))
  return [...columns, ...(hasAge ? [] : [{ name: 'Age', jsonPath: CREATED }])].map(
    (column: PrinterColumn) => {
      const schema = schemaAt(root, column.jsonPath, `The column "${column.name}" of ${kind}`)
      return { ...column, type: column.type ?? columnType(schema) }
    },
  )
}
