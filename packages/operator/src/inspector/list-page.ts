import type { Runner } from 'keelson/reconciler'
import { type Content, faint, html } from './html.ts'
import type { Page } from './layout.ts'
import { type Filter, kindName, listLink, listUrl, shownKey } from './links.ts'
import { count, keysTable } from './phrases.ts'
import { byUrgency, type Inspected, objectKey, type Standing, STATES, survey } from './standing.ts'

const PAGE_SIZE = 50

function touches(runner: Runner, key: string, { gvk, touching }: Filter): boolean {
  if (runner.feed.cacheOf(key)?.kind.gvk === gvk && (!touching || objectKey(key) === touching)) return true
  const dependencies = runner.states.get(key)?.dependencies.list() ?? []
  return dependencies.some((it) => it.kind.gvk === gvk && (!touching || (it.key ?? it.query) === touching))
}

function titleOf({ controller, gvk, touching }: Filter): string {
  if (!gvk) return controller ? `Objects of ${controller}` : 'Objects'
  if (!touching) return `What touches any ${kindName(gvk)}`
  return /^[^ =/]*\/[^ =]+$/.test(touching)
    ? `What touches ${kindName(gvk)} ${shownKey(touching)} by name`
    : `What lists ${kindName(gvk)}: ${touching}`
}

function stateTabs(filter: Filter, standings: readonly Standing[]): Content {
  const byState = Map.groupBy(standings, ({ state }) => state)
  const tab = (state: string | undefined, amount: number): Content =>
    html`<a
      href="${listUrl({ ...filter, state, page: undefined })}"
      aria-current="${String(state === (filter.state || undefined))}"
      >${state ?? 'all'} ${faint(count(amount))}</a
    >`
  const shown = STATES.filter((state) => byState.has(state) || state === filter.state)
  return [tab(undefined, standings.length), shown.map((state) => tab(state, byState.get(state)?.length ?? 0))]
}

export async function listPage(inspected: Inspected, filter: Filter, signal: AbortSignal): Promise<Page> {
  const { controller, state, gvk, touching } = filter
  const words = filter.q?.trim().toLowerCase() ?? ''
  const matching = await survey(
    inspected,
    signal,
    (runner, key) =>
      (!controller || runner.controller.name === controller) &&
      key.toLowerCase().includes(words) &&
      (!gvk || touches(runner, key, filter)),
  )
  const chosen = matching.filter((it) => !state || it.state === state).sort(byUrgency)
  const pages = Math.max(1, Math.ceil(chosen.length / PAGE_SIZE))
  const page = Math.min(pages, Math.max(1, Math.trunc(Number(filter.page)) || 1))
  const turn = (to: number, label: string): Content =>
    to >= 1 && to <= pages && listLink({ ...filter, page: String(to) }, label)
  const title = titleOf(filter)
  const body = html`
    <h1>${title}</h1>
    ${gvk && touching && html`<p>${listLink({ gvk }, `Show what touches any ${kindName(gvk)}`)}</p>`}
    <nav class="tabs" aria-label="State">${stateTabs(filter, matching)}</nav>
    <section id="objects">
      ${keysTable(chosen.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE), 'No object matches.')}
    </section>
    <nav class="pages" aria-label="Pages">
      ${pages > 1 && [turn(page - 1, 'Previous'), faint(`Page ${count(page)} of ${count(pages)}`), turn(page + 1, 'Next')]}
    </nav>
  `
  return { title, body, filter }
}
