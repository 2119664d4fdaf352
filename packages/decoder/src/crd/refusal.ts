import { UsageError } from '../errors.ts'

/** The error for a schema that no CRD can express. `path` is like `Website spec.ports[*].name`. */
export function inexpressible(path: string, fault: string, fix: string): UsageError {
  return new UsageError(`${path}: a CRD cannot express ${fault}. ${fix}.`)
}
