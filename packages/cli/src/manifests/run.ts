import { Namespace, ServiceAccount } from 'keelson/kinds'
import { declaredCrds } from '../declared-kinds.ts'
import { dnsLabel } from '../dns-label.ts'
import { findModule, loadModule, type OperatorModule } from '../operator-module.ts'
import { warn } from '../terminal.ts'
import { type DeployOptions, type Manifest, manifest, type Warn } from './manifest.ts'
import { rbacOf } from './rbac.ts'
import { webhooksOf } from './webhooks.ts'
import { workloadOf } from './workload.ts'
import { toYaml } from './yaml.ts'

const HEADER =
  '# Written by keelson manifests. Change the operator and run that again, instead of editing this.\n'

/** In an order in which they can be applied. */
export function manifestsOf(module: OperatorModule, deploy: DeployOptions, warn: Warn): Manifest[] {
  const { options } = module
  const name = dnsLabel(options.name)
  const home = {
    name,
    namespace: deploy.namespace ?? `${name}-system`,
    labels: { 'app.kubernetes.io/name': name, 'app.kubernetes.io/component': 'operator' },
  }
  const { own, foreign } = declaredCrds(module)
  for (const { metadata } of foreign) {
    warn(
      `The CRD ${metadata.name} is left out, as it may be another operator's. To include it, export its kind from the module`,
    )
  }
  const webhooks = webhooksOf(options, home, deploy, warn)
  // `kubectl delete -f` would take a namespace that others use, and all that is in it.
  const namespaces = deploy.namespace
    ? []
    : [manifest(Namespace, { ...home, name: home.namespace, namespace: undefined })]
  return [
    ...namespaces,
    ...own.map((crd) => webhooks.crds.find(({ metadata }) => metadata.name === crd.metadata.name) ?? crd),
    manifest(ServiceAccount, home),
    ...rbacOf(module, home, warn),
    ...workloadOf(options, home, deploy, warn),
    ...webhooks.others,
  ]
}

/** Prints nothing unless all of it can be made. */
export async function runManifests(path: string, deploy: DeployOptions): Promise<void> {
  const file = findModule(path)
  // What the module prints must not end up among the YAML.
  const print = process.stdout.write.bind(process.stdout)
  process.stdout.write = process.stderr.write.bind(process.stderr)
  const warnings = new Set<string>()
  const yaml = toYaml(manifestsOf(await loadModule(file), deploy, (it) => warnings.add(it)))
  for (const warning of warnings) warn(warning)
  await new Promise((resolve) => print(HEADER + yaml, resolve))
}
