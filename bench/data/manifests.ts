import { namespaceOf, Random } from './random.ts'

export interface Manifest {
  metadata: { name: string; namespace: string } & Record<string, unknown>
  status?: object
  [field: string]: unknown
}

/** Widgets whose indexes differ by this have the same fields, with other values. */
export const widgetShapes = 50

export function widgetOf(index: number, revision: number): Manifest {
  const shape = new Random(`shape ${index % widgetShapes}`)
  const random = new Random(`widget ${index}`)
  const change = new Random(`widget ${index} ${revision}`)
  const name = `${random.word()}-${random.word()}-${index}`
  const routes = random.many(1, 4, () => ({
    host: `${random.word()}-${random.suffix(5)}.example.com`,
    path: `/${random.word()}/v${random.int(1, 3)}`,
    port: random.int(3000, 9999),
    tls: random.int(0, 1) === 1,
  }))
  return {
    metadata: {
      name,
      namespace: namespaceOf(index),
      labels: { app: name, team: random.word(), [`example.com/${shape.word()}`]: random.word() },
      annotations: { 'example.com/commit': change.hex(40) },
    },
    spec: {
      image: change.image(),
      replicas: random.int(1, 12),
      env: random.many(2, 9, () => ({
        name: `${random.word()}_${random.word()}`.toUpperCase(),
        value: random.hex(16),
      })),
      routes,
      limits: { cpu: `${random.int(1, 9)}00m`, memory: `${random.int(1, 7) * 128}Mi` },
      settings: Object.fromEntries(
        shape.many(2, 8, () => [`${shape.word()}.${shape.word()}`, random.suffix(8)]),
      ),
    },
    status: {
      phase: 'Ready',
      observedGeneration: 1,
      endpoints: routes.map(({ port }) => `${random.address()}:${port}`),
      conditions: ['Synced', 'Ready'].map((type) => ({
        type,
        status: 'True',
        reason: 'Reconciled',
        message: `Revision ${change.hex(8)} is rolled out`,
        lastTransitionTime: change.time(),
      })),
    },
  }
}

export function siteOf(index: number, revision: number): Manifest {
  const random = new Random(`site ${index} ${revision}`)
  return {
    metadata: { name: `site-${index}`, namespace: namespaceOf(index) },
    spec: { image: random.image(), replicas: random.int(1, 5) },
  }
}

/** The ConfigMap that the Site of the same index reads. */
export function siteConfigOf(index: number, revision: number): Manifest {
  const { metadata } = siteOf(index, 0)
  return {
    metadata: { ...metadata, labels: { site: metadata.name } },
    data: { checksum: new Random(`config ${index} ${revision}`).hex(64) },
  }
}
