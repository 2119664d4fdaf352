import { type Client, NotFoundError, type Resource } from 'keelson/client'
import { displayName, fieldAt, KeelsonError, type ObjectMeta, parseJson } from 'keelson/decoder'
import { CustomResourceDefinition } from 'keelson/kinds'
import { Pending, type Task, task, type TaskContext } from 'keelson/reconciler'
import { sleep } from 'keelson/workqueue'
import { MIGRATION_ANNOTATION } from '../names.ts'
import type { Conversion } from './definition.ts'

const PAGE_SIZE = 100
const WRITERS = 4
const CHECK_INTERVAL = 10_000
/** Every API server must have taken up the storage version, or one may go on writing the old one. */
const UPTAKE = 3000

/** Every object up to `after`, in the order of a list, has been rewritten since the CRD had this generation. */
interface Progress {
  readonly generation: number | undefined
  readonly after: string
}

interface Page {
  readonly items: readonly { readonly metadata: ObjectMeta }[] | null
  readonly metadata: { readonly continue?: string }
}

/** Where to go on from. Progress under another spec is void, as the storage version may have changed since. */
function resumePoint({ metadata }: CustomResourceDefinition): string | undefined {
  try {
    const progress = JSON.parse(metadata.annotations?.[MIGRATION_ANNOTATION] ?? '') as Progress
    return progress.generation === metadata.generation && typeof progress.after === 'string'
      ? progress.after
      : undefined
  } catch {
    return undefined
  }
}

async function* pages(client: Client, resource: Resource): AsyncGenerator<ObjectMeta[]> {
  let token: string | undefined
  do {
    const query = { limit: String(PAGE_SIZE), continue: token }
    const page = parseJson(
      String(await client.send({ resource, verb: 'list', query, metadataOnly: true })),
    ) as Page
    yield (page.items ?? []).map(({ metadata }) => metadata)
    token = page.metadata.continue
  } while (token)
}

/** An empty patch changes no field, but the server stores the object again if it was in another version. */
async function rewrite(
  client: Client,
  resource: Resource,
  objects: readonly ObjectMeta[],
): Promise<string[]> {
  const failures: string[] = []
  const queue = objects.values()
  const work = async (): Promise<void> => {
    for (const { name, namespace } of queue) {
      try {
        await client.send({ resource, verb: 'patch', name, namespace, body: '{}', metadataOnly: true })
      } catch (error) {
        if (!(error instanceof NotFoundError))
          failures.push(`${displayName({ name, namespace })}: ${(error as Error).message}`)
      }
    }
  }
  await Promise.all(Array.from({ length: WRITERS }, work))
  return failures
}

async function migrate(
  { crdName, hub }: Conversion,
  client: Client,
  { log, signal }: TaskContext,
): Promise<void> {
  const crd = await client.get(CustomResourceDefinition, crdName)
  const storage = crd?.spec.versions.find((version) => version.storage)?.name
  if (!crd || !storage || (crd.status?.storedVersions ?? []).every((version) => version === storage)) return
  if (fieldAt(crd, 'spec.conversion.strategy') !== 'Webhook') {
    log.warn(`${crdName} is not migrated: it has no conversion webhook yet, so rewriting would drop fields`)
    throw new Pending('waiting for the conversion webhook', { retryAfter: CHECK_INTERVAL })
  }
  const { generation } = crd.metadata
  /** Fails if the spec has changed, so that nothing is recorded or trimmed for another storage version. */
  const unchanged = { op: 'test', path: '/metadata/generation', value: generation } as const
  const note = (progress: Progress | null): Promise<CustomResourceDefinition> =>
    client.patch(CustomResourceDefinition, crdName, {
      metadata: { annotations: { [MIGRATION_ANNOTATION]: progress && JSON.stringify(progress) } },
    })
  const resumed = resumePoint(crd)
  if (resumed === undefined) await sleep(UPTAKE, signal)
  log.info({ storage, after: resumed }, `Migrating ${crdName}`)
  const resource = await client.discovery.resolve(
    { apiVersion: `${hub.group}/${storage}`, kind: hub.kind },
    { signal },
  )
  const failures: string[] = []
  for await (const page of pages(client, resource)) {
    const due = page.filter((it) => displayName(it) > (resumed ?? ''))
    failures.push(...(await rewrite(client, resource, due)))
    signal.throwIfAborted()
    if (due.length === 0 || failures.length > 0) continue
    const noted = await note({ generation, after: displayName(due.at(-1)!) })
    if (noted.metadata.generation !== generation) throw new Pending('the CRD has changed', { retryAfter: 0 })
  }
  if (failures.length > 0)
    throw new KeelsonError(
      `Cannot rewrite ${failures.length} of ${crdName}: ${failures.slice(0, 3).join('; ')}`,
    )
  const trim = { op: 'replace', path: '/status/storedVersions', value: [storage] } as const
  await client.patch(CustomResourceDefinition, crdName, [unchanged, trim], {
    type: 'json',
    subresource: 'status',
  })
  await note(null)
  log.info({ storage }, `Migrated ${crdName}`)
}

/** Rewrites stored objects in the storage version whenever the CRD lists another as stored, then trims that list. */
export function migrationOf(conversion: Conversion, fieldManager: string): Task {
  return task(`keelson-migrate.${conversion.crdName}`, {
    run: (ctx) => migrate(conversion, ctx.client.scoped({ fieldManager, signal: ctx.signal }), ctx),
    every: CHECK_INTERVAL,
    backoff: { initial: '1s', max: '5m' },
    optional: true,
  })
}
