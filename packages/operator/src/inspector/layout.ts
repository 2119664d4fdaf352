import { html, type Html } from './html.ts'
import type { Filter } from './links.ts'

export interface Page {
  readonly title: string
  readonly body: Html
  /** What a search from this page stays within. */
  readonly filter?: Filter
}

export function layout(operator: string, { title, body, filter = {} }: Page): Html {
  const kept = (['controller', 'state', 'gvk', 'touching'] as const).map(
    (name) => filter[name] && html`<input type="hidden" name="${name}" value="${filter[name]}" />`,
  )
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>${title} · ${operator}</title>
        <link rel="icon" href="data:," />
        <link rel="stylesheet" href="/style.css" />
        <script type="module" src="/live.js"></script>
      </head>
      <body>
        <header>
          <a class="name" href="/">${operator} <span class="faint">Keelson inspector</span></a>
          <nav aria-label="Site"><a href="/">Overview</a><a href="/objects">Objects</a></nav>
          <form action="/objects" role="search">
            ${kept}
            <input
              type="search"
              name="q"
              value="${filter.q}"
              placeholder="Find an object  ( / )"
              aria-label="Find an object"
              autocomplete="off"
            />
          </form>
          <label><input type="checkbox" id="live" checked /> Live</label>
        </header>
        <p id="offline" role="alert" hidden>The operator is not answering. This is what it last said.</p>
        <main>${body}</main>
      </body>
    </html>`
}
