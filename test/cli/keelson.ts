import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { after } from 'node:test'
import { stripVTControlCharacters } from 'node:util'
import { eventually } from 'keelson/testing'

export const root = join(import.meta.dirname, '../..')
export const bin = join(root, 'packages/cli/src/bin.ts')
/** Spares each of many short processes from stripping the same sources of their types. */
const compileCache = join(root, 'node_modules/.cache/node')

/** A folder outside the checkout that goes when the test file ends. */
export function scratch() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'cli-test-')))
  after(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }))
  return folder
}

/** Writes files into a folder in which the checkout's `keelson` and `zod` resolve. */
export function project(folder, files) {
  for (const [name, text] of Object.entries({ 'package.json': '{ "type": "module" }', ...files })) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), text)
  }
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'))
  return folder
}

/** Starts a program. `ended` gives its exit code and output, and `says` waits for output after the last match. */
export function launch(program, args, { cwd = root, env } = {}) {
  // With NODE_TEST_CONTEXT, a nested `node --test` would run nothing.
  const inherited = { ...process.env, NODE_TEST_CONTEXT: undefined, NODE_COMPILE_CACHE: compileCache }
  const child = spawn(program, args, { cwd, env: { ...inherited, ...env } })
  const said = { stdout: '', stderr: '', all: '' }
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      said[stream] += stripVTControlCharacters(text)
      said.all += stripVTControlCharacters(text)
    })
  }
  const ended = once(child, 'close').then(([code]) => ({ code, ...said }))
  let read = 0
  const next = (pattern) => {
    const match = pattern.exec(said.all.slice(read))
    if (!match) throw new Error(`no ${pattern} after character ${read} of:\n${said.all}`)
    read += match.index + match[0].length
    return match
  }
  return {
    child,
    said,
    ended,
    says: (pattern) => eventually(() => next(pattern), { timeout: 90_000 }),
    async [Symbol.asyncDispose]() {
      child.kill()
      await ended
    },
  }
}

export function keelson(args, options) {
  return launch(process.execPath, ['--conditions=keelson-source', bin, ...args], options)
}
