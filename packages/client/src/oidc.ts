import { randomUUID } from 'node:crypto'
import { realpathSync, renameSync, statSync, writeFileSync } from 'node:fs'
import { fieldAt } from 'keelson/decoder'
import { isMap, isSeq } from 'yaml'
import { bearer, type CredentialSource, readConfigFile } from './credentials.ts'
import { ConfigError } from './errors.ts'
import { type Entry, MergedConfig, parseKubeconfig } from './kubeconfig-file.ts'

const RENEW_BEFORE = 10_000

type Tokens = Record<'id-token' | 'refresh-token', string | undefined>

/** When to stop using an ID token; 0 for one that is absent or unreadable. */
function expiryOf(token = ''): number {
  try {
    const claims: unknown = JSON.parse(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString())
    return Number(fieldAt(claims, 'exp')) * 1000 - RENEW_BEFORE || 0
  } catch {
    return 0
  }
}

const tokensIn = (config: Entry | undefined): Tokens => ({
  'id-token': config?.text('id-token'),
  'refresh-token': config?.text('refresh-token'),
})

/** kubectl may have refreshed them since the file was loaded. */
function tokensOnDisk(file: string, user: string): Tokens {
  const config = new MergedConfig()
  config.addFile(file)
  return tokensIn(config.entry('user', user).child('auth-provider')?.child('config'))
}

/** A refresh token may be good for one use, so the kubeconfig would stop working without the new one. */
function saveTokens(file: string, user: string, tokens: Tokens): void {
  const text = readConfigFile(file, 'the kubeconfig')
  const document = parseKubeconfig(text)
  const users = document.get('users')
  const entry = isSeq(users) && users.items.find((it) => isMap(it) && it.get('name') === user)
  if (!isMap(entry)) return
  for (const [key, token] of Object.entries(tokens))
    entry.setIn(['user', 'auth-provider', 'config', key], token)
  const json = text.trimStart().startsWith('{')
  const target = realpathSync(file)
  const draft = `${target}.${randomUUID()}`
  writeFileSync(draft, json ? JSON.stringify(document, null, 2) : document.toString({ lineWidth: 0 }), {
    mode: statSync(target).mode,
  })
  renameSync(draft, target)
}

async function refresh(config: Entry, refreshToken: string, signal: AbortSignal): Promise<Tokens> {
  const { EnvHttpProxyAgent, fetch } = await import('undici')
  const file = config.path('idp-certificate-authority')
  const ca =
    config.data('idp-certificate-authority-data') ?? (file && readConfigFile(file, "the issuer's CA"))
  const dispatcher = new EnvHttpProxyAgent({ connect: { ca }, requestTls: { ca } })
  const ask = async (url: string, body?: URLSearchParams): Promise<unknown> => {
    const response = await fetch(url, {
      method: body ? 'POST' : 'GET',
      body,
      dispatcher,
      signal,
      redirect: 'error',
    })
    if (!response.ok) throw new ConfigError(`it answered ${response.status}`)
    return response.json()
  }
  const issuer = config.text('idp-issuer-url')?.replace(/\/$/, '')
  try {
    const endpoint = fieldAt(await ask(`${issuer}/.well-known/openid-configuration`), 'token_endpoint')
    const form = new URLSearchParams({ grant_type: 'refresh_token', refresh_token: refreshToken })
    for (const field of ['client-id', 'client-secret']) {
      const value = config.text(field)
      if (value) form.set(field.replace('-', '_'), value)
    }
    const answer = (await ask(String(endpoint), form)) as Record<string, string | undefined>
    if (!answer['id_token']) throw new ConfigError('its answer has no id_token')
    return { 'id-token': answer['id_token'], 'refresh-token': answer['refresh_token'] ?? refreshToken }
  } catch (error) {
    // A parser's message would quote the answer.
    const cause =
      error instanceof ConfigError ? error.message : (fieldAt(error, 'cause.code') ?? (error as Error).name)
    throw new ConfigError(`Cannot refresh the ID token at ${issuer}: ${cause as string}. Log in again`)
  } finally {
    await dispatcher.destroy()
  }
}

/** kubectl's built-in `oidc` provider. `stored` gives the client certificate, if the user has one too. */
export function oidcCredentials(
  provider: Entry,
  stored: CredentialSource,
  timeout: number,
): CredentialSource {
  const { file, name, origin } = provider
  const config = provider.child('config')
  if (!config) throw new ConfigError(`The ${origin} has no config`)
  let tokens = tokensIn(config)
  return async (context) => {
    const refused = context.rejected ? tokens['id-token'] : undefined
    const usable = (): boolean => expiryOf(tokens['id-token']) > Date.now() && tokens['id-token'] !== refused
    if (!usable() && file) tokens = tokensOnDisk(file, name)
    if (!usable() && tokens['refresh-token']) {
      const signal = AbortSignal.any([context.signal, AbortSignal.timeout(timeout)])
      tokens = await refresh(config, tokens['refresh-token'], signal)
      try {
        if (file) saveTokens(file, name, tokens)
      } catch (error) {
        throw new ConfigError(
          `Cannot save the refreshed tokens in ${file}: ${(error as NodeJS.ErrnoException).code}`,
        )
      }
    }
    const token = tokens['id-token']
    return {
      ...(await stored(context)),
      authorization: bearer(token, `the ${origin}`),
      expires: expiryOf(token),
    }
  }
}
