/** Joins the words of any text into an identifier: `cert-manager` gives `CertManager`. */
export function pascalCase(text: string): string {
  return (text.match(/[A-Za-z0-9]+/g) ?? []).map((it) => it[0]!.toUpperCase() + it.slice(1)).join('')
}

/** Hands out identifiers, each once. */
export class Identifiers {
  readonly #taken: Set<string>

  constructor(reserved: readonly string[]) {
    this.#taken = new Set(reserved)
  }

  claim(wanted: string): string {
    const stem = /^\d/.test(wanted) ? `_${wanted}` : wanted
    let name = stem
    for (let count = 2; this.#taken.has(name); count++) name = `${stem}_${count}`
    this.#taken.add(name)
    return name
  }
}

/** Characters that end a line, or hide or reorder what a reader sees. */
const UNSEEN = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu

/** A JSON value as source text. */
export function literal(value: unknown): string {
  return JSON.stringify(value).replace(UNSEEN, (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

export function propertyName(field: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(field) ? field : literal(field)
}

/** Text that can neither end its comment nor be taken for a tag or a compiler directive. */
function commentLines(text: string): string[] {
  return text
    .trim()
    .split(/\r\n?|\n/)
    .map((line) =>
      line
        .replace(UNSEEN, ' ')
        .replaceAll('*/', '*\\/')
        .replace(/(?<![\w.])@/g, '\\@')
        .trimEnd(),
    )
}

/** The lines of a doc comment, or none if there is nothing to say. */
export function docComment(
  text: string | null | undefined,
  tags: Readonly<Record<string, string>> = {},
): string[] {
  const lines = [
    ...(text?.trim() ? commentLines(text) : []),
    ...Object.entries(tags).map(([tag, value]) => `@${tag} ${commentLines(value).join(' ')}`.trimEnd()),
  ]
  if (lines.length <= 1) return lines.map((it) => `/** ${it} */`)
  return ['/**', ...lines.map((it) => ` * ${it}`.trimEnd()), ' */']
}
