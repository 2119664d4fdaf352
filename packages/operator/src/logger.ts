import { isRecord, UsageError } from 'keelson/decoder'
import type { Logger } from 'keelson/watch-manager'
import { levels, pino } from 'pino'

/** Replaces each Secret among a line's fields with its name. */
function withoutSecrets(value: unknown, depth: number): unknown {
  if (depth === 0) return value
  if (Array.isArray(value)) return value.map((item) => withoutSecrets(item, depth - 1))
  if (!isRecord(value) || Object.getPrototypeOf(value) !== Object.prototype) return value
  if (value['kind'] === 'Secret' && isRecord(value['metadata'])) {
    const { name, namespace } = value['metadata']
    return { kind: 'Secret', metadata: { name, namespace }, data: '[redacted]' }
  }
  return Object.fromEntries(
    Object.entries(value).map(([field, inner]) => [field, withoutSecrets(inner, depth - 1)]),
  )
}

export function loggerFor(operator: string, given: Logger | false | undefined): Logger {
  if (given) return given
  const level = given === false ? 'silent' : process.env['KEELSON_LOG_LEVEL'] || 'info'
  const known = [...Object.keys(levels.values), 'silent']
  if (!known.includes(level))
    throw new UsageError(`KEELSON_LOG_LEVEL must be one of ${known.join(', ')}, not "${level}"`)
  return pino({
    level,
    base: { operator },
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: {
      level: (label) => ({ level: label }),
      log: (fields) => withoutSecrets(fields, 5) as Record<string, unknown>,
    },
  })
}
