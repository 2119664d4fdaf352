import { isNewer } from 'keelson/decoder'
import { sleep } from 'keelson/workqueue'
import type { Source } from './source.ts'
import type { Store } from './store.ts'

const POLL_MILLISECONDS = 10
/**
 * The server replays history as soon as a watch opens, so a pause marks its end. It is counted in polls,
 * since a process that stalls has not heard silence. The server gives no count for a selection.
 */
const QUIET_POLLS = { counted: 15, uncounted: 40 }

/**
 * Resolves once the store holds every change made before the call, without a list. A version does not
 * tell that, since an idle kind's stays behind the server's. So a second watch replays what lies beyond
 * the store's version: for a second, or until it falls quiet with the server's count of objects met.
 * Rejects with `ExpiredError` if that history is gone.
 */
export async function catchUp(source: Source, store: Store, signal: AbortSignal): Promise<void> {
  const target = await source.probe(signal)
  if (!isNewer(target.version, store.version)) return
  let latest = store.version
  let quietPolls = -Infinity
  let ended = false
  const hear = (): void => void (quietPolls = 0)
  const enough = new AbortController()
  const failed = new AbortController()
  const waiting = AbortSignal.any([signal, failed.signal])
  source
    .watch({
      query: { resourceVersion: latest, timeoutSeconds: '1' },
      signal: enough.signal,
      metadataOnly: true,
      onOpen: hear,
      onEvent: (_, { resourceVersion }) => {
        latest = resourceVersion
        hear()
      },
    })
    .then(
      () => (ended = true),
      (error: unknown) => failed.abort(error),
    )
  const replayed = (): boolean =>
    ended ||
    (target.count === undefined
      ? quietPolls > QUIET_POLLS.uncounted
      : quietPolls > QUIET_POLLS.counted && store.entries.size === target.count)
  try {
    while (isNewer(target.version, store.version) && (isNewer(latest, store.version) || !replayed())) {
      await sleep(POLL_MILLISECONDS, waiting)
      quietPolls++
    }
  } finally {
    enough.abort()
  }
}
