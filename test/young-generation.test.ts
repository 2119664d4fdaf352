import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { test } from 'node:test'

const source = import.meta.resolve('../packages/operator/src/young-generation.ts')
const program = `
  import { getHeapSpaceStatistics } from 'node:v8'
  import { keepYoungGenerationSmall } from ${JSON.stringify(source)}
  const kept = []
  function megabytesAfterKeeping(count) {
    for (let index = 0; index < count; index++) kept.push({ index })
    return getHeapSpaceStatistics().find((space) => space.space_name === 'new_space').space_size / 2 ** 20
  }
  const before = megabytesAfterKeeping(500_000)
  keepYoungGenerationSmall()
  console.log(JSON.stringify({ before, after: megabytesAfterKeeping(1_000_000), gc: typeof gc }))
`

function run(...flags) {
  return JSON.parse(
    execFileSync(process.execPath, [...flags, '--input-type=module'], { input: program, encoding: 'utf8' }),
  )
}

test('the young generation shrinks, and stays small while objects survive', () => {
  const { before, after, gc } = run()
  assert.ok(before > 4, `it began at ${before} MB`)
  assert.ok(after <= 4, `it ended at ${after} MB`)
  assert.equal(gc, 'undefined')
})

test("a program's own size is kept", () => {
  assert.ok(run('--max-semi-space-size=8').after > 4)
})
