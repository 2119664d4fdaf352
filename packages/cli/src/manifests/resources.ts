import { isKind, type Kind, pluralOf } from 'keelson/decoder'
import { type Narrowing, narrowings } from 'keelson/informer'
import * as builtIn from 'keelson/kinds'
import { groupKind } from 'keelson/ownership'
import { declaredKinds } from '../declared-kinds.ts'
import type { OperatorModule } from '../operator-module.ts'
import type { Where } from './grants.ts'
import type { Warn } from './manifest.ts'

/** What RBAC needs to know of a kind. */
export interface Resource {
  readonly group: string
  readonly plural: string
  readonly namespaced: boolean
  /** Where the operator watches it. */
  readonly where: Where
}

const BUILT_IN: readonly Kind[] = Object.values<unknown>(builtIn).filter(isKind)

export function isBuiltIn(kind: Kind): boolean {
  return BUILT_IN.some((it) => groupKind(it) === groupKind(kind))
}

/** Stands in for discovery, from what the module's kinds and the built-in ones say of themselves. */
export class Resources {
  readonly known: readonly Kind[]
  readonly #namespaces: Where
  readonly #narrowingOf: (kind: Kind) => Narrowing
  readonly #warn: Warn

  constructor(module: OperatorModule, warn: Warn) {
    const { cache, namespaces } = module.options
    this.known = [...declaredKinds(module), ...BUILT_IN]
    this.#namespaces = namespaces
    this.#narrowingOf = narrowings(cache, namespaces)
    this.#warn = warn
  }

  of(kind: Kind): Resource {
    const namesakes = [kind, ...this.known.filter((it) => groupKind(it) === groupKind(kind))]
    const stated = namesakes.find((it) => it.plural)
    const scope = namesakes.find((it) => it.scope)?.scope
    const plural = pluralOf(stated ?? kind)
    if (!(stated && scope) && !namesakes.some(({ definition }) => definition)) {
      this.#warn(
        `${groupKind(kind)} is taken to be ${scope === 'Cluster' ? 'cluster-scoped' : 'namespaced'}, with the plural "${plural}". To be sure, give declareKind() its "plural" and "scope"`,
      )
    }
    const namespaced = scope !== 'Cluster'
    return {
      group: kind.group,
      plural,
      namespaced,
      where: namespaced ? this.#narrowingOf(kind).namespaces : undefined,
    }
  }

  /** A resource of unknown scope stays within `namespaces`, which errs towards too few rights. */
  named(group: string, plural: string): Resource {
    const kind = this.known.find((it) => it.group === group && pluralOf(it) === plural)
    if (kind) return this.of(kind)
    if (this.#namespaces) {
      this.#warn(
        `"${plural}" in the group "${group}" is granted only within "namespaces". If it is cluster-scoped, add a permission by its kind`,
      )
    }
    return { group, plural, namespaced: true, where: this.#namespaces }
  }
}
