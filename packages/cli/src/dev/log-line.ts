import { styleText } from 'node:util'
import { isRecord } from 'keelson/decoder'
import { usersFrames } from '../terminal.ts'

const COLOURS = {
  trace: 'gray',
  debug: 'gray',
  info: 'green',
  warn: 'yellow',
  error: 'red',
  fatal: 'red',
} as const
type Level = keyof typeof COLOURS

function parse(line: string): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(line)
    return isRecord(value) && 'level' in value && 'time' in value ? value : undefined
  } catch {
    return undefined
  }
}

/** Text from the cluster must not drive the terminal, nor pass for a line of its own. */
function plain(value: unknown): string {
  return (typeof value === 'string' ? value : JSON.stringify(value))
    .replaceAll(
      /[^\P{Cc}\n\t]/gu,
      (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`,
    )
    .replaceAll('\n', '\n    ')
}

/** A line of pino's JSON, for people. Any other line stays as it is. */
export function readable(line: string): string {
  const record = parse(line)
  if (!record) return line
  const {
    level,
    time,
    msg = '',
    controller,
    kind,
    namespace,
    name,
    err,
    operator: _o,
    pid: _p,
    hostname: _h,
    ...fields
  } = record
  // pino's own default is a number: 10 for trace, up to 60.
  const label = (typeof level === 'number' ? Object.keys(COLOURS)[level / 10 - 1] : level) as Level
  const object = [namespace, name].filter(Boolean).map(plain).join('/')
  const about = [controller, kind, object].filter(Boolean).map(plain).join(' ')
  const stack = isRecord(err) ? (err['stack'] ?? err['message']) : err
  const parts = [
    styleText('gray', new Date(time as string).toTimeString().slice(0, 8)),
    styleText(
      COLOURS[label] ?? 'reset',
      plain(label ?? level)
        .toUpperCase()
        .padEnd(5),
    ),
    about && styleText('cyan', about),
    plain(msg),
    ...Object.entries(fields).map(([field, value]) => styleText('gray', `${plain(field)}=${plain(value)}`)),
  ]
  return (
    parts.filter(Boolean).join(' ') + (stack ? styleText('gray', `\n    ${usersFrames(plain(stack))}`) : '')
  )
}
