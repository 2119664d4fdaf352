import { createPrivateKey, X509Certificate } from 'node:crypto'
import { KeelsonError } from 'keelson/decoder'
import type { KeyPair } from '../server.ts'

/** The first certificate of a pair that belongs together. No error of this quotes the key. */
export function certificateOf({ cert, key }: KeyPair): X509Certificate {
  const parsed = <T>(what: string, parse: () => T): T => {
    try {
      return parse()
    } catch {
      throw new KeelsonError(`the ${what} is not valid PEM`)
    }
  }
  const certificate = parsed('certificate', () => new X509Certificate(cert))
  if (!certificate.checkPrivateKey(parsed('key', () => createPrivateKey(key))))
    throw new KeelsonError('the key is not that of the certificate')
  return certificate
}
