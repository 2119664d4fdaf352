import { execFile } from 'node:child_process'
import { mkdtemp, rm, symlink, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'

const root = join(import.meta.dirname, '../../..')

/** Type-checks modules as a strict project that depends on Keelson, and returns their errors. */
export async function compile(files: Record<string, string>): Promise<string[]> {
  const directory = await mkdtemp(join(tmpdir(), 'keelson-compile-'))
  const config = {
    extends: join(root, 'tsconfig.base.json'),
    compilerOptions: { noEmit: true, declaration: true },
  }
  const project = { 'package.json': '{"type":"module"}', 'tsconfig.json': JSON.stringify(config), ...files }
  try {
    await symlink(join(root, 'node_modules'), join(directory, 'node_modules'))
    for (const [name, text] of Object.entries(project)) await writeFile(join(directory, name), text)
    await promisify(execFile)(join(root, 'node_modules/.bin/tsc'), [], {
      cwd: directory,
      maxBuffer: Infinity,
    })
    return []
  } catch (error) {
    const { stdout } = error as { stdout?: string }
    if (!stdout) throw error
    return stdout.trim().split(/\n(?=\S)/)
  } finally {
    await rm(directory, { recursive: true })
  }
}
