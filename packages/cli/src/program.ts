import { Command, CommanderError } from 'commander'
import { UsageError } from 'keelson/decoder'
import { devCommand } from './dev/command.ts'
import { importCommand } from './import/command.ts'
import { initCommand } from './init/command.ts'
import { manifestsCommand } from './manifests/command.ts'
import { ownPackage } from './own-package.ts'
import { exitWhenWritten, reportError } from './terminal.ts'

function program(): Command {
  const keelson = new Command('keelson')
    .description('Create, run and deploy Kubernetes operators.')
    .version(ownPackage().version)
    .showHelpAfterError('Add --help to see how to use it.')
    .exitOverride()
    .addHelpText('after', '\nExits with 0 on success, 1 on failure and 2 on wrong usage.')
  for (const command of [initCommand(), devCommand(), manifestsCommand(), importCommand()])
    keelson.addCommand(command.copyInheritedSettings(keelson))
  return keelson
}

export async function main(): Promise<void> {
  // A reader such as `head` may stop early.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') reportError(error)
    process.exit(error.code === 'EPIPE' ? 0 : 1)
  })
  try {
    await program().parseAsync()
  } catch (error) {
    if (error instanceof CommanderError) return exitWhenWritten(error.exitCode === 0 ? 0 : 2)
    reportError(error)
    return exitWhenWritten(error instanceof UsageError ? 2 : 1)
  }
  return exitWhenWritten(0)
}
