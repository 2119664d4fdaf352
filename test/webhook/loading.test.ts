import assert from 'node:assert/strict'
import { registerHooks } from 'node:module'
import { test } from 'node:test'

test('keelson loads no webhook code, and neither it nor keelson/testing the certificate library or fast-check', async () => {
  const loaded: string[] = []
  registerHooks({ load: (url, context, next) => (loaded.push(url), next(url, context)) })
  const matching = (pattern: RegExp) => loaded.filter((url) => pattern.test(url))
  await import('keelson')
  assert.deepEqual(matching(/packages\/webhook\//), [])
  await Promise.all([import('keelson/webhook'), import('keelson/testing')])
  assert.notDeepEqual(matching(/packages\/webhook\//), [])
  assert.deepEqual(matching(/@peculiar|reflect-metadata|fast-check/), [])
})
