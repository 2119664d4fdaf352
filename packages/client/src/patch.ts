import { isRecord, type PatchOperation, stringifyJson, UsageError } from 'keelson/decoder'
import { copyFields, identifyBody, normalizeApplyBody } from './apply-body.ts'
import type { PatchOptions } from './options.ts'
import type { Target } from './target.ts'
import { checkStatusEdits } from './update.ts'

/** Checks a patch of any type, sends it, and gives the view of the result. */
export async function sendPatch(
  target: Target,
  patch: unknown,
  { type = 'merge', force }: PatchOptions,
): Promise<object> {
  if (type === 'json' ? !Array.isArray(patch) : !isRecord(patch)) {
    throw new UsageError("A patch is an object, or with { type: 'json' } a list of operations")
  }
  if (Array.isArray(patch) && !patch.every((it) => isRecord(it) && typeof it['path'] === 'string')) {
    throw new UsageError('Each operation of a JSON patch is an object with an op and a path')
  }
  if (force !== undefined && typeof force !== 'boolean') throw new UsageError('force must be true or false')
  if (force && type !== 'apply') throw new UsageError('force is only for an apply')
  let body = patch
  if (Array.isArray(patch)) {
    const changes = (patch as PatchOperation[]).filter(
      ({ op, path }) => op !== 'test' && !path.startsWith('/metadata/'),
    )
    checkStatusEdits(
      target,
      changes.map(({ path }) => path),
    )
  } else if (type === 'apply') {
    const applied = normalizeApplyBody(target.bodyKind, patch as { metadata?: object })
    applied.metadata = { name: target.name, ...copyFields(applied.metadata ?? {}) }
    body = applied
  } else {
    const {
      apiVersion: _,
      kind: _kind,
      metadata: _metadata,
      ...fields
    } = identifyBody(target.bodyKind, patch)
    checkStatusEdits(
      target,
      Object.keys(fields)
        .filter((it) => fields[it] !== undefined)
        .map((it) => `/${it}`),
    )
  }
  return target.viewWritten(
    'patch',
    await target.write('patch', stringifyJson(body), { patchType: type, force }),
  )
}
