import { keyOf } from 'keelson/informer'
import type { WriteRecord } from 'keelson/reconciler'
import type { Dependency } from 'keelson/watch-manager'
import type { PastRun } from './history.ts'
import { badge, type Content, faint, html, lines, table } from './html.ts'
import type { Page } from './layout.ts'
import { kindOfKey, listLink, objectLink, shownKey } from './links.ts'
import { ago, causes, count, duration, times, trouble, whyItRan } from './phrases.ts'
import { type Inspected, objectKey, type Standing, standingOf, type State } from './standing.ts'

const MOST_DEPENDENCIES = 200

const MEANINGS: Record<State, string> = {
  failing: 'It is retried with backoff, or at once when it or a dependency changes.',
  terminal: 'It is not retried until it or a dependency changes.',
  pending: 'It is waiting, and runs again when it or a dependency changes.',
  running: '',
  queued: 'It is waiting for a worker.',
  ok: 'It runs again when it or a dependency changes.',
  idle: 'No run is on record: "when" leaves it out, or newer runs have pushed its history out.',
  elsewhere: 'Another replica works on it.',
}

function summary(standing: Standing, exists: boolean): Content {
  const { runner, key, state, history } = standing
  const run = runner.workers.runs.values().find((it) => it.key === key)
  const [failures, delay] = [runner.queue.failuresOf(key), runner.queue.delayOf(key)]
  const message = trouble(standing)
  const sentences = [
    failures > 0 && `It has failed ${failures === 1 ? 'once' : `${count(failures)} times in a row`}.`,
    exists ? MEANINGS[state] : 'It no longer exists.',
    delay !== undefined && `Next ${failures > 0 ? 'retry' : 'run'} in ${duration(delay)}.`,
    run && `A run has been going for ${duration(performance.now() - run.startedAt)}.`,
  ]
  return [
    message && html`<p class="message ${state}">${message}</p>`,
    html`<p>${sentences.filter(Boolean).join(' ')}</p>`,
    run &&
      history?.current &&
      html`<h3>Running because</h3>
        ${causes(history.current)}`,
    history?.waiting &&
      html`<h3>Will run because</h3>
        ${causes(history.waiting)}`,
    history?.stack &&
      html`<details>
        <summary>Stack trace</summary>
        <pre>${history.stack}</pre>
      </details>`,
  ]
}

/** `prune` and `create` follow an object's children by its UID. */
function describeList(query: string | undefined, uid: string | undefined): string {
  if (!query) return 'as a kind'
  return query.startsWith('index ') && query.endsWith(`="${uid}"`) ? 'any that it owns' : `list: ${query}`
}

function dependencyRow({ runner, key: dependent }: Standing, { kind, key, query }: Dependency): Content[] {
  const { gvk } = kind
  const cache = runner.states.get(dependent)?.dependencies.cacheOf(gvk)
  const state = cache?.informers.state
  const uid = runner.feed.cacheOf(dependent)?.peek(objectKey(dependent))?.uid
  const link = key
    ? objectLink(gvk, key)
    : listLink({ gvk, touching: query }, [faint(kind.kind), ' ', describeList(query, uid)])
  const presence = cache?.peek(key ?? '') ? 'exists' : cache?.selective ? 'uncached' : 'absent'
  const known = state?.phase === 'synced' || state?.phase === 'reconnecting'
  return [
    link,
    faint(kind.apiVersion),
    [
      badge(known && key ? presence : (state?.phase ?? 'closed')),
      state?.error && html`<div class="message">${state.error.message}</div>`,
    ],
  ]
}

function write({ verb, apiVersion, kind, namespace, name, subresource }: WriteRecord): Content {
  if (kind === 'Event') return faint('an event')
  return [
    verb,
    ' ',
    objectLink(`${apiVersion}/${kind}`, keyOf(namespace, name)),
    subresource && faint(` ${subresource}`),
  ]
}

function distinctWrites(writes: readonly WriteRecord[]): Content[] {
  const alike = Map.groupBy(writes, (it) => JSON.stringify(it))
  return [...alike.values()].map((all) => [write(all[0]!), times(all.length)])
}

function runRow(run: PastRun): Content[] {
  const { outcome, message, writes, moreWrites } = run
  return [
    ago(run.endedAt),
    whyItRan(run),
    [badge(outcome), message && html`<div class="message">${message}</div>`],
    writes.length === 0
      ? faint('nothing')
      : lines([...distinctWrites(writes), moreWrites > 0 && faint(`and ${count(moreWrites)} more`)]),
    duration(run.milliseconds),
  ]
}

/** Nothing if there is no such key, now or on record. */
export function objectPage(inspected: Inspected, controller: string, key: string): Page | undefined {
  const runner = inspected.runners.values().find((it) => it.controller.name === controller)
  if (!runner) return undefined
  const standing = standingOf(inspected, runner, key)
  const exists = runner.controller.subject
    ? !!runner.feed.cacheOf(key)?.peek(objectKey(key))
    : key === `/${controller}`
  if (!exists && !standing.history) return undefined
  const dependencies = runner.states.get(key)?.dependencies.list() ?? []
  const hidden = dependencies.length - MOST_DEPENDENCIES
  const rows = dependencies
    .sort((a, b) => Number(!a.key) - Number(!b.key))
    .slice(0, MOST_DEPENDENCIES)
    .map((it) => dependencyRow(standing, it))
  const body = html`
    <h1>${faint(kindOfKey(standing))} ${shownKey(key)} ${badge(exists ? standing.state : 'gone')}</h1>
    <p class="faint">Controller ${listLink({ controller }, controller)}</p>
    <section id="summary">${summary(standing, exists)}</section>
    <h2>Depends on</h2>
    <section id="dependencies">
      ${table(['Object or list', 'API version', 'State'], rows, 'Nothing but itself.')}
      ${hidden > 0 && html`<p class="faint">and ${count(hidden)} more</p>`}
    </section>
    <h2>Recent runs</h2>
    <section id="runs">
      ${table(['When', 'Why', 'Outcome', 'Wrote', '#Took'], standing.history?.runs.map(runRow) ?? [], 'None on record.')}
    </section>
  `
  return { title: `${kindOfKey(standing)} ${shownKey(key)}`, body }
}
