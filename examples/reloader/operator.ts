import { createHash } from 'node:crypto'
import { controller, defineOperator, start } from 'keelson'
import { ConfigMap, Deployment, type PodSpec, Secret } from 'keelson/kinds'

const DIGEST = 'example.com/config-digest'

/** The names of the ConfigMaps and Secrets in a Pod's volumes and environment. */
function mountedBy(pod: PodSpec): { configMaps: string[]; secrets: string[] } {
  const volumes = pod.volumes ?? []
  const projected = volumes.flatMap((volume) => volume.projected?.sources ?? [])
  const containers = [...(pod.initContainers ?? []), ...pod.containers]
  const whole = containers.flatMap((container) => container.envFrom ?? [])
  const single = containers.flatMap((container) => container.env ?? []).map((variable) => variable.valueFrom)
  const distinct = (...names: (string | undefined)[][]): string[] =>
    [...new Set(names.flat())].filter((name) => name !== undefined).sort()
  return {
    configMaps: distinct(
      [...volumes, ...projected].map((it) => it.configMap?.name),
      whole.map((it) => it.configMapRef?.name),
      single.map((it) => it?.configMapKeyRef?.name),
    ),
    secrets: distinct(
      volumes.map((it) => it.secret?.secretName),
      projected.map((it) => it.secret?.name),
      whole.map((it) => it.secretRef?.name),
      single.map((it) => it?.secretKeyRef?.name),
    ),
  }
}

/** Reading an object is all it takes to be woken by it: there is no index and no mapper. */
export const reloader = controller(Deployment, {
  reads: [ConfigMap, Secret],
  permissions: [{ kind: Deployment, verbs: ['patch'] }],
  async reconcile({ metadata, spec }, ctx) {
    const { configMaps, secrets } = mountedBy(spec.template.spec)
    if (configMaps.length + secrets.length === 0) return
    const hash = createHash('sha256')
    for (const name of configMaps) {
      const configMap = await ctx.get(ConfigMap, name)
      hash.update(JSON.stringify([configMap?.data, configMap?.binaryData]))
    }
    for (const name of secrets) {
      const secret = await ctx.get(Secret, name)
      // The UID salts it, so that those who can read only the Deployment cannot guess a value from the digest.
      hash.update(JSON.stringify([secret?.metadata.uid, secret?.data]))
    }
    const annotations = { [DIGEST]: hash.digest('hex') }

    // The first digest is only noted. A different one goes on the Pod template too, which rolls the Pods.
    const noted = metadata.annotations?.[DIGEST] ?? annotations[DIGEST]
    const rolls = noted !== annotations[DIGEST] || spec.template.metadata?.annotations?.[DIGEST] !== undefined
    const template = { metadata: { annotations } }
    await ctx.apply(
      Deployment,
      { metadata: { name: metadata.name, annotations }, spec: rolls ? { template } : undefined },
      { owned: false },
    )
  },
})

const operator = defineOperator({ name: 'reloader', controllers: [reloader] })
export default operator

if (import.meta.main) await (await start(operator)).done
