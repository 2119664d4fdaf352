import { checkOptions, UsageError } from './errors.ts'

export interface KindFilter {
  readonly category?: string
  readonly group?: string
}

/** The kinds that a cluster serves in a category, a group or both. It follows CRDs as they come and go. */
export interface KindSet {
  readonly matching: KindFilter
}

export function kindsMatching(filter: KindFilter): KindSet {
  checkOptions('kindsMatching()', filter, ['category', 'group'])
  if (!filter.category && filter.group === undefined) {
    throw new UsageError('kindsMatching() needs a category, a group or both')
  }
  return Object.freeze({ matching: Object.freeze({ ...filter }) })
}

export function isKindSet(subject: unknown): subject is KindSet {
  return typeof (subject as Partial<KindSet> | undefined)?.matching === 'object'
}
