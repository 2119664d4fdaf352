import { hash } from 'node:crypto'
import { MANAGER_PREFIX } from 'keelson/informer'

// Everything here is stored in clusters, and listed in docs/stored-formats.md. It must not change.

export const DOMAIN = 'keelson.dev/'
/** The label that marks a child with no owner reference. It holds the parent's UID. */
export const OWNER_LABEL = `${DOMAIN}owner-uid`
/** Beside the label: the parent's kind, namespace and name, for people and for sharding. */
export const OWNER_ANNOTATION = `${DOMAIN}owner`
export const RETAIN_ANNOTATION = `${DOMAIN}retain`

export function digest(text: string): string {
  return hash('sha256', text, 'hex').slice(0, 16)
}

/** The annotation in which a field manager notes which fields it has applied as `null`. */
export const nullsAnnotation = (manager: string): string => `${DOMAIN}nulls.${digest(manager)}`

/** The names under which one controller of one operator writes. */
export class WriterNames {
  readonly fieldManager: string
  /** Holds a parent until its marked children are deleted. */
  readonly finalizer: string
  /** The parent's annotation that lists kinds in which it may have children. */
  readonly kindsAnnotation: string

  constructor(operator: string, controller: string) {
    this.fieldManager = `${MANAGER_PREFIX}${fit(`${operator}/${controller}`, 100)}`
    this.finalizer = DOMAIN + fit(`children.${operator}.${controller}`, 63)
    this.kindsAnnotation = DOMAIN + fit(`kinds.${operator}.${controller}`, 63)
  }

  /** The field manager for one parent's fields on someone else's object. */
  unownedManager(parent: string): string {
    return `${this.fieldManager}/${digest(parent)}`
  }
}

function fit(name: string, longest: number): string {
  return name.length <= longest ? name : `${name.slice(0, longest - 17)}-${digest(name)}`
}
