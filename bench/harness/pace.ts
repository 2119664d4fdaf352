import { setTimeout as sleep } from 'node:timers/promises'

/** Runs `work` for each index below `count`, at most `width` at a time. */
export async function inParallel(
  count: number,
  width: number,
  work: (index: number) => Promise<unknown>,
): Promise<void> {
  let next = 0
  const worker = async (): Promise<void> => {
    while (next < count) await work(next++)
  }
  await Promise.all(Array.from({ length: width }, worker))
}

/** Runs `work` for each index below `count`, evenly spaced at `perSecond`, or slower if it cannot keep up. */
export async function atRate(
  count: number,
  perSecond: number,
  work: (index: number) => Promise<unknown>,
): Promise<void> {
  const began = performance.now()
  await inParallel(count, 16, async (index) => {
    const wait = began + (index * 1000) / perSecond - performance.now()
    if (wait > 0) await sleep(wait)
    await work(index)
  })
}
