import { randomUUID } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'

export interface Access {
  server: string
  caFile: string
  token: string
  namespace?: string
}

/** Writes a kubeconfig with one context to a new file in `directory`, and returns its path. */
export function writeKubeconfig(directory: string, { server, caFile, token, namespace }: Access): string {
  const name = 'keelson'
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    clusters: [{ name, cluster: { server, 'certificate-authority': caFile } }],
    users: [{ name, user: { token } }],
  }
  const file = join(directory, `kubeconfig-${randomUUID().slice(0, 8)}`)
  writeFileSync(file, JSON.stringify(config, null, 2), { mode: 0o600 })
  return file
}
