const ORDERED = /^[1-9]\d*$/

/**
 * Whether `version` is known to be later than `than`. Versions may have 128 bits, so they are compared
 * as text; those of an aggregated API that are not numbers have no order.
 */
export function isNewer(version: string, than: string): boolean {
  const later = version.length === than.length ? version > than : version.length > than.length
  return later && ORDERED.test(version) && ORDERED.test(than)
}
