import { Command } from 'commander'
import type { InitOptions } from './run.ts'

export function initCommand(): Command {
  return new Command('init')
    .description('create a project with an operator, a test and a Dockerfile')
    .argument('[folder]', 'where to create it; no file is ever overwritten', '.')
    .option('--name <name>', "the operator's name (default: from the folder's)")
    .option('--keelson <source>', 'a tarball or git URL to install Keelson from (default: as this copy was)')
    .option('--no-install', 'do not run npm install')
    .addHelpText('after', '\nExample:\n  keelson init my-operator')
    .action(async (folder: string, options: InitOptions) => {
      const { runInit } = await import('./run.ts')
      runInit(folder, options)
    })
}
