import { Command } from 'commander'
import type { ImportOptions } from './run.ts'

const collect = (value: string, earlier: readonly string[] = []): string[] => [...earlier, value]

export function importCommand(): Command {
  return new Command('import')
    .description('write typed kinds for CustomResourceDefinitions')
    .argument('[sources...]', 'YAML or JSON files, folders of them, or - for standard input')
    .option('-o, --out <file>', 'write to this file instead of standard output')
    .option('--kubeconfig <file>', 'read the CRDs of the cluster in this kubeconfig')
    .option('--context <name>', 'read the CRDs of the cluster of this context')
    .option('--group <group>', 'only this API group (repeatable)', collect)
    .option('--kind <kind>', 'only this kind (repeatable)', collect)
    .addHelpText(
      'after',
      `
Examples:
  keelson import config/crds --out src/kinds.ts
  keelson import --context staging --group cert-manager.io --out src/cert-manager.ts`,
    )
    .action(async (sources: string[], options: ImportOptions) => {
      const { runImport } = await import('./run.ts')
      await runImport(sources, options)
    })
}
