import { type Crd, crdOf, isKind, jsonEqual, KeelsonError, type Kind } from 'keelson/decoder'
import { groupKind } from 'keelson/ownership'
import { isConversion } from 'keelson/webhook'
import type { OperatorModule } from './operator-module.ts'

/** The kinds that an operator answers for. */
function subjectsOf({ options: { controllers = [], webhooks = [] }, exported }: OperatorModule): Kind[] {
  const converted = webhooks
    .filter(isConversion)
    .flatMap(({ hub, spokes }) => [hub, ...spokes.map((it) => it.kind)])
  return [...converted, ...controllers.map(({ subject }) => subject).filter(isKind), ...exported]
}

/** Every kind that the module names, its subjects first. */
export function declaredKinds(module: OperatorModule): Kind[] {
  const { controllers = [], webhooks = [], cache = [] } = module.options
  const used = [
    ...controllers.flatMap(({ owns, reads, reach, permissions }) => [
      ...owns,
      ...reads,
      ...(reach === '*' ? [] : reach),
      ...permissions.map((it) => 'kind' in it && it.kind),
    ]),
    ...webhooks.flatMap((it) => (isConversion(it) ? [] : [it.subject, ...it.reads])),
    ...cache.map(({ kind }) => kind),
  ]
  return [...new Set([...subjectsOf(module), ...used.filter(isKind)])]
}

export interface DeclaredCrds {
  /** Of the kinds in the groups of its subjects and exports. Those with several versions lack `conversion`. */
  readonly own: Crd[]
  /** Of other defined kinds. Each may be a partial view of someone else's, whose CRD this would replace. */
  readonly foreign: Crd[]
}

function onlyCrd(kinds: readonly Kind[]): Crd {
  const [first, ...others] = kinds.map((kind) => crdOf(kind))
  if (others.every((it) => jsonEqual(it, first))) return first!
  const versions = [...new Set(kinds.map(({ version }) => version))]
  throw new KeelsonError(
    versions.length > 1
      ? `${first!.metadata.name} is defined as ${versions.join(' and ')}: add a conversion() of them to "webhooks"`
      : `${first!.metadata.name} has two different definitions: define it once, and import that`,
  )
}

export function declaredCrds(module: OperatorModule): DeclaredCrds {
  const isDefined = ({ definition }: Kind): boolean => !!definition
  const conversions = (module.options.webhooks ?? []).filter(isConversion)
  const groups = new Set(
    subjectsOf(module)
      .filter(isDefined)
      .map(({ group }) => group),
  )
  const crds: DeclaredCrds = { own: [], foreign: [] }
  for (const [name, kinds] of Map.groupBy(declaredKinds(module).filter(isDefined), groupKind)) {
    const conversion = conversions.find(({ hub }) => groupKind(hub) === name)
    if (conversion && ![conversion.hub, ...conversion.spokes.map(({ kind }) => kind)].every(isDefined))
      continue
    if (groups.has(kinds[0]!.group)) crds.own.push(conversion ? crdOf(conversion) : onlyCrd(kinds))
    else if (kinds[0]!.group.includes('.')) crds.foreign.push(crdOf(kinds[0]!))
  }
  crds.own.sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1))
  return crds
}
