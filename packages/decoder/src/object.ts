/** Read-only at every depth, as everything that Keelson reads is. */
export type Frozen<T> = T extends object ? { readonly [Field in keyof T]: Frozen<T[Field]> } : T

/** A copy that may be edited at every depth. */
export type Draft<T> = T extends object ? { -readonly [Field in keyof T]: Draft<T[Field]> } : T

/** Any part of `T`, for a write. Pieces of a read fit, and so does a `bigint` where a number goes. */
export type Fragment<T> = T extends readonly (infer Item)[]
  ? readonly Fragment<Item>[]
  : T extends object
    ? { readonly [Field in keyof T]?: Fragment<T[Field]> | undefined }
    : number extends T
      ? T | bigint
      : T

/** Like a fragment, but `null` removes a field. */
export type MergePatch<T> = T extends readonly unknown[]
  ? Fragment<T>
  : T extends object
    ? { readonly [Field in keyof T]?: MergePatch<T[Field]> | null | undefined }
    : Fragment<T>

export interface OwnerReference {
  readonly apiVersion: string
  readonly kind: string
  readonly name: string
  readonly uid: string
  readonly controller?: boolean
  readonly blockOwnerDeletion?: boolean
}

/** The metadata of a stored object. It has no `managedFields`: views never carry them. */
export interface ObjectMeta {
  readonly name: string
  readonly uid: string
  readonly resourceVersion: string
  readonly creationTimestamp: string
  readonly namespace?: string
  readonly generateName?: string
  readonly generation?: number
  readonly deletionTimestamp?: string
  readonly deletionGracePeriodSeconds?: number
  readonly labels?: Readonly<Record<string, string>>
  readonly annotations?: Readonly<Record<string, string>>
  readonly finalizers?: readonly string[]
  readonly ownerReferences?: readonly OwnerReference[]
}

/** What every object has, and all that a cache with bodies on demand holds. */
export interface KubeObject {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
}

/** An object of a kind whose fields are not known when the program is compiled. See `fieldAt`. */
export interface Unstructured extends KubeObject {
  readonly [field: string]: unknown
}

export interface Condition {
  readonly type: string
  readonly status: 'True' | 'False' | 'Unknown'
  readonly reason: string
  readonly message: string
  readonly lastTransitionTime: string
  readonly observedGeneration?: number
}

/** A name, or a name and a namespace. An object's `metadata` is one. */
export type Ref = string | { readonly name: string; readonly namespace?: string | undefined }

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** Sets an own property, even one that cluster data has named `__proto__`. */
export function setField(holder: object, field: string, value: unknown): void {
  Object.defineProperty(holder, field, { value, enumerable: true, writable: true, configurable: true })
}

/** The value at a path such as `'status.address'` or `['metadata', 'labels', 'a.b/c']`, if there is one. */
export function fieldAt(object: unknown, path: string | readonly (string | number)[]): unknown {
  let value = object
  for (const step of typeof path === 'string' ? path.split('.') : path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, step)) return undefined
    value = (value as Record<string, unknown>)[step]
  }
  return value
}

/** `namespace/name`, or the name alone. */
export function displayName({ name, namespace }: Exclude<Ref, string>): string {
  return namespace ? `${namespace}/${name}` : name
}
