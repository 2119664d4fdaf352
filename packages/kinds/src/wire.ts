import type { CrdSchema, KubeObject } from 'keelson/decoder'

/** client-node puts `_` before a name that is reserved in some language: `_from`, `_default`. */
type WireName<Field> = Field extends `_${infer Name}` ? Name : Field

/** Times that the server sends as `null`, rather than leaving them out, while they are unset. */
type NullableTime =
  | `last${'Probe' | 'Transition' | 'Update' | 'Heartbeat' | 'Observed'}Time`
  | `${'creation' | 'first' | 'last' | 'deprecatedFirst' | 'deprecatedLast'}Timestamp`
  | 'eventTime'
  | 'startedAt'
  | 'finishedAt'

type UnsetTime<Model, Field extends keyof Model> = Field extends NullableTime
  ? undefined extends Model[Field]
    ? null
    : never
  : never

/** A model of `@kubernetes/client-node` as it is on the wire, and read-only: `Wire<V1Sysctl>`. */
export type Wire<Model> = unknown extends Model
  ? unknown
  : Model extends Date
    ? string
    : Model extends readonly (infer Item)[]
      ? readonly Wire<Item>[]
      : Model extends object
        ? keyof Model & 'x_kubernetes_validations' extends never
          ? WireFields<Model>
          : string extends keyof Model
            ? WireFields<Model>
            : CrdSchema
        : Model

type WireFields<Model> = {
  readonly [Field in keyof Model as WireName<Field>]: Wire<Model[Field]> | UnsetTime<Model, Field>
}

type Head<Path> = Path extends `${infer Field}.${string}` ? Field : Path
type Below<Path, Field> = Path extends `${Field & string}.${infer Rest}` ? Rest : never
type Flat<T> = { [Field in keyof T]: T[Field] }

/** `T` with every field along the `Present` paths required, and `null` allowed at the `Null` paths. */
type Corrected<T, Present, Null> = [Present | Null] extends [never]
  ? T
  : Flat<
      Omit<T, Head<Present | Null> & string> & {
        readonly [Field in Head<Present | Null> & keyof T]:
          | Corrected<Exclude<T[Field], undefined>, Below<Present, Field>, Below<Null, Field>>
          | (Field extends Null ? null : never)
      }
    >

/**
 * A whole object as the server sends it. It always has its `spec` and `status`, if only as `{}`, and
 * the fields along the `Present` paths. The fields at the `Null` paths are `null` while empty.
 */
export type Stored<Model, Present extends string = never, Null extends string = never> = KubeObject &
  Corrected<Omit<Wire<Model>, keyof KubeObject>, 'spec' | 'status' | Present, Null>
