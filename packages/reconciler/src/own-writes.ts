import type { ApiCall } from 'keelson/client'
import {
  fieldAt,
  jsonEqual,
  type KubeObject,
  parseJson,
  type PatchOperation,
  WireObject,
} from 'keelson/decoder'
import { detachedEntry } from 'keelson/informer'
import type { Run } from './run.ts'
import type { Subject } from './subject.ts'

/** The version that the object must have for this patch to be stored, if it names one. */
function guardOf({ body = '{}' }: ApiCall): unknown {
  const patch = parseJson(body)
  return Array.isArray(patch)
    ? (patch as PatchOperation[])
        .map((it) => it.path === '/metadata/resourceVersion' && fieldAt(it, 'value'))
        .find(Boolean)
    : fieldAt(patch, 'metadata.resourceVersion')
}

function patchesSubject(
  { verb, resource, namespace = '', name, subresource }: ApiCall,
  subject: Subject,
): boolean {
  return (
    verb === 'patch' &&
    name === subject.object.metadata.name &&
    namespace === subject.namespace &&
    resource.kind === subject.kind.kind &&
    resource.group === subject.kind.group &&
    (subresource === undefined || subresource === 'status')
  )
}

/**
 * Sends a call of `ctx.client`, and keeps the echo of a write to the run's own object from waking it.
 * Only a version guard proves that the response's version is this write's: a patch that changes nothing
 * is answered with another writer's. A new generation or other finalizers still call for a run.
 */
export async function sendWithoutEcho(
  run: Run,
  subject: Subject,
  call: ApiCall,
  send: () => Promise<Buffer>,
): Promise<Buffer> {
  const guard = patchesSubject(call, subject) && call.body?.includes('resourceVersion') && guardOf(call)
  if (!guard) return send()
  const before = subject.entry.metadata()
  const wrote = run.echoes.writing(subject.kind.gvk, subject.entry.key)
  let made: Parameters<typeof wrote>[0]
  try {
    const response = await send()
    const { resourceVersion, generation, finalizers } = detachedEntry(WireObject.whole(response)).metadata()
    if (
      resourceVersion !== guard &&
      generation === before.generation &&
      jsonEqual(finalizers, before.finalizers)
    )
      made = { key: subject.entry.key, resourceVersion }
    return response
  } finally {
    wrote(made)
  }
}

/** An apply that raised the generation of the run's own object leaves one that no run has observed. */
export function wakeIfUnobserved(run: Run, { object }: Subject, { metadata }: KubeObject): void {
  if (metadata.uid === object.metadata.uid && metadata.generation !== object.metadata.generation)
    run.host.wake(run.key, { type: 'changed' })
}
