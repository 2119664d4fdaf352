const SIGNALS = ['SIGTERM', 'SIGINT'] as const
/** How long the program gets, after a stop by signal, to end by itself. */
const EXIT_MILLISECONDS = 3000

/**
 * Calls `stop` on SIGTERM or SIGINT; a second signal ends the process at once. Listening takes away the
 * signal's power to end the process, so unless someone else listens too, this sees to that afterwards.
 */
export function stopOnSignals(stop: (signal: string) => Promise<void>): Disposable {
  const forget = (): void => SIGNALS.forEach((signal) => process.off(signal, listener))
  const listener = (signal: NodeJS.Signals): void => {
    forget()
    const isLastListener = process.listenerCount(signal) === 0
    const exitSoon = (): void => {
      if (isLastListener) setTimeout(() => process.exit(), EXIT_MILLISECONDS).unref()
    }
    stop(signal).then(exitSoon, () => {
      process.exitCode = 1
      exitSoon()
    })
  }
  for (const signal of SIGNALS) process.on(signal, listener)
  return { [Symbol.dispose]: forget }
}
