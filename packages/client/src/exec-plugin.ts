import { spawn } from 'node:child_process'
import { fieldAt } from 'keelson/decoder'
import { bearer, type Credential, type CredentialSource } from './credentials.ts'
import { ConfigError } from './errors.ts'
import { checkKeyPair } from './stored-credentials.ts'

/** The `exec` of a kubeconfig's user. */
export interface ExecPlugin {
  readonly apiVersion?: string
  readonly command?: string
  readonly args?: readonly string[] | null
  readonly env?: readonly { readonly name: string; readonly value: string }[] | null
  readonly installHint?: string
  readonly provideClusterInfo?: boolean
  readonly interactiveMode?: string
}

const API_VERSIONS = ['client.authentication.k8s.io/v1', 'client.authentication.k8s.io/v1beta1']
const MAX_OUTPUT = 1024 * 1024
/** A credential is renewed this long before it expires, or halfway if it lasts less than twice that. */
const RENEW_BEFORE = 10_000

/** The plugin's output is never quoted: either stream may hold a token. */
function run(plugin: ExecPlugin, info: object, timeout: number, signal: AbortSignal): Promise<string> {
  const { command = '', args, env, installHint } = plugin
  const interactive = fieldAt(info, 'spec.interactive') === true
  return new Promise((resolve, reject) => {
    const child = spawn(command, args ?? [], {
      env: {
        ...process.env,
        ...Object.fromEntries((env ?? []).map(({ name, value }) => [name, value])),
        KUBERNETES_EXEC_INFO: JSON.stringify(info),
      },
      // A person at a terminal must see a login prompt; a log must not get what a plugin prints.
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', process.stderr.isTTY ? 'inherit' : 'ignore'],
      signal,
      killSignal: 'SIGKILL',
    })
    const fail = (what: string): void => {
      clearTimeout(timer)
      if (child.pid !== undefined) child.kill('SIGKILL')
      child.stdout.destroy()
      reject(signal.aborted ? signal.reason : new ConfigError(`The credential plugin "${command}" ${what}`))
    }
    const timer = setTimeout(() => fail(`did not finish within ${timeout / 1000} s`), timeout)
    let output = ''
    child.stdout.setEncoding('utf8').on('data', (text: string) => {
      if ((output += text).length > MAX_OUTPUT) fail('printed more than 1 MiB')
    })
    child.on('error', ({ code }: NodeJS.ErrnoException) =>
      fail(code === 'ENOENT' ? `was not found. ${installHint ?? 'Install it.'}` : `could not start: ${code}`),
    )
    child.on('close', (code, killedBy) => {
      if (code !== 0)
        return fail(`failed (${killedBy ?? `exit code ${code}`}); run it in a terminal to see why`)
      clearTimeout(timer)
      resolve(output)
    })
  })
}

function parse(output: string, { command, apiVersion }: ExecPlugin): Credential {
  const origin = `the credential plugin "${command}"`
  let answer: unknown
  try {
    answer = JSON.parse(output.trim())
  } catch {
    throw new ConfigError(`The output of ${origin} is not JSON`)
  }
  if (fieldAt(answer, 'kind') !== 'ExecCredential' || fieldAt(answer, 'apiVersion') !== apiVersion) {
    throw new ConfigError(`The output of ${origin} is not an ExecCredential of ${apiVersion}`)
  }
  const status = (fieldAt(answer, 'status') ?? {}) as Record<string, string | undefined>
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = status
  checkKeyPair({ cert, key }, origin)
  if (!token && !cert) throw new ConfigError(`The output of ${origin} has neither a token nor a certificate`)
  const end = expirationTimestamp ? Date.parse(expirationTimestamp) : Infinity
  if (Number.isNaN(end)) throw new ConfigError(`The expirationTimestamp from ${origin} is not a time`)
  const expires = end - Math.min(RENEW_BEFORE, Math.max(0, end - Date.now()) / 2)
  return { authorization: token ? bearer(token, origin) : undefined, cert, key, expires }
}

/** `cluster` is what the plugin is told if it asks, and `timeout` how long one run may take. */
export function execCredentials(plugin: ExecPlugin, cluster: object, timeout: number): CredentialSource {
  const { command, apiVersion = '', interactiveMode, provideClusterInfo } = plugin
  if (!command) throw new ConfigError('The kubeconfig\'s "exec" has no command')
  if (!API_VERSIONS.includes(apiVersion)) {
    throw new ConfigError(`The credential plugin "${command}" needs apiVersion ${API_VERSIONS.join(' or ')}`)
  }
  return async ({ signal }) => {
    const interactive = interactiveMode !== 'Never' && process.stdin.isTTY === true
    if (interactiveMode === 'Always' && !interactive) {
      throw new ConfigError(`The credential plugin "${command}" needs a terminal (interactiveMode: Always)`)
    }
    const spec = { interactive, cluster: provideClusterInfo ? cluster : undefined }
    return parse(await run(plugin, { apiVersion, kind: 'ExecCredential', spec }, timeout, signal), plugin)
  }
}
