import { inexpressible } from './refusal.ts'

const TOKEN =
  /\\(?:u\{[\da-f]+\}|u[\da-f]{4}|x[\da-f]{2}|p\{[^}]*\}|.)|\(\?(?:<?[=!])|\[\^?\]|\{\d+(?:,\d*)?\}|./gisu
const SHARED_ESCAPE = /^\\(?:[dDwWsSbBfnrtv]|x[\da-fA-F]{2}|[pP]\{[A-Z][a-z]?\}|[ -/:-@[-`{-~])$/
/** Go's limit on a repeat count, and on the product of nested ones. */
const MAX_REPEAT = 1000

function escapeForGo(token: string, inClass: boolean): string | undefined {
  if (/^\\u./.test(token)) {
    const code = Number.parseInt(token.replace(/[^\da-f]/gi, ''), 16)
    if (code >= 0xd800 && code <= 0xdfff) return undefined
    return code < 0x100 ? `\\x${code.toString(16).padStart(2, '0')}` : String.fromCodePoint(code)
  }
  return SHARED_ESCAPE.test(token) && !(inClass && /b/i.test(token[1]!)) ? token : undefined
}

/** A JavaScript pattern, spelt so that Go reads it too. Refuses what Go's regular expressions lack. */
export function goPattern(source: string, path: string): string {
  const refuse = (what: string, fix = 'Rewrite it without that, or use a CEL rule'): never => {
    throw inexpressible(
      path,
      `the pattern /${source}/, as the server's regular expressions have no ${what}`,
      fix,
    )
  }
  let inClass = false
  /** The most repeats within each open group, and within the atom that was just read. */
  const groups = [1]
  let atom = 1
  return source.replace(TOKEN, (token) => {
    if (inClass) {
      inClass = !token.endsWith(']') || token.startsWith('\\')
      if (token.startsWith('[')) return `\\${token}`
    } else if (/^\{\d/.test(token)) {
      atom *= Math.max(...token.match(/\d+/g)!.map(Number))
      if (atom > MAX_REPEAT) refuse(`repeat past ${MAX_REPEAT}`, 'Use * or + with .max()')
    } else {
      if (token.startsWith('(?')) refuse('lookahead or lookbehind')
      if (token.startsWith('[') && token.length > 1) refuse(token)
      if (token === '(') groups.push(1)
      atom = token === ')' ? (groups.pop() ?? 1) : 1
      inClass = token === '['
    }
    groups.push(Math.max(groups.pop() ?? 1, atom))
    return token.startsWith('\\') ? (escapeForGo(token, inClass) ?? refuse(token)) : token
  })
}
