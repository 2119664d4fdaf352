import type { DeclaredCrds } from '../declared-kinds.ts'

/** What a module needs of its cluster. */
export interface Needs extends DeclaredCrds {
  readonly namespaces: readonly string[]
  /** The name of its webhook configurations, if it has webhooks. */
  readonly configuration: string | undefined
}

/** From the process that runs the operator. */
export type Report =
  | { readonly type: 'file'; readonly path: string; readonly stamp: string }
  | { readonly type: 'loaded'; readonly needs: Needs }
  | { readonly type: 'started'; readonly inspector: string | undefined; readonly probes: string | undefined }

/** The answer to `loaded`, once the cluster has what is needed. */
export interface Go {
  /** The value of `KUBECONFIG`. */
  readonly kubeconfig: string
  readonly local: boolean
  /** For what the module gives no port. They last from restart to restart. */
  readonly ports: { readonly http: number; readonly inspector: number }
}
