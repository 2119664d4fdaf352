export {
  type CommonStatus,
  type DefinedObject,
  defineKind,
  type KindDefinition,
  type PrinterColumn,
} from './define-kind.ts'
export { type Duration, microTime, toMilliseconds } from './duration.ts'
export {
  checkOptions,
  type FieldIssue,
  InvalidObjectError,
  KeelsonError,
  UsageError,
  WireError,
} from './errors.ts'
export {
  cloneJson,
  deepFreeze,
  exactField,
  escapeForApply,
  fieldsEqual,
  jsonEqual,
  parseJson,
  isOpaque,
  stringifyJson,
} from './json.ts'
export { isKindSet, type KindFilter, type KindSet, kindsMatching } from './kind-set.ts'
export {
  type Body,
  type BodyOf,
  checkKind,
  declareKind,
  decode,
  decodeUnchecked,
  isKind,
  isSecret,
  type Kind,
  type KindName,
  type ObjectOf,
  onDemand,
  unstructured,
} from './kind.ts'
export { type ListMeta, ListReader } from './list-reader.ts'
export {
  type Condition,
  displayName,
  type Draft,
  fieldAt,
  type Fragment,
  type Frozen,
  isRecord,
  type KubeObject,
  type MergePatch,
  type ObjectMeta,
  type OwnerReference,
  type Ref,
  setField,
  type Unstructured,
} from './object.ts'
export { editsAsPatch, mergePatchBetween, type PatchOperation } from './patch.ts'
export { isNewer } from './resource-version.ts'
export { MAX_DEPTH, MAX_OBJECT_BYTES } from './scanner.ts'
export {
  type FieldSelector,
  type LabelRequirement,
  type LabelSelector,
  selectedField,
  Selector,
} from './selector.ts'
export { WatchReader, type WireEventType } from './watch-reader.ts'
export { WireObject } from './wire-object.ts'
export * from './crd/index.ts'
