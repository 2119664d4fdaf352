import { connect, start } from 'keelson'
import { connection, exitOnRequest, metricsAddress } from '../protocol.ts'

type Options = Parameters<typeof start>[0]

/** Starts an operator that runs until the harness stops it. All that `options` leaves out has its default. */
export async function operate(
  options: Partial<Options>,
  lastReports?: () => void | Promise<void>,
): ReturnType<typeof start> {
  exitOnRequest(lastReports)
  const client = await connect(connection)
  return start({
    name: 'bench',
    controllers: [],
    client,
    http: metricsAddress,
    leaderElection: false,
    ...options,
  })
}
