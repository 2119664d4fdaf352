// KEELSON_SEED and KEELSON_STEPS choose another history.
import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import * as fc from 'fast-check'
import { ConfigMap } from 'keelson/kinds'
import { eventually, startCluster } from 'keelson/testing'
import { clock, LEASES, stage } from './stage.ts'
import { Widget } from './widget.ts'

const cluster = await startCluster({ crds: [Widget], controllerManager: false })
after(() => cluster.stop())

const seed = Number(process.env.KEELSON_SEED ?? 7)
const ACTIONS = ['start', 'stop', 'kill', 'cut off', 'hang Leases']
const steps = Number(process.env.KEELSON_STEPS ?? ACTIONS.length)
const TIMINGS = { leaseDuration: '3s', renewDeadline: '1500ms', retryPeriod: 250 }
const NAMES = Array.from({ length: 24 }, (_, at) => `w${at}`)
const PATIENCE = { timeout: 90_000 }

/** Each run of each key, in order of starting. One that was killed ends with its process. */
function runsOf(replicas) {
  const runs = replicas.flatMap(({ events, diedAt }, replica) =>
    events.flatMap(({ type, name, at, edit }, position) => {
      if (type !== 'start') return []
      const end = events.slice(position).find((event) => event.type === 'end' && event.name === name)
      return [{ replica, name, edit, from: at, to: end?.at ?? diedAt }]
    }),
  )
  return Map.groupBy(
    runs.sort((a, b) => a.from - b.from),
    ({ name }) => name,
  )
}

describe(`under continuous edits (seed ${seed})`, { concurrency: true }, () => {
  for (const runOn of ['shards', 'leader']) {
    test(`replicas come, go, die and are cut off, and no key is ever in two hands (${runOn})`, async (t) => {
      const place = await stage(t, cluster)
      const numbers = await fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 4096 })
      const below = (limit, at) => numbers[at % numbers.length] % limit
      const rounds = await fc.sample(fc.noBias(fc.shuffledSubarray(ACTIONS, { minLength: ACTIONS.length })), {
        seed,
        numRuns: steps,
      })
      const replicas = []
      const living = () => replicas.filter(({ diedAt }) => !diedAt)
      const start = async () => {
        const replica = await place.process(runOn, TIMINGS)
        replicas.push(replica)
        void replica.exited.then(() => (replica.diedAt = clock()))
      }
      await Promise.all(NAMES.map((name) => place.create(name)))
      await Promise.all([start(), start(), start()])

      let editing = true
      t.after(() => (editing = false))
      const edits = (async () => {
        for (let edit = 1; editing; edit++) {
          await place.edit(NAMES[below(NAMES.length, edit)], { edit, work: below(1200, edit + 1) })
          await sleep(40)
        }
      })()

      /** Some replicas that have started a run since now. A leader that lost its Lease is replaced meanwhile. */
      const working = async () => {
        const since = clock()
        return eventually(async () => {
          if (living().length < 2) await start()
          const found = living().filter(({ all }) => all('start').at(-1)?.at > since)
          return found.length >= (runOn === 'shards' ? 2 : 1) && found
        }, PATIENCE)
      }
      for (const [step, action] of rounds.flat().slice(0, steps).entries()) {
        const candidates = await working()
        const { child, proxy, exited } = candidates[below(candidates.length, step)]
        if (action === 'start') await start()
        else if (action === 'stop' || action === 'kill') {
          child.kill(action === 'stop' ? 'SIGTERM' : 'SIGKILL')
          await Promise.all([exited, start()])
        } else {
          using _fault = action === 'cut off' ? proxy.refuse() : proxy.hang(LEASES)
          // Around the time that the others take over, so that it may come back before or after.
          await sleep(2500 + below(1500, step))
        }
      }
      await working()
      editing = false
      await edits

      const { namespace } = place
      await eventually(async () => {
        if (living().length === 0) await start()
        const children = await cluster.client.list(ConfigMap, { namespace })
        for (const { metadata, spec, status } of await cluster.client.list(Widget, { namespace })) {
          assert.equal(status?.edit, spec.edit)
          assert.equal(
            children.find((it) => it.metadata.name === metadata.name)?.data.edit,
            String(spec.edit),
          )
        }
        assert.equal((await place.leases()).length, runOn === 'shards' ? living().length : 1)
      }, PATIENCE)
      for (const { child } of living()) child.kill('SIGKILL')
      await Promise.all(replicas.map(({ exited }) => exited))

      // A run reports its end after its last write, so runs that do not overlap have no writes that do.
      let handovers = 0
      for (const runs of runsOf(replicas).values()) {
        for (const [at, run] of runs.slice(1).entries()) {
          const pair = JSON.stringify([runs[at], run])
          assert.ok(runs[at].to <= run.from, `overlap: ${pair}`)
          assert.ok(runs[at].edit <= run.edit, `stale read: ${pair}`)
          if (runs[at].replica !== run.replica) handovers++
        }
      }
      t.diagnostic(`${replicas.length} replicas, ${handovers} handovers`)
      assert.ok(handovers >= 10)
    })
  }
})
