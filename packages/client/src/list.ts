import {
  decode,
  InvalidObjectError,
  type Kind,
  type KubeObject,
  ListReader,
  Selector,
  UsageError,
} from 'keelson/decoder'
import type { ApiCall, Resource, StreamConsumer } from './api-call.ts'
import { ConnectionError, ExpiredError } from './errors.ts'
import type { ListOptions } from './options.ts'

type Stream = (call: ApiCall, consumer: StreamConsumer) => Promise<void>

/** The last attempt asks for everything at once, so that no token can expire. */
const ATTEMPTS = 3

/** Checks the options at once, and gives the function that reads every page. */
export function prepareList<T extends KubeObject>(
  kind: Kind<T, KubeObject>,
  { namespace = '*', labels, fields, skipInvalid, pageSize = 500, signal }: ListOptions,
  stream: Stream,
): (resource: Resource) => Promise<T[]> {
  if (!namespace)
    throw new UsageError(`${JSON.stringify(namespace)} is not a namespace: name one, or "*" for all`)
  if (!Number.isInteger(pageSize) || pageSize < 1)
    throw new UsageError('pageSize must be a whole number above 0')
  const labelSelector = Selector.ofLabels(labels).text || undefined
  const fieldSelector = Selector.ofFields(fields).text || undefined

  return async (resource) => {
    for (let attempt = 1; ; attempt++) {
      const objects: T[] = []
      const limit = attempt < ATTEMPTS ? String(pageSize) : undefined
      let token: string | undefined
      let open = false
      try {
        do {
          const reader = new ListReader((item) => {
            try {
              objects.push(decode(kind, item.text()))
            } catch (error) {
              if (!(skipInvalid && error instanceof InvalidObjectError)) throw error
            }
          })
          const query = { labelSelector, fieldSelector, limit, continue: token }
          await stream(
            { resource, verb: 'list', namespace: namespace === '*' ? undefined : namespace, query, signal },
            { onOpen: () => (open = true), onChunk: (chunk) => reader.push(chunk) },
          )
          open = false
          token = reader.finish().continue
        } while (token)
        return objects
      } catch (error) {
        const interrupted = error instanceof ExpiredError || (open && error instanceof ConnectionError)
        if (!interrupted || attempt === ATTEMPTS) throw error
      }
    }
  }
}
