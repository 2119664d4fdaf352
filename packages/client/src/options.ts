import type { FieldSelector, KubeObject, LabelSelector } from 'keelson/decoder'
import type { PatchType } from './api-call.ts'

export interface CallOptions {
  signal?: AbortSignal | undefined
}

export interface GetOptions<S extends string | undefined = string | undefined> extends CallOptions {
  /** Such as `status` or `scale`. */
  subresource?: S | undefined
}

export interface ListOptions extends CallOptions {
  /** Absent or `'*'`: every namespace. */
  namespace?: string | undefined
  labels?: LabelSelector | undefined
  fields?: FieldSelector | undefined
  /** Leaves out objects that fail the kind's schema, instead of throwing. */
  skipInvalid?: boolean | undefined
  /** Objects per request. Default: 500. */
  pageSize?: number | undefined
}

export interface WriteOptions<S extends string | undefined = string | undefined> extends GetOptions<S> {
  /** The server checks the write and answers as it would, but stores nothing. */
  dryRun?: boolean | undefined
  fieldManager?: string | undefined
}

export interface ApplyOptions<S extends string | undefined = string | undefined> extends WriteOptions<S> {
  /** Takes over fields that another manager owns, instead of throwing `ConflictError`. */
  force?: boolean | undefined
}

export interface PatchOptions<S extends string | undefined = string | undefined> extends ApplyOptions<S> {
  /** Default: `merge`. */
  type?: PatchType | undefined
}

export interface DeleteOptions extends WriteOptions {
  /** What becomes of dependents. Default: `Background`. */
  propagation?: 'Background' | 'Foreground' | 'Orphan' | undefined
  /** Delete only the object with this UID; a namesake gives `ConflictError`. */
  uid?: string | undefined
  resourceVersion?: string | undefined
  /** Milliseconds or a duration, rounded up to seconds. */
  gracePeriod?: number | string | undefined
}

export const GET_OPTIONS: readonly string[] = ['signal', 'subresource']
export const LIST_OPTIONS: readonly string[] = [
  'signal',
  'namespace',
  'labels',
  'fields',
  'skipInvalid',
  'pageSize',
]
export const WRITE_OPTIONS: readonly string[] = [...GET_OPTIONS, 'dryRun', 'fieldManager']
export const APPLY_OPTIONS: readonly string[] = [...WRITE_OPTIONS, 'force']
export const PATCH_OPTIONS: readonly string[] = [...APPLY_OPTIONS, 'type']
export const DELETE_OPTIONS: readonly string[] = [
  ...WRITE_OPTIONS,
  'propagation',
  'uid',
  'resourceVersion',
  'gracePeriod',
]

export interface Scale extends KubeObject {
  /** The server leaves out a `replicas` of 0. */
  readonly spec: { readonly replicas?: number }
  readonly status: { readonly replicas: number; readonly selector?: string }
}

export interface TokenRequest extends KubeObject {
  readonly spec: {
    readonly audiences: readonly string[]
    readonly expirationSeconds?: number
    readonly boundObjectRef?: {
      readonly apiVersion?: string
      readonly kind?: string
      readonly name?: string
      readonly uid?: string
    }
  }
  readonly status: { readonly token: string; readonly expirationTimestamp: string }
}

export interface Eviction extends KubeObject {
  readonly deleteOptions?: {
    readonly gracePeriodSeconds?: number
    readonly preconditions?: { readonly uid?: string; readonly resourceVersion?: string }
  }
}

export interface Binding extends KubeObject {
  readonly target: { readonly apiVersion?: string; readonly kind?: string; readonly name: string }
}

/** The answer to an eviction or a binding. */
export interface Success {
  readonly apiVersion: string
  readonly kind: string
  readonly status: string
}

interface SubresourceObjects {
  scale: Scale
  token: TokenRequest
  eviction: Eviction
  binding: Binding
}

/** What the subresource `S` of a `T` takes. */
export type Through<T, S> = S extends keyof SubresourceObjects ? SubresourceObjects[S] : T

/** What a create on the subresource `S` of a `T` answers. */
export type Created<T, S> = S extends 'eviction' | 'binding' ? Success : Through<T, S>
