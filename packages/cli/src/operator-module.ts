import { statSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { isKind, isRecord, KeelsonError, type Kind, UsageError } from 'keelson/decoder'
import { defineOperator, type OperatorOptions } from 'keelson/operator'
import { usersFrames } from './terminal.ts'

export interface OperatorModule {
  readonly options: OperatorOptions
  /** The kinds among its named exports. */
  readonly exported: readonly Kind[]
}

const NO_CLUSTER = '/keelson/does-not-connect-while-it-reads-a-module'

const SHAPE = `An operator module ends like this:

  const operator = defineOperator({ name: 'my-operator', controllers: [/* … */] })
  export default operator
  if (import.meta.main) await (await start(operator)).done`

/** A folder stands for the operator.ts in it. */
export function findModule(path: string): string {
  const stat = (it: string): ReturnType<typeof statSync> => statSync(it, { throwIfNoEntry: false })
  const file = stat(path)?.isDirectory() ? join(path, 'operator.ts') : path
  if (stat(file)?.isFile()) return file
  throw new UsageError(
    `There is no ${file}. Name the operator's module, or start a project with keelson init`,
  )
}

function explain(error: unknown): string {
  if (!(error instanceof Error)) return String(error)
  if (error.message.includes(NO_CLUSTER)) return `it calls start() or connect() when it is imported. ${SHAPE}`
  return usersFrames(error.stack ?? error.message)
}

/**
 * Imports the module. Leaves `KUBECONFIG` naming no file, so that a module that starts itself
 * unconditionally fails instead of running against the user's current cluster.
 */
export async function loadModule(file: string): Promise<OperatorModule> {
  process.env['KUBECONFIG'] = NO_CLUSTER
  try {
    const module = (await import(pathToFileURL(resolve(file)).href)) as Record<string, unknown>
    const options = module['default']
    if (isRecord(options) && 'name' in options && !('subject' in options))
      return {
        options: defineOperator(options as unknown as OperatorOptions),
        exported: Object.values(module).filter(isKind),
      }
  } catch (cause) {
    throw new KeelsonError(`Cannot load ${file}: ${explain(cause)}`, { cause })
  }
  throw new KeelsonError(`The default export of ${file} is not an operator. ${SHAPE}`)
}
