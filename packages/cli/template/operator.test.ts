import assert from 'node:assert/strict'
import { test } from 'node:test'
import { start } from 'keelson'
import { ConfigMap } from 'keelson/kinds'
import { eventually, startCluster } from 'keelson/testing'
import operator, { Greeting } from './operator.ts'

test('a Greeting gets a ConfigMap, which comes back if it is deleted', async () => {
  await using cluster = await startCluster({ crds: [Greeting] })
  const { client } = cluster
  await using _running = await start({
    ...operator,
    client,
    http: false,
    logger: false,
    leaderElection: false,
  })
  const isGreeted = async () => {
    assert.deepEqual((await client.get(ConfigMap, 'hello'))?.data, { message: 'Hello, world!' })
  }

  await client.create(Greeting, { metadata: { name: 'hello' }, spec: { who: 'world' } })
  await eventually(isGreeted)

  await client.delete(ConfigMap, 'hello')
  await eventually(isGreeted)
})
