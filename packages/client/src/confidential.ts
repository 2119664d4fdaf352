import { isSecret } from 'keelson/decoder'
import { type ApiCall, isWrite } from './api-call.ts'
import type { StatusCause } from './errors.ts'

export const WITHHELD = "the server's text is withheld, since it may quote confidential data"

/** The phrases in which the server names a fault without quoting a value. */
const HARMLESS = new RegExp(
  [
    String.raw`^secrets "[-.a-z0-9]+" (?:not found|already exists)$`,
    String.raw`^namespaces "[-a-z0-9]+" not found$`,
    String.raw`^admission webhook "[-.a-z0-9]+" denied the request`,
    String.raw`failed calling webhook "[-.a-z0-9]+"`,
    String.raw`ValidatingAdmissionPolicy '[-.a-z0-9]+'`,
    String.raw`exceeded quota: [-.a-z0-9]+`,
    String.raw`unknown field \\?"[\w.]+\\?"`,
    String.raw`^conflict with "[\w/.-]+"`,
    'field not declared in schema',
    'illegal base64 data',
    'the object has been modified',
    'Precondition failed',
    'because it is being terminated',
    'field is immutable(?: when `immutable` is set)?',
    String.raw`may not be more than \d+ bytes`,
    'must consist of [a-z ]*alphanumeric characters',
    '^Required value',
    '^Unauthorized$',
    'Too many requests',
    'the server could not find the requested resource',
  ].join('|'),
  'g',
)

/** Whether an answer to this call may quote a Secret's data or a token: what was sent, or what is stored. */
export function isConfidential(call: ApiCall): boolean {
  return isWrite(call) && (isSecret(call.resource) || call.resource.kind === 'TokenReview')
}

/**
 * Keeps only what is known to be harmless. Striking out the values that were sent would miss the
 * stored ones, and every other spelling of them.
 */
export function withhold(
  message: string,
  causes: readonly StatusCause[],
): { message: string; causes: StatusCause[] } {
  const harmless = (text: string): string => [...new Set(text.match(HARMLESS))].join('; ')
  const kept = causes.map(({ reason, field, message = '' }) => ({
    reason,
    field,
    message: harmless(message),
  }))
  if (harmless(message) === message) return { message, causes: kept }
  const fields = kept.filter(({ field }) => field).map(({ field, reason }) => `${field}: ${reason}`)
  const known = [...fields, harmless(message)].filter(Boolean).join('; ')
  return { message: known ? `${known} (${WITHHELD})` : WITHHELD, causes: kept }
}
