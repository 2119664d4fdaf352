import { readdir, readFile, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { fieldAt, KeelsonError, parseManifests, UsageError } from 'keelson/decoder'
import { CustomResourceDefinition } from 'keelson/kinds'

/** A CRD as it was saved, unchecked. */
export interface SavedCrd {
  /** Names its file in errors. */
  readonly origin: string
  readonly crd: object
}

const STDIN = '-'
const originOf = (source: string): string => (source === STDIN ? 'standard input' : source)

async function reading<T>(source: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read()
  } catch (cause) {
    throw new KeelsonError(`Cannot read ${originOf(source)}: ${(cause as Error).message}`, { cause })
  }
}

async function filesOf(source: string): Promise<string[]> {
  if (source === STDIN || !(await stat(source)).isDirectory()) return [source]
  const names = (await readdir(source, { recursive: true })).toSorted()
  const hidden = /(?:^|[/\\])(?:\.|node_modules[/\\])/
  return names.filter((it) => /\.(?:ya?ml|json)$/i.test(it) && !hidden.test(it)).map((it) => join(source, it))
}

async function readFileOfCrds(file: string): Promise<SavedCrd[]> {
  const text = await reading(file, async () =>
    new TextDecoder('utf-8', { fatal: true }).decode(
      await (file === STDIN ? buffer(process.stdin) : readFile(file)),
    ),
  )
  const origin = originOf(file)
  return (await parseManifests(text, origin))
    .filter((it) => it['kind'] === CustomResourceDefinition.kind)
    .map((crd) => ({ origin, crd }))
}

/** Kubebuilder keeps Kustomize's patches beside the CRDs, and they have the same `kind`. */
function isPatch({ crd }: SavedCrd): boolean {
  return !fieldAt(crd, 'spec.group') && !fieldAt(crd, 'spec.names')
}

/** The CRDs in a file, at any depth of a folder, or for `-` on standard input. There is at least one. */
export async function readCrds(source: string): Promise<SavedCrd[]> {
  const found: SavedCrd[] = []
  for (const file of await reading(source, () => filesOf(source)))
    found.push(...(await readFileOfCrds(file)).filter((it) => file === source || !isPatch(it)))
  if (found.length === 0) throw new UsageError(`There is no CustomResourceDefinition in ${originOf(source)}`)
  return found
}
