import { Command, InvalidArgumentError } from 'commander'
import type { DeployOptions } from './manifest.ts'

function matching(pattern: RegExp, rule: string): (value: string) => string {
  return (value) => {
    if (pattern.test(value)) return value
    throw new InvalidArgumentError(rule)
  }
}

// The API server stores any image, even one that an unset variable has left with no registry or tag.
const image = matching(
  /^(?!-)[^\s/:@]+([/:@][^\s/:@]+)*$/,
  'It must be like registry.example.com/team/operator:1.0.',
)
const namespace = matching(
  /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/,
  'It must be lower-case letters, digits and "-".',
)
const replicas = matching(/^\d{1,4}$/, 'It must be a whole number up to 9999.')

export function manifestsCommand(): Command {
  return new Command('manifests')
    .description('print the CRDs, RBAC, Deployment and Services that deploy an operator')
    .argument('[module]', 'the module whose default export is defineOperator(…)', 'operator.ts')
    .option('--image <image>', 'the image that runs the module (default: NAME:dev)', image)
    .option(
      '-n, --namespace <name>',
      'an existing namespace (default: NAME-system, which is included)',
      namespace,
    )
    .option('--replicas <count>', 'default: 1, or 2 with webhooks', (value) => Number(replicas(value)))
    .option('--cert-manager', "have cert-manager issue the webhooks' certificate")
    .addHelpText(
      'after',
      '\nExample:\n  keelson manifests --image registry.example.com/op:1.0 | kubectl apply --server-side -f -',
    )
    .action(async (module: string, options: DeployOptions) => {
      const { runManifests } = await import('./run.ts')
      await runManifests(module, options)
    })
}
