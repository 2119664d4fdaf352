import assert from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'
import { connect, KeelsonError, start } from 'keelson'
import { ConfigMap, Namespace, Secret } from 'keelson/kinds'
import { eventually, faultProxy, startCluster } from 'keelson/testing'
import { pino } from 'pino'
import { History } from '../faults/history.ts'
import { dice } from './dice.ts'
import { disturb, Family, familyController, NAMESPACES } from './family.ts'
import { checkSettled } from './invariants.ts'

const WRITE_PAUSE = 60
const WATCH = { verb: 'watch' }
const WRITE = { verb: ['create', 'update', 'patch', 'delete'] }

/** Each gives what to dispose, if it lasts. */
const FAULTS = {
  cut: (proxy) => proxy.cut(),
  endWatches: (proxy) => proxy.endWatches(),
  expireWatches: (proxy) => proxy.endWatches({}, { status: 410 }),
  stall: (proxy) => proxy.stall(),
  refuse: (proxy) => proxy.refuse(),
  lagWatches: (proxy, { below }) => proxy.delayResponse(WATCH, { ms: below(1000) }),
  lagWrites: (proxy, { below }) => proxy.delayResponse(WRITE, { ms: below(500) }),
  slowRelist(proxy) {
    proxy.endWatches({}, { status: 410 })
    return proxy.delayResponse({ verb: ['list', 'watch'] }, { ms: 400 })
  },
  rechunk: (proxy) => proxy.rechunk(WATCH),
  cutMidLine: (proxy, { below }) =>
    proxy.cutAfter({ verb: ['list', 'watch'] }, { bytes: below(5000), times: 4 }),
  loseAnswers: (proxy) => proxy.dropResponse(WRITE, { times: 5 }),
  throttle: (proxy) => proxy.respond({}, { status: 429, retryAfter: 1, times: 8 }),
  fail: (proxy, { pick }) => proxy.respond({}, { status: pick([401, 403, 500, 503]), times: 8 }),
}

/**
 * Runs rounds of random writes and faults until `duration` is over, and checks every invariant after
 * each. The seed fixes the writes and the faults, but not their timing. Gives a tally.
 */
export async function runChaos({ seed, duration, roundLength, report }) {
  const [writes, faults, rounds] = ['writes', 'faults', 'rounds'].map((stream) => dice(seed, stream))
  const tally = { rounds: 0, writes: 0, faults: 0, restarts: 0, restores: 0, runs: 0, overlaps: [] }
  let watchCache = rounds.pick([true, false])
  const recentLog = []
  const logger = pino({}, { write: (line) => recentLog.push(line) > 40 && recentLog.shift() })
  await using cluster = await startCluster({ crds: [Family], watchCache })
  for (const name of NAMESPACES) await cluster.client.create(Namespace, { metadata: { name } })
  await using proxy = await faultProxy(cluster)
  await using client = await connect({ kubeconfig: proxy.kubeconfig })
  const controllers = [familyController(tally)]
  const { signal } = new AbortController()
  await using operator = await start({ name: 'chaos', controllers, client, logger, http: false, signal })
  const [families, maps, secrets] = [Family, ConfigMap, Secret].map((kind) => operator.watches.acquire(kind))
  const histories = { families: new History(families), maps: new History(maps) }
  const settle = () =>
    eventually(() => checkSettled(cluster.client, { families, maps, secrets }, histories), {
      timeout: '90s',
      interval: 250,
    })

  async function write(until) {
    const [outcomes, failures] = [[], []]
    for (; !until.aborted; await sleep(WRITE_PAUSE)) {
      // The operator's own client takes the path on which the cache hears of a write before its watch does.
      const writing = disturb(writes.pick([cluster.client, cluster.client, client]), writes)
      outcomes.push(
        writing.then(
          () => tally.writes++,
          (error) => failures.push(error),
        ),
      )
    }
    await Promise.all(outcomes)
    for (const error of failures) if (!(error instanceof KeelsonError)) throw error
  }

  async function injectFaults(milliseconds) {
    for (const end = performance.now() + milliseconds; performance.now() < end; tally.faults++) {
      using _fault = FAULTS[faults.pick(Object.keys(FAULTS))](proxy, faults)
      await sleep(100 + faults.below(900))
    }
  }

  async function restart() {
    watchCache = rounds.pick([true, false])
    await cluster.restartApiServer({
      signal: rounds.pick(['SIGKILL', 'SIGTERM']),
      flags: [`--watch-cache=${watchCache}`],
    })
    tally.restarts++
  }

  async function restore() {
    const snapshot = await cluster.snapshot()
    await sleep(1000)
    await cluster.restore(snapshot)
    tally.restores++
  }

  async function round(upset) {
    for (const history of Object.values(histories)) history.versionsMayFall = upset === restore
    const over = new AbortController()
    const writing = write(over.signal)
    try {
      // Before any fault, since a restore that the operator cannot notice is not promised to be found.
      if (upset === restore) await restore()
      await injectFaults(roundLength / 2)
      if (upset === restart) await restart()
      await injectFaults(roundLength / 2)
    } finally {
      over.abort()
      await writing
    }
    await settle()
    assert.deepEqual(tally.overlaps, [], 'a key ran twice at once')
    assert.deepEqual([...histories.families.illegal, ...histories.maps.illegal], [])
    proxy.requests.length = 0
  }

  const events = () => histories.families.count + histories.maps.count
  try {
    await settle()
    const end = performance.now() + duration
    do {
      await round(tally.rounds === 0 ? restart : rounds.pick([restart, restart, restore, ...Array(5)]))
      tally.rounds++
      report({ ...tally, events: events() })
    } while (performance.now() < end)
  } catch (cause) {
    throw new Error(
      `Seed ${seed} failed in round ${tally.rounds + 1}. The log ends:\n${recentLog.join('')}`,
      { cause },
    )
  }
  return { ...tally, events: events() }
}
