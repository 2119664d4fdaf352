import assert from 'node:assert/strict'
import { randomInt } from 'node:crypto'
import { test } from 'node:test'
import { runChaos } from './chaos.ts'

test('an operator converges through random writes, faults and an API server restart', async (t) => {
  const seed = process.env.KEELSON_CHAOS_SEED ?? String(randomInt(2 ** 32))
  t.diagnostic(`KEELSON_CHAOS_SEED=${seed}`)
  const tally = await runChaos({ seed, duration: 0, roundLength: 8000, report() {} })
  t.diagnostic(JSON.stringify(tally))
  assert.ok(tally.runs > 0 && tally.events > 0)
})
