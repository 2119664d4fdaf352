import {
  checkKind,
  checkOptions,
  type FieldSelector,
  InvalidObjectError,
  isRecord,
  selectedField,
  type Kind,
  type KubeObject,
  type LabelSelector,
  Selector,
  UsageError,
} from 'keelson/decoder'
import type { Entry } from './entry.ts'
import type { Indexer } from './indexes.ts'
import type { Views } from './views.ts'

/** An index as a value. Any cache of its kind builds it when it is first queried. */
export interface Index<T extends KubeObject = KubeObject> {
  readonly kind: Kind<T, KubeObject>
  readonly valuesOf: (object: never) => readonly string[]
}

/** `valuesOf` must be pure: it is called again to find where an old version was filed. */
export function index<T extends KubeObject, Seen extends KubeObject>(
  kind: Kind<T, Seen>,
  valuesOf: (object: NoInfer<Seen>) => readonly (string | undefined)[],
): Index<T> {
  checkKind(kind, 'The first argument of index()')
  if (typeof valuesOf !== 'function')
    throw new UsageError('index() needs a function from an object to its values')
  return { kind, valuesOf: (object) => valuesOf(object).filter((value) => value !== undefined) }
}

export interface ListOptions {
  /** `'*'` is all. */
  readonly namespace?: string | undefined
  readonly labels?: LabelSelector | undefined
  readonly fields?: FieldSelector | undefined
  readonly index?: readonly [index: Index, value: string] | undefined
  /** Leaves out objects that fail their schema, instead of throwing. */
  readonly skipInvalid?: boolean | undefined
  readonly signal?: AbortSignal | undefined
}

/** An indexer, and a value that every match has. */
export type Term = readonly [Indexer, string]

/** A selection of one kind's objects, for reading them and for telling which changes touch them. */
export interface Query {
  /** Empty for all. */
  readonly namespace: string
  readonly labels: Selector
  readonly fields: Selector
  /** Any one of them finds every match. */
  readonly terms: readonly Term[]
  /** Equal for equal queries of one kind. */
  readonly id: string
  /** May say yes to an entry that lacks the body to tell. */
  matches(entry: Entry, hasEveryTerm?: boolean): boolean
}

export const byNamespace: Indexer = (entry) => [entry.namespace]

const byLabel: Indexer = (entry) =>
  Object.entries(entry.metadata().labels ?? {}).map(([key, value]) => `${key}=${value}`)

/** Past this, an index is being made on every run, and each would be kept current for good. */
const MOST_INDEXES = 64
/** What the server takes an absent field to be. */
const ZERO_VALUES = ['', 'false', '0']

export interface QueriesHost {
  readonly kind: Kind
  readonly views: Views
  /** Whether every entry has its body, or will have once `needsBodies` has been honoured. */
  readonly hasBodies: boolean
  /** Throws if a user of this kind would get metadata where its type promises a body. */
  checkSeen(kind: Kind, user: string): void
  needsBodies(): void
  report(error: unknown, message: string): void
}

/** Makes the queries of one kind. Equal indexes and field paths share an indexer. */
export class Queries {
  readonly #host: QueriesHost
  readonly #indexers = new Map<Index | string, Indexer>()
  readonly #ids = new Map<Indexer, number>()

  constructor(host: QueriesHost) {
    this.#host = host
  }

  of(options: ListOptions): Query {
    checkOptions('list()', options, ['namespace', 'labels', 'fields', 'index', 'skipInvalid', 'signal'])
    const fields = Selector.ofFields(options.fields)
    const namespace = options.namespace === '*' ? '' : (options.namespace ?? '')
    if (typeof namespace !== 'string' || namespace.includes('/')) {
      throw new UsageError(`${JSON.stringify(namespace)} is not a namespace's name`)
    }
    return this.#query(
      namespace,
      Selector.ofLabels(options.labels),
      fields,
      options.index && this.#indexTerm(options.index),
    )
  }

  /** The objects for which `indexer`, which must read only metadata, gives `value`. */
  by(indexer: Indexer, value: string, namespace: string): Query {
    return this.#query(namespace, Selector.ofLabels(), Selector.ofFields(), [indexer, value])
  }

  #query(namespace: string, labels: Selector, fields: Selector, indexed: Term | undefined): Query {
    const { views, hasBodies } = this.#host
    const terms: Term[] = indexed ? [indexed] : []
    for (const { key, value } of equalities(labels)) terms.push([byLabel, `${key}=${value}`])
    for (const { key, value } of equalities(fields)) {
      if (hasBodies && !ZERO_VALUES.includes(value)) terms.push([this.#fieldIndexer(key), value])
    }
    const prefix = namespace && `${namespace}/`
    const labelsAreTerms = equalities(labels).length === labels.requirements.length
    const matches = (entry: Entry, hasEveryTerm?: boolean): boolean =>
      entry.key.startsWith(prefix) &&
      (!labels.text || (hasEveryTerm && labelsAreTerms) || labels.matchesLabels(entry.metadata().labels)) &&
      (!fields.text ||
        (entry.partial && !readsOnlyMetadata(fields)) ||
        fields.matchesFields(views.raw(entry))) &&
      (!indexed || hasEveryTerm || indexed[0](entry).includes(indexed[1]))
    const parts = [namespace && `in ${namespace}`, labels.text, fields.text]
    if (indexed) parts.push(`index ${this.#idOf(indexed[0])}=${JSON.stringify(indexed[1])}`)
    return { namespace, labels, fields, terms, matches, id: parts.filter(Boolean).join(' | ') || 'all' }
  }

  #idOf(indexer: Indexer): number {
    if (!this.#ids.has(indexer)) this.#ids.set(indexer, this.#ids.size + 1)
    return this.#ids.get(indexer)!
  }

  #indexTerm(given: NonNullable<ListOptions['index']>): Term {
    const host = this.#host
    const [definition, value] = Array.isArray(given) ? (given as typeof given) : []
    if (!isRecord(definition) || definition.kind?.gvk !== host.kind.gvk || typeof value !== 'string') {
      throw new UsageError(`"index" must be [an index() of ${host.kind.gvk}, a string]`)
    }
    host.checkSeen(definition.kind, 'An index')
    const indexer = this.#indexer(definition, (entry) => {
      const view = host.views.tryAs(definition.kind, entry)
      const invalid = view instanceof InvalidObjectError
      try {
        // An invalid object is filed as well as it can be, so that a list that matches it can say so.
        return definition.valuesOf((invalid ? host.views.raw(entry) : view) as never)
      } catch (error) {
        if (!invalid && entry.partial !== host.hasBodies) host.report(error, `An index threw on ${entry.key}`)
        return []
      }
    })
    return [indexer, value]
  }

  #fieldIndexer(path: string): Indexer {
    return this.#indexer(path, (entry) => {
      const value = selectedField(this.#host.views.raw(entry), path) as string | number | boolean | undefined
      return value === undefined ? [] : [String(value)]
    })
  }

  #indexer(definition: Index | string, indexer: Indexer): Indexer {
    const known = this.#indexers.get(definition)
    if (known) return known
    if (this.#indexers.size >= MOST_INDEXES) {
      throw new UsageError(
        `${this.#host.kind.kind} has over ${MOST_INDEXES} indexes: call index() once, outside reconcile`,
      )
    }
    this.#indexers.set(definition, indexer)
    this.#host.needsBodies()
    return indexer
  }
}

function equalities({ requirements }: Selector): { key: string; value: string }[] {
  return requirements
    .filter(({ operator, values }) => operator === 'In' && values.length === 1)
    .map(({ key, values }) => ({ key, value: values[0]! }))
}

function readsOnlyMetadata({ requirements }: Selector): boolean {
  return requirements.every(({ key }) => key.startsWith('metadata.'))
}
