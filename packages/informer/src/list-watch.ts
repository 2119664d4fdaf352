import {
  ApiError,
  ExpiredError,
  ForbiddenError,
  TooManyRequestsError,
  UnauthorizedError,
} from 'keelson/client'
import { KeelsonError, type WireObject } from 'keelson/decoder'
import { Timer } from 'keelson/workqueue'
import type { Source, WatchCall } from './source.ts'

/** Where a list and watch puts what it reads. */
export interface Sink {
  /** `watching`: the list came by a watch that is still open. */
  beginList(): {
    add(object: WireObject): void
    commit(version: string, watching: boolean): void
  } & Disposable
  event(type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK', object: WireObject): void
}

/** Shared by the informers of one server, so that each need not find out that it has no streaming lists. */
export interface StreamingSupport {
  missingUntil: number
}

const RETRY_STREAMING_MILLISECONDS = 30 * 60_000
/** A streaming list that sends nothing for this long has lost its end marker. */
const SILENCE_MILLISECONDS = 15_000
const INITIAL_EVENTS_END = 'k8s.io/initial-events-end'
const FIRST_PAGE = 500
/** Later pages are sized to this, since each costs a round trip and none is held in memory. */
const PAGE_BYTES = 16 * 2 ** 20

type Handlers = Pick<WatchCall, 'onOpen' | 'onEvent'>

class SilentWatchError extends KeelsonError {}

/** Runs one watch for 5 to 10 minutes, and gives up on it if the server does not end it then. */
async function timedWatch(
  source: Source,
  query: Record<string, string>,
  signal: AbortSignal,
  call: Handlers,
  cancel: AbortController = new AbortController(),
): Promise<void> {
  const seconds = 300 + Math.floor(Math.random() * 300)
  const overdue = new Timer((seconds + 30) * 1000, () =>
    cancel.abort(new SilentWatchError('The watch outlived its timeout')),
  )
  const abort = (): void => cancel.abort(signal.reason)
  signal.addEventListener('abort', abort)
  try {
    signal.throwIfAborted()
    const timing = { allowWatchBookmarks: 'true', timeoutSeconds: String(seconds) }
    await source.watch({ ...call, query: { ...query, ...timing }, signal: cancel.signal })
  } finally {
    overdue[Symbol.dispose]()
    signal.removeEventListener('abort', abort)
  }
}

/** Watches from `version` until the server ends the stream. */
export function resumeWatch(
  source: Source,
  version: string,
  signal: AbortSignal,
  handlers: Handlers,
): Promise<void> {
  return timedWatch(source, { resourceVersion: version }, signal, handlers)
}

/** Lists through a watch and goes on watching. Gives `false` if the server cannot, having changed nothing. */
export async function streamList(
  source: Source,
  sink: Sink,
  support: StreamingSupport,
  signal: AbortSignal,
): Promise<boolean> {
  if (performance.now() < support.missingUntil) return false
  using list = sink.beginList()
  let listed = false
  const cancel = new AbortController()
  let silence: NodeJS.Timeout | undefined
  const onOpen = (): void => {
    silence = setTimeout(
      () => cancel.abort(new SilentWatchError('The streaming list stalled')),
      SILENCE_MILLISECONDS,
    )
  }
  const onEvent: Sink['event'] = (type, object) => {
    if (listed) return sink.event(type, object)
    silence?.refresh()
    if (type === 'ADDED') list.add(object)
    else if (type !== 'BOOKMARK')
      throw new SilentWatchError('The server ignored the request for a streaming list')
    else if (object.text().includes(INITIAL_EVENTS_END)) {
      listed = true
      clearTimeout(silence)
      list.commit(object.resourceVersion, true)
    }
  }
  try {
    const query = { sendInitialEvents: 'true', resourceVersionMatch: 'NotOlderThan' }
    await timedWatch(source, query, signal, { onOpen, onEvent }, cancel)
  } catch (error) {
    const pagingWouldFailToo = [ForbiddenError, UnauthorizedError, TooManyRequestsError].some(
      (it) => error instanceof it,
    )
    if (listed || pagingWouldFailToo || !(error instanceof ApiError || error instanceof SilentWatchError))
      throw error
    // 422: the feature gate is off. 500: etcd is too old for it.
    if (error instanceof ApiError && (error.code === 422 || /RequestWatchProgress/.test(error.message))) {
      support.missingUntil = performance.now() + RETRY_STREAMING_MILLISECONDS
    }
  } finally {
    clearTimeout(silence)
  }
  return listed
}

/** Lists page by page. The pages are one snapshot, so an expired token means starting again. */
export async function pagedList(
  source: Source,
  sink: Sink,
  signal: AbortSignal,
  paged: boolean = true,
): Promise<void> {
  using list = sink.beginList()
  let [limit, count, bytes] = [FIRST_PAGE, 0, 0]
  const add = (item: WireObject): void => {
    count++
    bytes += item.end - item.start
    list.add(item)
  }
  for (let token: string | undefined; ;) {
    try {
      const page = await source.page(
        { limit: paged ? String(limit) : undefined, continue: token },
        signal,
        add,
      )
      if (!page.continue) return list.commit(page.resourceVersion ?? '', false)
      token = page.continue
    } catch (error) {
      // A list too slow for its token would never finish in pages; in one response it is still streamed.
      if (error instanceof ExpiredError && token && paged) break
      throw error
    }
    limit = Math.max(FIRST_PAGE, Math.floor((PAGE_BYTES * count) / (bytes || 1)))
  }
  list[Symbol.dispose]()
  return pagedList(source, sink, signal, false)
}
