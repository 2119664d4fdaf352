export {
  type ApplyOptions,
  Children,
  type CreateOptions,
  type DeleteOptions,
  type EnsureOptions,
} from './children.ts'
export { NotOwnedError, OutOfReachError } from './errors.ts'
export { digest, DOMAIN, OWNER_ANNOTATION, WriterNames } from './names.ts'
export { type Access, groupKind, type Normalised, type Parent, type Policy } from './parent.ts'
export { type Pruned, type PruneOptions, Pruner } from './pruner.ts'
export { Target } from './target.ts'
