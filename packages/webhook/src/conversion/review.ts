import { setImmediate } from 'node:timers/promises'
import { displayName, fieldAt, isRecord, type ObjectMeta, WireError } from 'keelson/decoder'
import type { Logger } from 'keelson/watch-manager'
import type { Conversion } from './definition.ts'
import { type Fields, parseExact } from './exact.ts'

/** A long list gives way after this many milliseconds, so that Leases are renewed and others answered. */
const SLICE = 10

/** The answer to a ConversionReview. Throws `WireError` if `body` is not one. */
export async function convertReview(
  { versions, hub }: Conversion,
  body: string,
  log: Logger,
): Promise<string> {
  const { uid, desiredAPIVersion: wanted, objects } = (fieldAt(parseExact(body), 'request') ?? {}) as Fields
  if (
    typeof uid !== 'string' ||
    typeof wanted !== 'string' ||
    !Array.isArray(objects) ||
    !objects.every(isRecord)
  )
    throw new WireError('Expected a ConversionReview with a request')
  const answer = (outcome: string): string =>
    `{"apiVersion":"apiextensions.k8s.io/v1","kind":"ConversionReview","response":{"uid":${JSON.stringify(uid)},${outcome}}}`
  const converted: string[] = []
  let sliceEnds = performance.now() + SLICE
  for (const object of objects) {
    try {
      converted.push(JSON.stringify(versions.convert(object, wanted)))
    } catch (err) {
      const what = `Cannot convert ${hub.kind} ${displayName((object['metadata'] ?? {}) as ObjectMeta)} to ${wanted}`
      log.error({ err }, what)
      const message = `${what}: ${err instanceof Error ? err.message : String(err)}`
      return answer(`"result":${JSON.stringify({ status: 'Failure', message })}`)
    }
    if (performance.now() < sliceEnds) continue
    await setImmediate()
    sliceEnds = performance.now() + SLICE
  }
  return answer(`"result":{"status":"Success"},"convertedObjects":[${converted.join(',')}]`)
}
