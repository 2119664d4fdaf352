/** Header values by name. */
export type HeaderMap = Readonly<Record<string, string | string[]>>

/**
 * Pairs of name and value, with each repeat of a name in another mix of cases. Over HTTP/2, undici joins
 * the values of one spelling with commas, and the server would take `a, b` for the name of one group.
 */
export function spellApart(headers: HeaderMap = {}): [string, string][] {
  return Object.entries(headers).flatMap(([name, values]) =>
    [values].flat().map((value, repeat): [string, string] => {
      let bit = 0
      const spell = (letter: string): string =>
        Math.floor(repeat / 2 ** bit++) % 2 ? letter.toUpperCase() : letter
      return [name.toLowerCase().replaceAll(/[a-z]/g, spell), value]
    }),
  )
}
