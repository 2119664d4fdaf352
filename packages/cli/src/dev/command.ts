import { Command, Option } from 'commander'
import type { DevOptions } from './run.ts'

export function devCommand(): Command {
  return new Command('dev')
    .description('run an operator on a local control plane, and restart it on each save')
    .argument('[module]', 'the module whose default export is defineOperator(…)', 'operator.ts')
    .addOption(
      new Option('--crds <path>', 'also install the CRDs in this file or folder (repeatable)')
        .argParser((path, earlier?: string[]) => [...(earlier ?? []), path])
        .conflicts(['kubeconfig', 'context']),
    )
    .option('--kubeconfig <file>', 'run against the cluster in this kubeconfig instead')
    .option('--context <name>', 'run against the cluster of this context instead')
    .addHelpText(
      'after',
      '\nWithout --kubeconfig or --context it never touches your own clusters, whatever KUBECONFIG says.',
    )
    .action(async (module: string, options: DevOptions) => {
      const { runDev } = await import('./run.ts')
      await runDev(module, options)
    })
}
