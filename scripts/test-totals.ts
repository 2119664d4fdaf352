// A test reporter for the end of a CI log: how each failed file ended, of which the spec reporter says only
// "test failed", then a last line with the numbers of tests that passed, failed and were skipped.
import { resolve } from 'node:path'
import type { TestEvent } from 'node:test/reporters'

const linesShown = 40

export default async function* report(events: AsyncIterable<TestEvent>): AsyncGenerator<string> {
  const stderr = new Map<string, string>()
  const failed = new Set<string>()
  for await (const { type, data } of events) {
    if (type === 'test:stderr') {
      const file = resolve(data.file)
      stderr.set(file, (stderr.get(file) ?? '') + data.message)
    } else if (type === 'test:fail' && data.file) {
      const { exitCode, signal } = data.details.error as { exitCode?: number; signal?: string }
      failed.add(data.file)
      if (signal ?? exitCode) yield `${data.name} exited with ${signal ?? exitCode}\n`
    } else if (type === 'test:summary' && data.file === undefined) {
      for (const file of failed) {
        const end = stderr.get(file)?.trimEnd().split('\n').slice(-linesShown)
        if (end) yield [`The end of what ${file} wrote to stderr:`, ...end, ''].join('\n')
      }
      const { tests, passed, skipped, todo } = data.counts
      yield `${passed} ${tests - passed - skipped - todo} ${skipped + todo}\n`
    }
  }
}
