import {
  cloneJson,
  decodeUnchecked,
  editsAsPatch,
  isRecord,
  type PatchOperation,
  stringifyJson,
  UsageError,
} from 'keelson/decoder'
import { sleep } from 'keelson/workqueue'
import { describeCall } from './api-call.ts'
import { ConflictError, InvalidError } from './errors.ts'
import { type Target, textOf } from './target.ts'

const MAX_ATTEMPTS = 30
const LONGEST_PAUSE = 500

const isUnderStatus = (path: string): boolean => /^\/status(\/|$)/.test(path)

/** Refuses changes at these JSON pointers if the server would answer 200 and drop them. */
export function checkStatusEdits(target: Target, paths: readonly string[]): void {
  const action = `Cannot ${describeCall(target.call('update'))}`
  if (target.dropsStatus && paths.some(isUnderStatus)) {
    throw new UsageError(`${action}: its status is written apart, with { subresource: 'status' }`)
  }
  const stray = target.subresource === 'status' && paths.find((path) => !isUnderStatus(path))
  if (stray) throw new UsageError(`${action}: ${stray} is outside the status, and needs a write of its own`)
}

const holds = (holder: unknown, value: object): boolean =>
  holder === value ||
  (typeof holder === 'object' && holder !== null && Object.values(holder).some((it) => holds(it, value)))

/** An arrow function that assigns returns a part of the draft, which is no copy. */
const isCopy = (returned: unknown, draft: object): boolean =>
  isRecord(returned) && Object.getPrototypeOf(returned) === Object.prototype && !holds(draft, returned)

async function editsTo(
  view: object,
  stored: object,
  edit: (draft: never) => unknown,
): Promise<PatchOperation[]> {
  const draft = cloneJson(view)
  const returned = await edit(draft as never)
  const patch = editsAsPatch(stored, view, draft)
  if (patch.length === 0 && isCopy(returned, draft)) {
    throw new UsageError(
      'update() needs a function that changes the draft in place, not one that returns a copy',
    )
  }
  return patch
}

/** Reads, edits and patches, until no other write comes in between. */
export async function updateObject(
  target: Target,
  edit: (draft: never) => unknown,
  signal: () => AbortSignal | undefined,
): Promise<object> {
  let failed: { error: unknown; version: string } | undefined
  for (let attempt = 1; ; attempt++) {
    const text = textOf(await target.read())
    const stored = decodeUnchecked(target.bodyKind, text)
    const version = stored.metadata.resourceVersion
    // Nobody else wrote, so the refusal was about the edits themselves.
    if (failed && failed.version === version) throw failed.error
    const view = target.view(text)
    const patch = await editsTo(view, stored, edit)
    if (patch.length === 0) return view
    checkStatusEdits(
      target,
      patch.map(({ path }) => path),
    )
    // Unlike a `test`, this fails as a 409, and for a namesake too.
    patch.push({ op: 'replace', path: '/metadata/resourceVersion', value: version })
    try {
      return target.viewWritten(
        'update',
        await target.write('patch', stringifyJson(patch, stored), { patchType: 'json' }),
      )
    } catch (error) {
      // A patch whose path another writer has removed is a 422 before its version is compared.
      const raced =
        error instanceof ConflictError || (error instanceof InvalidError && error.causes.length === 0)
      if (!raced || attempt === MAX_ATTEMPTS) throw error
      failed = { error, version }
    }
    await sleep(Math.random() * Math.min(2 ** (attempt + 1), LONGEST_PAUSE), signal())
  }
}
