import { inexpressible } from './refusal.ts'

const TOKEN =
  /\\(?:u\{[\da-f]+\}|u[\da-f]{4}|x[\da-f]{2}|p\{[^}]*\}|.)|\(\?(?:<?[=!])|\[\^?\]|\{\d+(?:,\d*)?\}|./gisu
const SHARED_ESCAPE = /^\\(?:[dDwWsSbBfnrtv]|x[\da-fA-F]{2}|[pP]\{[A-Z][a-z]?\}|[ -/:-@[-`{-~])$/
/** Go's limit on a repeat count, and on the product of nested ones. */
const MAX_REPEAT = 1000

/** Go's `\s` is ASCII only, and its `.` stops at `\n` only. */
const SPACE = String.raw`\s\v\p{Z}`
const ANY_BUT_LINE_END = String.raw`[^\n\r\p{Zl}\p{Zp}]`

function escapeForGo(token: string, inClass: boolean): string | undefined {
  if (token === '\\s') return inClass ? SPACE : `[${SPACE}]`
  if (token === '\\S' && !inClass) return `[^${SPACE}]`
  if (/^\\u./.test(token)) {
    const code = Number.parseInt(token.replace(/[^\da-f]/gi, ''), 16)
    if (code >= 0xd800 && code <= 0xdfff) return undefined
    if (code < 0x100) return `\\x${code.toString(16).padStart(2, '0')}`
    const character = String.fromCodePoint(code)
    return /[\p{C}\p{Z}]/u.test(character) ? `\\x{${code.toString(16)}}` : character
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
  return source.replace(TOKEN, (token, at: number) => {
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
    // A `.*` at either end may match nothing, so what it admits makes no difference.
    const idle = source[at + 1] === '*' && (at === 0 || at === source.length - 2)
    if (token === '.' && !inClass && !idle) return ANY_BUT_LINE_END
    return token.startsWith('\\') ? (escapeForGo(token, inClass) ?? refuse(token)) : token
  })
}
