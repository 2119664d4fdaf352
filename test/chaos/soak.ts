// npm run chaos -- [--seed N] [--duration 30m]
import { randomInt } from 'node:crypto'
import { parseArgs } from 'node:util'
import { toMilliseconds } from 'keelson/decoder'
import { runChaos } from './chaos.ts'

const { seed, duration } = parseArgs({
  options: {
    seed: { type: 'string', default: String(randomInt(2 ** 32)) },
    duration: { type: 'string', default: '30m' },
  },
}).values
const summary = ({ overlaps: _, ...counts }) =>
  Object.entries(counts)
    .map(([what, count]) => `${count} ${what}`)
    .join(', ')

console.log(`Seed ${seed}, for ${duration}`)
const tally = await runChaos({
  seed,
  duration: toMilliseconds(duration, '--duration'),
  roundLength: 12_000,
  report(soFar) {
    const heap = Math.round(process.memoryUsage().heapUsed / 2 ** 20)
    console.log(`${Math.round(process.uptime())} s: ${summary(soFar)}, ${heap} MiB of heap`)
  },
})
console.log(`Passed with seed ${seed}: ${summary(tally)}`)
