import { randomInt } from 'node:crypto'

/**
 * Calls `listen` with random ports until one is free. They lie below the range that the system hands
 * out, so that no outgoing connection takes the port of a server while it restarts.
 */
export async function onFreePort<T>(listen: (port: number) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await listen(randomInt(20_000, 32_000))
    } catch (error) {
      if (attempt === 5 || !/\bbind: |EADDRINUSE/.test(String(error))) throw error
    }
  }
}
