/** Markup that is safe to send. Only `html` makes it. */
class Markup {
  readonly #text: string

  constructor(text: string) {
    this.#text = text
  }

  toString(): string {
    return this.#text
  }
}

export type Html = Markup
export type Content = Html | string | number | false | undefined | readonly Content[]

function render(content: Content): string {
  if (content instanceof Markup) return content.toString()
  if (typeof content === 'object') return content.map(render).join('')
  if (content === false || content === undefined) return ''
  return String(content).replaceAll(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)
}

/** Whatever is put in stays text, between tags and in quoted attributes, unless it came from here. */
export function html(strings: TemplateStringsArray, ...values: Content[]): Html {
  return new Markup(String.raw({ raw: strings }, ...values.map(render)))
}

/** A heading that starts with `#` is that of a column of numbers. */
export function table(
  headings: readonly string[],
  rows: readonly (readonly Content[])[],
  empty: string,
): Html {
  if (rows.length === 0) return html`<p class="empty">${empty}</p>`
  const align = (column: number): string => (headings[column]?.startsWith('#') ? 'number' : '')
  const head = headings.map((heading, at) => html`<th class="${align(at)}">${heading.replace(/^#/, '')}</th>`)
  const body = rows.map(
    (cells) =>
      html`<tr>
        ${cells.map((cell, at) => html`<td class="${align(at)}">${cell}</td>`)}
      </tr>`,
  )
  return html`<div class="table">
    <table>
      <thead>
        <tr>
          ${head}
        </tr>
      </thead>
      <tbody>
        ${body}
      </tbody>
    </table>
  </div>`
}

export function lines(items: readonly Content[]): Html[] {
  return items.filter(Boolean).map((item) => html`<div>${item}</div>`)
}

export function badge(state: string): Html {
  return html`<span class="badge ${state}">${state}</span>`
}

export function faint(content: Content): Html {
  return html`<span class="faint">${content}</span>`
}
