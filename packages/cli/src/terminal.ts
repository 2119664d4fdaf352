import { styleText } from 'node:util'

function label(colour: 'red' | 'yellow', text: string): string {
  return styleText(colour, text, { stream: process.stderr })
}

export function warn(message: string): void {
  console.error(`${label('yellow', 'warning:')} ${message}`)
}

/** A `TypeError` or `ReferenceError` is a bug, for which the stack is the clue. */
export function reportError(error: unknown): void {
  const isBug = error instanceof TypeError || error instanceof ReferenceError
  const text = error instanceof Error ? (isBug ? error.stack : error.message) : String(error)
  console.error(`${label('red', 'error:')} ${text}`)
}

/** A stack without the frames of Node and of Keelson. */
export function usersFrames(stack: string): string {
  return stack.replaceAll(/\n +at .*(\bnode:|\/node_modules\/keelson\/).*/g, '')
}

/** Exits even if the user's module has left a timer or a socket open. */
export async function exitWhenWritten(code: number): Promise<never> {
  for (const stream of [process.stdout, process.stderr])
    await new Promise((resolve) => stream.write('', resolve))
  process.exit(code)
}

/** A word as a POSIX shell needs it, for commands that are printed to be pasted. */
export function shellWord(word: string): string {
  return /^[\w./:@=+-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`
}
