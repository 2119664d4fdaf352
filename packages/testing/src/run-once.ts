import type { Client } from 'keelson/client'
import { displayName, isKindSet, KeelsonError, type Ref, unstructured, UsageError } from 'keelson/decoder'
import {
  type Assignment,
  type Controller,
  EventRecorder,
  EVERY_KEY,
  Runner,
  type RunRecord,
} from 'keelson/reconciler'
import { type Logger, WatchManager, type WatchManagerOptions } from 'keelson/watch-manager'
import { pino } from 'pino'

export interface RunOnceOptions extends Pick<WatchManagerOptions, 'namespaces' | 'cache'> {
  /** The operator's name, which is part of the field manager. Default: `test`. */
  readonly operator?: string
  readonly logger?: Logger
}

/**
 * Reconciles one object once, with fresh caches, as a restarted operator would, and tells what came of
 * it. A task needs no `ref`. Controllers that the run starts are not started.
 */
export async function runOnce(
  controller: Controller,
  { client }: { readonly client: Client },
  ref?: Ref,
  options: RunOnceOptions = {},
): Promise<RunRecord> {
  const { operator = 'test', logger: log = pino({ level: 'silent' }), ...narrowing } = options
  if (controller.subject && !(typeof ref === 'object' ? ref.name : ref))
    throw new UsageError('runOnce() needs the name of the object to reconcile')
  const { name, namespace = client.namespace } =
    typeof ref === 'object' ? ref : { name: ref ?? controller.name }
  const ran = Promise.withResolvers<RunRecord>()
  let runs = 0
  const owns = (key: string): boolean =>
    !controller.subject || key === `${namespace}/${name}` || key === `/${name}`
  const once: Assignment = { ...EVERY_KEY, owns, claim: (key) => owns(key) && runs++ === 0 }
  using watches = new WatchManager(client, { ...narrowing, logger: log })
  const { subject } = controller
  const kinds = isKindSet(subject)
    ? (await client.discovery.matching(subject.matching)).map(unstructured)
    : subject
      ? [subject]
      : []
  const held = kinds.map((kind) => watches.acquire(kind))
  await Promise.all(held.map((watch) => watch.synced))
  const runner = new Runner(
    controller,
    {
      operator,
      client,
      watches,
      log,
      events: new EventRecorder(operator, log),
      registry: undefined,
      observer: { woke() {}, started() {}, ran: (_controller, _key, record) => ran.resolve(record) },
      add: () => ({ [Symbol.dispose]() {} }),
    },
    once,
  )
  try {
    const exists = kinds.some((kind) =>
      [`${namespace}/${name}`, `/${name}`].some((key) => watches.shared(kind).cache.peek(key)),
    )
    if (subject && !exists) {
      const where = options.namespaces || options.cache ? ' within the given namespaces and cache' : ''
      throw new KeelsonError(
        `There is no ${displayName({ name, namespace })}${where} for controller ${controller.name} to reconcile`,
      )
    }
    return await ran.promise
  } finally {
    await runner.stop()
  }
}
