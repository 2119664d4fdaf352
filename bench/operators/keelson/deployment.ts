import type { Body } from 'keelson'
import type { Deployment } from 'keelson/kinds'

export function deploymentOf(
  name: string,
  { image, replicas }: { image: string; replicas: number },
  env?: { name: string; value: string }[],
): Body<typeof Deployment> {
  const labels = { app: name }
  const template = { metadata: { labels }, spec: { containers: [{ name: 'web', image, env }] } }
  return { metadata: { name }, spec: { replicas, selector: { matchLabels: labels }, template } }
}
