import { isKindSet } from 'keelson/decoder'
import type { Controller, Runner } from 'keelson/reconciler'
import type { WatchSummary } from 'keelson/watch-manager'
import { badge, type Content, faint, html, lines, table } from './html.ts'
import type { Page } from './layout.ts'
import { listLink } from './links.ts'
import { count, keysTable, times } from './phrases.ts'
import { byUrgency, type Inspected, isStuck, type Standing, type State, survey } from './standing.ts'

const MOST_ROWS = 8

function subjectOf({ subject }: Controller): string {
  if (!subject) return 'a task'
  if (!isKindSet(subject)) return subject.kind
  const filter = Object.entries(subject.matching).map((it) => it.join(' '))
  return `kinds in ${filter.join(', ')}`
}

function controllerRow(runner: Runner, standings: readonly Standing[]): Content[] {
  const { name: controller, concurrency } = runner.controller
  const tally = (state: State): Content => {
    const amount = standings.filter((it) => it.state === state).length
    return amount > 0
      ? listLink({ controller, state }, html`<b class="${state}">${count(amount)}</b>`)
      : faint(0)
  }
  const problems = runner.problems().map((problem) => html`<div class="message failing">${problem}</div>`)
  const isStandby = standings.length > 0 && standings.every(({ state }) => state === 'elsewhere')
  return [
    [listLink({ controller }, controller), isStandby && [' ', badge('standby')], problems],
    subjectOf(runner.controller),
    count(standings.length),
    count(runner.queue.depth()),
    [runner.workers.runs.length, faint(` of ${concurrency}`)],
    tally('pending'),
    tally('failing'),
    tally('terminal'),
  ]
}

function size(bytes: number): string {
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`
}

function watchRow({ apiVersion, kind, state, objects, bytes, holders }: WatchSummary): Content[] {
  const held = Object.entries(holders)
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([name, holds]) => [name, times(holds)])
  return [
    listLink({ gvk: `${apiVersion}/${kind}` }, [kind, ' ', faint(apiVersion)]),
    [badge(state.phase), state.error && html`<div class="message">${state.error.message}</div>`],
    held.length > 0 ? lines(held) : faint('nothing, so it will close'),
    count(objects),
    size(bytes),
  ]
}

export async function overviewPage(inspected: Inspected, signal: AbortSignal): Promise<Page> {
  const all = await survey(inspected, signal)
  const byRunner = Map.groupBy(all, ({ runner }) => runner)
  const stuck = all.filter(isStuck).sort(byUrgency)
  const endOf = ({ history }: Standing): number => history?.runs[0]?.endedAt ?? 0
  const latest = all.filter((it) => endOf(it) > 0 && !isStuck(it)).sort((a, b) => endOf(b) - endOf(a))
  const controllers = table(
    ['Controller', 'Reconciles', '#Objects', '#Queued', '#Running', '#Pending', '#Failing', '#Terminal'],
    [...inspected.runners].map((runner) => controllerRow(runner, byRunner.get(runner) ?? [])),
    'No controller is running.',
  )
  const watches = inspected.watches.list().sort((a, b) => a.kind.localeCompare(b.kind))
  const body = html`
    <h2>Controllers</h2>
    <section id="controllers">${controllers}</section>
    <h2>Stuck ${stuck.length > MOST_ROWS && listLink({}, `see all ${count(stuck.length)}`)}</h2>
    <section id="stuck">${keysTable(stuck.slice(0, MOST_ROWS), 'Nothing is failing or waiting.')}</section>
    <h2>Ran last</h2>
    <section id="latest">${keysTable(latest.slice(0, MOST_ROWS), 'No run has succeeded yet.')}</section>
    <h2>Watches</h2>
    <section id="watches">
      ${table(['Kind', 'State', 'Held by', '#Objects', '#Size'], watches.map(watchRow), 'Nothing is watched.')}
    </section>
  `
  return { title: 'Overview', body }
}
