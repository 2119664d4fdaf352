import assert from 'node:assert/strict'
import { test } from 'node:test'
import { Catalog } from '../src/catalog.ts'
import { Followers } from '../src/followers.ts'

const resource = (kind, verbs = ['list', 'watch']) => ({
  resource: `${kind.toLowerCase()}s`,
  responseKind: { kind },
  verbs,
})
const catalog = (version, previous?) =>
  new Catalog([{ metadata: { name: 'example.com' }, versions: [{ version: 'v1', ...version }] }], previous)
const kinds = (resources) => resources.map(({ kind }) => kind)

test('a group that goes stale keeps its kinds, and one that is current loses them', () => {
  const current = catalog({ resources: [resource('Kept'), resource('Unwatchable', ['list'])] })
  const stale = catalog({ freshness: 'Stale' }, current)
  assert.deepEqual(kinds(stale.matching({ group: 'example.com' })), ['Kept'])
  assert.equal(
    stale.explainMissing({ apiVersion: 'example.com/v1', kind: 'Other' }).name,
    'GroupUnavailableError',
  )
  assert.deepEqual(catalog({}, stale).matching({ group: 'example.com' }), [])
})

test('a kind that one poll misses is not reported as removed, and the last follower ends the polls', async (t) => {
  t.mock.timers.enable({ apis: ['setTimeout'] })
  const all = catalog({ resources: [resource('Kept')] }).matching({})
  let polls = 0
  const source = {
    refresh: async () => {
      polls++
    },
    matching: () => (polls === 2 ? [] : all),
  }
  const seen = []
  const following = new Followers(source, new AbortController().signal).add({
    filter: {},
    listener: (resources) => seen.push(kinds(resources)),
    onError: (error) => seen.push(error),
  })
  const pass = async () => {
    await new Promise(setImmediate)
    t.mock.timers.tick(4000)
  }
  for (let round = 0; round < 3; round++) await pass()
  following[Symbol.dispose]()
  await pass()
  assert.deepEqual([seen, polls], [[['Kept']], 4])
})
