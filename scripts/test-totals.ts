// A test reporter for the end of a CI log: why a file died outside any test, then a last line with the
// numbers of tests that passed, failed and were skipped.
import { resolve } from 'node:path'
import type { TestEvent } from 'node:test/reporters'

const linesShown = 40

export default async function* report(events: AsyncIterable<TestEvent>): AsyncGenerator<string> {
  const stderr = new Map<string, string>()
  for await (const { type, data } of events) {
    if (type === 'test:stderr') {
      const file = resolve(data.file)
      stderr.set(file, (stderr.get(file) ?? '') + data.message)
    } else if (type === 'test:fail' && 'exitCode' in data.details.error) {
      // The spec reporter says only "test failed" of such a file, far below what it printed.
      const { exitCode, signal } = data.details.error as { exitCode?: number; signal?: string }
      const end = stderr.get(data.file!)?.trimEnd().split('\n').slice(-linesShown) ?? []
      yield [`${data.name} exited with ${signal ?? exitCode}:`, ...end, ''].join('\n')
    } else if (type === 'test:summary' && data.file === undefined) {
      const { tests, passed, skipped, todo } = data.counts
      yield `${passed} ${tests - passed - skipped - todo} ${skipped + todo}\n`
    }
  }
}
