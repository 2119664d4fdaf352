import assert from 'node:assert/strict'
import { ConfigMap, Secret } from 'keelson/kinds'
import { byKey, keyOf } from '../faults/history.ts'
import { byOwner, bySource, Family, PARTS, SOURCES, valueFor } from './family.ts'

/** What must hold once things have been quiet for a while. `cached` has a watch of each kind. */
export async function checkSettled(client, cached, histories) {
  const [families, maps, secrets] = await Promise.all(
    [Family, ConfigMap, Secret].map((kind) => client.list(kind)),
  )
  const same = (actual, expected) => assert.deepEqual(byKey(actual), byKey(expected))

  same(await cached.families.list(), families)
  same(await cached.maps.list(), maps)
  same(await cached.secrets.list(), secrets)
  assert.deepEqual(histories.families.objects, byKey(families))
  assert.deepEqual(histories.maps.objects, byKey(maps))
  for (const source of SOURCES) {
    same(
      await cached.families.list({ index: [bySource, source] }),
      families.filter(({ spec }) => spec.source === source),
    )
  }
  for (const part of PARTS) {
    same(
      await cached.maps.list({ labels: { part } }),
      maps.filter(({ metadata }) => metadata.labels?.part === part),
    )
  }
  for (const {
    metadata: { name },
  } of families) {
    same(
      await cached.maps.list({ index: [byOwner, name] }),
      maps.filter(({ metadata }) => metadata.ownerReferences?.[0].name === name),
    )
  }

  const wanted = new Map()
  for (const family of families) {
    const { namespace, uid, deletionTimestamp } = family.metadata
    const value = valueFor(family, byKey(secrets).get(`${namespace}/${family.spec.source}`))
    assert.equal(deletionTimestamp, undefined, `${keyOf(family)} was not finalized`)
    assert.equal(
      family.status?.value,
      value,
      `${keyOf(family)} has the status ${family.status?.value}, not ${value}`,
    )
    for (const part of family.spec.parts) wanted.set(`${keyOf(family)}-${part}`, { owner: uid, part, value })
  }
  const children = maps
    .filter(({ metadata }) => metadata.namespace.startsWith('chaos-'))
    .map((map) => [
      keyOf(map),
      {
        owner: map.metadata.ownerReferences?.[0].uid,
        part: map.metadata.labels?.part,
        value: map.data?.value,
      },
    ])
  assert.deepEqual(new Map(children), wanted)
}
