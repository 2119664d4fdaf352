import assert from 'node:assert/strict'
import { test } from 'node:test'
import { proxyFromEnvironment } from '../src/proxy.ts'

const proxied = (server, NO_PROXY) =>
  proxyFromEnvironment(new URL(`https://${server}`), { HTTPS_PROXY: 'proxy:3128', NO_PROXY }) !== undefined

test('NO_PROXY takes domains, ports, addresses and ranges, and loopback is never proxied', () => {
  for (const [server, noProxy, expected] of [
    ['api.example.com', '', true],
    ['api.example.com', '*', false],
    ['api.example.com', 'a, Example.com', false],
    ['api.example.com', '*.example.com', false],
    ['example.com', '.example.com', true],
    ['notexample.com', 'example.com', true],
    ['example.com:6443', 'example.com:443', true],
    ['example.com', 'example.com:443', false],
    ['10.96.0.1', '10.96.0.0/12', false],
    ['10.128.0.1', '10.96.0.0/12,10.0.0.0/99', true],
    ['10.96.0.1', '0.1', true],
    ['[fd00::1]', 'fd00::/8', false],
    ['[fd00::1]:6443', '[fd00::1]:6443', false],
    ['localhost', '', false],
    ['127.0.0.2', '', false],
    ['[::1]', '', false],
  ])
    assert.equal(proxied(server, noProxy), expected, `${server} with NO_PROXY=${noProxy}`)
})

test('the variable for the scheme counts, in either case', () => {
  const server = new URL('https://example.com')
  assert.equal(proxyFromEnvironment(server, { https_proxy: 'proxy:3128' }).href, 'http://proxy:3128/')
  assert.equal(proxyFromEnvironment(server, { HTTP_PROXY: 'proxy:3128' }), undefined)
})
