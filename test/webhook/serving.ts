import { Writable } from 'node:stream'
import { connect as connectTls } from 'node:tls'
import { type Client, type Operator, type OperatorOptions, start } from 'keelson'
import { pino } from 'pino'

/** An operator that manages its own webhooks on a free loopback port, and the lines that it logs. */
export async function serve(
  client: Client,
  options: OperatorOptions,
): Promise<Operator & { lines: string[]; port: number }> {
  const lines: string[] = []
  const sink = new Writable({ write: (line, _encoding, done) => done(void lines.push(String(line))) })
  const operator = await start({
    client,
    http: false,
    leaderElection: false,
    logger: pino(sink),
    signal: new AbortController().signal,
    webhookServer: { manage: true, port: 0 },
    ...options,
  })
  const { port } = JSON.parse(lines.find((line) => line.includes('Serving webhooks'))!)
  return Object.assign(operator, { lines, port })
}

/** The fingerprint of the certificate that a new connection is shown. */
export function servedFingerprint(port: number): Promise<string> {
  return new Promise((resolve, reject) => {
    const socket = connectTls({ host: '127.0.0.1', port, rejectUnauthorized: false }, () => {
      resolve(socket.getPeerCertificate().fingerprint256)
      socket.destroy()
    }).on('error', reject)
  })
}
