import { existsSync, statSync } from 'node:fs'
import { delimiter, resolve } from 'node:path'

/** The first program of this name in `folders`, which are written as PATH is. */
export function which(name: string, folders = ''): string | undefined {
  return folders
    .split(delimiter)
    .filter(Boolean)
    .map((folder) => resolve(folder, process.platform === 'win32' ? `${name}.exe` : name))
    .find((file) => existsSync(file) && statSync(file).isFile())
}
