import type { RequestOptions } from 'node:https'
import type { KubeConfig } from '@kubernetes/client-node'
import type { CredentialSource } from './credentials.ts'
import { type HeaderMap, spellApart } from './repeated-headers.ts'

type Authenticator = Parameters<KubeConfig['addAuthenticator']>[0]

/** An authenticator does not say when its answer expires, and keeps its own cache. */
const ASK_AGAIN_AFTER = 2000

/** The credentials of an authenticator that was added to a `KubeConfig`, which its export leaves out. */
export function customCredentials(
  source: readonly string[] | KubeConfig,
  userName: string,
): CredentialSource | undefined {
  if (!('exportConfig' in source)) return undefined
  const user = source.getUser(userName)
  const { custom_authenticators: added = [] } = source as unknown as {
    custom_authenticators?: Authenticator[]
  }
  const authenticator = user && added.find((it) => it.isAuthProvider(user))
  if (!authenticator) return undefined
  return async () => {
    const options: RequestOptions = { headers: {} }
    await authenticator.applyAuthentication(user, options)
    const given = spellApart(options.headers as HeaderMap)
    return {
      authorization: given.find(([name]) => name === 'authorization')?.[1],
      headers: given.filter(([name]) => name !== 'authorization').flat(),
      cert: (options.cert as Buffer | string | undefined)?.toString(),
      key: (options.key as Buffer | string | undefined)?.toString(),
      expires: Date.now() + ASK_AGAIN_AFTER,
    }
  }
}
