import type { Cause } from 'keelson/reconciler'
import type { Causes, PastRun } from './history.ts'
import { badge, type Content, faint, html, type Html, lines, table } from './html.ts'
import { keyLink, kindName, listLink, objectLink } from './links.ts'
import type { Standing } from './standing.ts'

const OWN_CAUSES: Record<Cause['type'], string> = {
  listed: 'Found at start-up',
  created: 'It was created',
  changed: 'It changed',
  deleted: 'It was deleted',
  available: 'Its kind became available',
  trigger: 'An outside trigger',
  resync: 'The periodic resync',
  takeover: 'This replica took it over',
}

export function count(amount: number): string {
  return amount.toLocaleString('en')
}

export function times(amount: number): Content {
  return amount > 1 && faint(`\u00a0×\u00a0${count(amount)}`)
}

export function duration(milliseconds: number): string {
  if (milliseconds < 999.5) return `${Math.round(milliseconds)} ms`
  const seconds = Math.round(milliseconds / 1000)
  if (seconds < 120) return `${seconds} s`
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`
}

export function ago(time: number): Html {
  const age = Date.now() - time
  return html`<time title="${new Date(time).toISOString()}"
    >${age < 1000 ? 'just now' : `${duration(age)} ago`}</time
  >`
}

function cause({ type, gvk, key, slowed }: Cause): Content {
  const what = !gvk
    ? OWN_CAUSES[type]
    : key
      ? [objectLink(gvk, key), type === 'changed' ? ' changed' : ` was ${type}`]
      : [listLink({ gvk }, kindName(gvk)), ' became available']
  return [what, slowed && [' ', badge('slowed')]]
}

export function causes({ first, more }: Causes): Content {
  return lines([...first.map(cause), more > 0 && faint(`and ${count(more)} more`)])
}

export function whyItRan(run: PastRun): Content {
  if (run.causes) return causes(run.causes)
  return [run.retried ? 'A retry' : 'Its own timer', times(run.times)]
}

/** Why the last run did not succeed, if it did not. */
export function trouble({ runner, key, history }: Standing): string | undefined {
  return history?.runs[0]?.message ?? runner.states.get(key)?.lastFailure?.message
}

export function keysTable(standings: readonly Standing[], empty: string): Html {
  const row = (standing: Standing): Content[] => {
    const { runner, key, state, history } = standing
    const [last, delay, message] = [history?.runs[0], runner.queue.delayOf(key), trouble(standing)]
    return [
      keyLink(standing),
      runner.controller.name,
      badge(state),
      message ? html`<div class="message brief">${message}</div>` : last && whyItRan(last),
      last && ago(last.endedAt),
      delay !== undefined && `in ${duration(delay)}`,
    ]
  }
  return table(['Object', 'Controller', 'State', 'Why', '#Last run', '#Next run'], standings.map(row), empty)
}
