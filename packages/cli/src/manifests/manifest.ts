export interface DeployOptions {
  readonly image?: string
  readonly namespace?: string
  readonly replicas?: number
  readonly certManager?: boolean
}

/** Where an operator is deployed, and what its objects are called. */
export interface Home {
  readonly name: string
  readonly namespace: string
  readonly labels: Readonly<Record<string, string>>
}

export interface Manifest {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: { readonly name: string; readonly annotations?: object }
}

export type Warn = (message: string) => void

export function manifest(
  { apiVersion, kind }: Omit<Manifest, 'metadata'>,
  { name, namespace, labels }: Omit<Home, 'namespace'> & { readonly namespace: string | undefined },
  fields: object = {},
): Manifest {
  const metadata = { name, namespace, labels }
  return { apiVersion, kind, metadata, ...fields }
}
