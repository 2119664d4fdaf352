export type { KindDeclaration } from '../kind.ts'
export type { Crd, CrdColumn, CrdScale, CrdSchema, CrdVersion, ValidationRule } from './manifest.ts'
export { pluralOf } from './plural.ts'
