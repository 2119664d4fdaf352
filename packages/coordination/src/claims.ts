import { decodeSlots, encodeSlots, type Slots } from './slots.ts'

/** On each member's Lease. Replicas share keys with those that have the same value. */
export const GROUP_LABEL = 'keelson.dev/shard-group'
export const CLAIMS_ANNOTATION = 'keelson.dev/shards'

/** What a member says of one controller that it runs. */
export interface Claim {
  /** Its caches have been filled, so it takes its share. */
  readonly ready: boolean
  /** The slots that it works on or is about to. Nobody else takes these. */
  readonly slots: Slots
}

/** By controller. */
export type Claims = ReadonlyMap<string, Claim>

interface StoredClaim {
  readonly controllers: string[]
  readonly ready: boolean
  readonly slots: string
}

/** Controllers that run on the same members have the same claim, which is written once. */
export function encodeClaims(claims: Claims): string {
  const stored = new Map<string, StoredClaim>()
  for (const [controller, claim] of claims) {
    const [{ ready }, slots] = [claim, encodeSlots(claim.slots)]
    const same = stored.get(`${ready}${slots}`)
    if (same) same.controllers.push(controller)
    else stored.set(`${ready}${slots}`, { controllers: [controller], ready, slots })
  }
  return JSON.stringify([...stored.values()])
}

/** Gives nothing if the text cannot be read. */
export function decodeClaims(text: string = ''): Claims | undefined {
  const claims = new Map<string, Claim>()
  try {
    for (const { controllers, ready, slots: encoded } of JSON.parse(text) as StoredClaim[]) {
      const slots = decodeSlots(encoded)
      if (slots === undefined || !Array.isArray(controllers)) return undefined
      for (const controller of controllers) claims.set(controller, { ready, slots })
    }
  } catch {
    return undefined
  }
  return claims
}
