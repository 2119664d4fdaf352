// Replicas of different releases must agree on everything here.

/** Keys are hashed into this many slots, and slots are what replicas hold and hand over. */
export const SLOTS = 4096

/** A set of slots: bit `n` stands for slot `n`. */
export type Slots = bigint

export const ALL_SLOTS: Slots = (1n << BigInt(SLOTS)) - 1n

/** MurmurHash3's finalizer, which lets each bit of the input change every bit of the result. */
function mix(value: number): number {
  value = Math.imul(value ^ (value >>> 16), 0x85ebca6b)
  value = Math.imul(value ^ (value >>> 13), 0xc2b2ae35)
  return (value ^ (value >>> 16)) >>> 0
}

/** 32-bit FNV-1a of the UTF-16 code units, mixed. */
function hash(text: string): number {
  let value = 0x811c9dc5
  for (let at = 0; at < text.length; at++) value = Math.imul(value ^ text.charCodeAt(at), 0x01000193)
  return mix(value)
}

export function slotOf(name: string): number {
  return hash(name) % SLOTS
}

export function slotsOf(slots: Iterable<number>): Slots {
  let set = 0n
  for (const slot of slots) set |= 1n << BigInt(slot)
  return set
}

export function sizeOf(slots: Slots): number {
  return slots.toString(2).replaceAll('0', '').length
}

/** A quick test of whether a name is in one of the slots. */
export function containing(slots: Slots): (name: string) => boolean {
  const bytes = toBytes(slots)
  return (name) => {
    const slot = slotOf(name)
    return (bytes[bytes.length - 1 - (slot >> 3)]! & (1 << (slot & 7))) !== 0
  }
}

/** Rendezvous hashing: each slot goes to the member that scores highest, so a join or leave moves only its share. */
export function shareOf(member: string, others: readonly string[]): Slots {
  const seed = hash(member)
  const rivals = others.map((other) => ({ seed: hash(other), winsTies: other < member }))
  const won: number[] = []
  for (let slot = 0; slot < SLOTS; slot++) {
    const salt = mix(slot + 1)
    const score = mix(seed ^ salt)
    if (rivals.every((rival) => mix(rival.seed ^ salt) + Number(rival.winsTies) <= score)) won.push(slot)
  }
  return slotsOf(won)
}

/** Big-endian. */
function toBytes(slots: Slots): Buffer {
  return Buffer.from(slots.toString(16).padStart(SLOTS / 4, '0'), 'hex')
}

export function encodeSlots(slots: Slots): string {
  return toBytes(slots).toString('base64')
}

/** Gives nothing for text that `encodeSlots` did not make. */
export function decodeSlots(text: string): Slots | undefined {
  const bytes = Buffer.from(text, 'base64')
  return bytes.length === SLOTS / 8 ? BigInt(`0x${bytes.toString('hex')}`) : undefined
}
