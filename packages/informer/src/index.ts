export { detachedEntry } from './arena.ts'
export {
  cached,
  type CacheSetting,
  checkNamespaces,
  type Narrowing,
  narrowings,
  NotCachedError,
} from './cache-setting.ts'
export { Entry, keyOf, type ManagedFields, MANAGER_PREFIX, namespaceOf } from './entry.ts'
export type { Indexer } from './indexes.ts'
export { type Informer, sameState, type WatchState } from './informer.ts'
export { type BodyFilter, type CacheObserver, KindCache } from './kind-cache.ts'
export type { StreamingSupport } from './list-watch.ts'
export { MultiMap } from './multi-map.ts'
export { index, type Index, type ListOptions, type Query } from './query.ts'
export type { RestartReason } from './reflector.ts'
export { inSlices } from './slices.ts'
export type { Change } from './store.ts'
export { Recent } from './views.ts'
