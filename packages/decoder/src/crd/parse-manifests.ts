import type { Tags } from 'yaml'
import { UsageError } from '../errors.ts'
import { isRecord } from '../object.ts'

/** Kubernetes reads YAML 1.1, but keeps a timestamp, and a time such as `12:30`, as text. */
function withoutTimes(tags: Tags): Tags {
  return tags.filter(
    (it) => typeof it === 'string' || !(it.tag.endsWith(':timestamp') || it.format === 'TIME'),
  )
}

function objectsIn(value: unknown): Record<string, unknown>[] {
  if (Array.isArray(value)) return value.flatMap(objectsIn)
  if (!isRecord(value)) return []
  const { kind, apiVersion, items } = value
  if (typeof kind !== 'string' || !kind.endsWith('List') || !Array.isArray(items)) return [value]
  // The server's own lists leave these out of their items.
  const identity = kind === 'List' ? {} : { apiVersion, kind: kind.slice(0, -'List'.length) }
  return objectsIn(items).map((item) => ({ ...identity, ...item }))
}

/** The objects in YAML or JSON text, from all its documents and Lists. `origin` names it in errors. */
export async function parseManifests(text: string, origin: string): Promise<Record<string, unknown>[]> {
  const { parseAllDocuments } = await import('yaml')
  const lines = text.replace(/\r\n?/g, '\n')
  return parseAllDocuments(lines, { version: '1.1', customTags: withoutTimes }).flatMap((document) => {
    try {
      if (document.errors[0]) throw document.errors[0]
      // The copy shares no part with another, and an alias that holds itself is refused.
      return objectsIn(JSON.parse(JSON.stringify(document.toJS())))
    } catch (cause) {
      throw new UsageError(`${origin} is not valid YAML or JSON: ${(cause as Error).message}`, { cause })
    }
  })
}
