/** What the ready set needs of an item. It owns the links; an item is in the set while it has a lane. */
export interface Linked<Item> {
  lane: Lane<Item> | undefined
  previous: Item | undefined
  next: Item | undefined
}

/** The items of one group at one priority, oldest first. Lanes of a level form a ring. */
export class Lane<Item> {
  readonly level: Level<Item>
  readonly group: string
  head: Item | undefined
  tail: Item | undefined
  before: Lane<Item> = this
  after: Lane<Item> = this

  constructor(level: Level<Item>, group: string) {
    this.level = level
    this.group = group
  }
}

export interface Level<Item> {
  readonly priority: number
  readonly lanes: Map<string, Lane<Item>>
  /** The lane whose turn is next. No lane in the ring is empty. */
  turn: Lane<Item> | undefined
  size: number
}

/** Items that may run now: highest priority first, and within a priority each group in turn. */
export class ReadySet<Item extends Linked<Item>> {
  /** Highest priority first. */
  readonly #levels: Level<Item>[] = []

  depth(priority?: number): number {
    let depth = 0
    for (const level of this.#levels) {
      if (priority === undefined || level.priority === priority) depth += level.size
    }
    return depth
  }

  push(item: Item, priority: number, group: string): void {
    const level = this.#level(priority)
    const lane = level.lanes.get(group) ?? this.#openLane(level, group)
    item.lane = lane
    item.previous = lane.tail
    if (lane.tail) lane.tail.next = item
    else lane.head = item
    lane.tail = item
    level.size++
  }

  shift(): Item | undefined {
    for (const level of this.#levels) {
      const lane = level.turn
      if (!lane?.head) continue
      const item = lane.head
      level.turn = lane.after
      this.remove(item)
      return item
    }
    return undefined
  }

  remove(item: Item): void {
    const { lane, previous, next } = item
    if (!lane) return
    if (previous) previous.next = next
    else lane.head = next
    if (next) next.previous = previous
    else lane.tail = previous
    item.lane = item.previous = item.next = undefined
    lane.level.size--
    if (!lane.head) this.#closeLane(lane)
  }

  #level(priority: number): Level<Item> {
    for (const level of this.#levels) if (level.priority === priority) return level
    const level: Level<Item> = { priority, lanes: new Map(), turn: undefined, size: 0 }
    this.#levels.push(level)
    this.#levels.sort((a, b) => b.priority - a.priority)
    return level
  }

  #openLane(level: Level<Item>, group: string): Lane<Item> {
    const lane = new Lane(level, group)
    level.lanes.set(group, lane)
    if (level.turn) {
      lane.after = level.turn
      lane.before = level.turn.before
      lane.before.after = lane.after.before = lane
    } else level.turn = lane
    return lane
  }

  #closeLane(lane: Lane<Item>): void {
    const { level, before, after } = lane
    level.lanes.delete(lane.group)
    before.after = after
    after.before = before
    if (level.turn === lane) level.turn = after === lane ? undefined : after
  }
}
