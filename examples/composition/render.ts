import { fieldAt, type Unstructured } from 'keelson'
import type { Resource } from './kinds.ts'

function withField(object: unknown, [field, ...rest]: string[], value: unknown): unknown {
  if (field === undefined) return value
  const inner = withField(fieldAt(object, [field]), rest, value)
  return Array.isArray(object)
    ? object.with(Number(field), inner)
    : Object.assign({}, object, { [field]: inner })
}

/** The child's manifest, or the path of a value that it needs and `sources` do not have yet. */
export function render(
  resource: Resource,
  name: string,
  sources: object,
): { manifest: Resource['base'] } | { missing: string } {
  let manifest = withField(resource.base, ['metadata', 'name'], name)
  for (const { from, to } of resource.patches) {
    const value = fieldAt(sources, from)
    if (value === undefined) return { missing: from }
    manifest = withField(manifest, to.split('.'), value)
  }
  return { manifest: manifest as Resource['base'] }
}

export function isReady({ readyCondition }: Resource, child: Unstructured): boolean {
  const conditions = fieldAt(child, 'status.conditions')
  const holds = (condition: unknown): boolean =>
    fieldAt(condition, 'type') === readyCondition && fieldAt(condition, 'status') === 'True'
  return !readyCondition || (Array.isArray(conditions) && conditions.some(holds))
}
