import type { KindDeclaration } from '../kind.ts'

/** The name of a kind's resource: the plural that it states, else a guess by the rules of English. */
export function pluralOf({ kind, plural }: KindDeclaration): string {
  if (plural !== undefined) return plural
  const singular = kind.toLowerCase()
  if (singular.endsWith('endpoints')) return singular
  if (/(s|x|z|ch|sh)$/.test(singular)) return `${singular}es`
  return /[^aeiou]y$/.test(singular) ? `${singular.slice(0, -1)}ies` : `${singular}s`
}
