import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'

export function cachePath(name: string, env: NodeJS.ProcessEnv): string {
  return resolve(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'keelson', name)
}

/**
 * Makes `entry` with `fill`, unless it exists. `fill` gets a path that is not there yet and that stays
 * valid. The entry is a link to it, made last, so that nobody sees half of it, even after a crash.
 */
export async function fillOnce(entry: string, fill: (directory: string) => Promise<void>): Promise<void> {
  mkdirSync(dirname(entry), { recursive: true })
  const lock = `${entry}.lock`
  while (!tryLock(lock)) await sleep(100)
  try {
    if (existsSync(entry)) return
    const attempt = mkdtempSync(`${entry}-`)
    try {
      await fill(join(attempt, 'files'))
      rmSync(entry, { force: true })
      symlinkSync(join(attempt, 'files'), entry, 'junction')
    } catch (error) {
      rmSync(attempt, { recursive: true, force: true })
      throw error
    }
  } finally {
    rmSync(lock, { force: true })
  }
}

// The lock only saves work: two holders would fill separate folders. So breaking it in error is harmless.
function tryLock(lock: string): boolean {
  try {
    writeFileSync(lock, `${process.pid} ${Date.now()}`, { flag: 'wx' })
    return true
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error
    if (!isHeld(lock)) rmSync(lock, { force: true })
    return false
  }
}

function isHeld(lock: string): boolean {
  try {
    const [pid, since] = readFileSync(lock, 'utf8').split(' ').map(Number)
    return Date.now() - since! < 600_000 && process.kill(pid!, 0)
  } catch {
    return false
  }
}
