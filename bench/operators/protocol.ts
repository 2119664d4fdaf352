/** The arguments after the program's name. */
export const args = process.argv.slice(2)

export const connection = {
  server: process.env.BENCH_SERVER!,
  caFile: process.env.BENCH_CA_FILE!,
  tokenFile: process.env.BENCH_TOKEN_FILE!,
}

export const metricsAddress = { host: '127.0.0.1', port: Number(process.env.BENCH_PORT) }

export function report(name: string, value: number | string): void {
  process.stdout.write(`${name} ${value}\n`)
}

/** Gives the function to call once per unit of work. */
export function progress(): () => void {
  const every = Number(process.env.BENCH_REPORT_EVERY)
  let count = 0
  return () => {
    if (++count % every === 0) report('reconciled', count)
  }
}

/** Exits when the harness closes this process's input, so that profiles are written. */
export function exitOnRequest(lastReports?: () => void | Promise<void>): void {
  process.stdin.resume().on('end', async () => {
    await lastReports?.()
    process.exit(0)
  })
}

/** The mean time and CPU time of `count` calls in a row, in milliseconds. */
export async function timeCalls(
  count: number,
  call: (index: number) => Promise<unknown>,
): Promise<{ time: number; cpu: number }> {
  const [began, before] = [performance.now(), process.cpuUsage()]
  for (let index = 0; index < count; index++) await call(index)
  const { user, system } = process.cpuUsage(before)
  return { time: (performance.now() - began) / count, cpu: (user + system) / 1000 / count }
}
