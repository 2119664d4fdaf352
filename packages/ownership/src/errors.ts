import { KeelsonError } from 'keelson/decoder'

/** The object exists and is not this parent's. */
export class NotOwnedError extends KeelsonError {}

/** A write outside a namespaced parent's namespace, to a kind that its controller does not list in `reach`. */
export class OutOfReachError extends KeelsonError {}
