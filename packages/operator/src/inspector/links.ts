import { type Content, faint, html, type Html } from './html.ts'
import { objectKey, type Standing } from './standing.ts'

/** What the list of objects can be narrowed by. */
export interface Filter {
  readonly q?: string | undefined
  readonly controller?: string | undefined
  readonly state?: string | undefined
  /** Keys that touch this GVK, and with `touching` that object or list of it. */
  readonly gvk?: string | undefined
  readonly touching?: string | undefined
  readonly page?: string | undefined
}

export function listUrl(filter: Filter): string {
  const given = Object.entries(filter).filter((entry): entry is [string, string] => !!entry[1])
  return `/objects?${new URLSearchParams(given).toString()}`
}

export function listLink(filter: Filter, content: Content): Html {
  return html`<a href="${listUrl(filter)}">${content}</a>`
}

export function kindName(gvk: string): string {
  return gvk.slice(gvk.lastIndexOf('/') + 1)
}

/** As kubectl's users write it: no slash before the name of a cluster-scoped object. */
export function shownKey(key: string): string {
  return objectKey(key).replace(/^\//, '')
}

export function kindOfKey({ runner, key }: Standing): string {
  return runner.controller.subject ? (runner.feed.cacheOf(key)?.kind.kind ?? 'Object') : 'Task'
}

export function keyLink(standing: Standing): Html {
  const query = new URLSearchParams({ controller: standing.runner.controller.name, key: standing.key })
  return html`<a href="/object?${query.toString()}"
    >${faint(kindOfKey(standing))} ${shownKey(standing.key)}</a
  >`
}

/** Leads to everything that reconciles or depends on the object. */
export function objectLink(gvk: string, key: string): Html {
  return listLink({ gvk, touching: key }, [faint(kindName(gvk)), ' ', shownKey(key)])
}
