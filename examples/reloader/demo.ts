import { relative } from 'node:path'
import { Deployment } from 'keelson/kinds'
import { eventually } from 'keelson/testing'
import { demo, heading } from '../stage.ts'
import options from './operator.ts'

await demo([], options, async ({ cluster: { client }, kubectl }) => {
  let digest: string | undefined
  const showNextDigest = async (): Promise<void> => {
    digest = await eventually(async () => {
      const now = (await client.get(Deployment, 'web'))?.metadata.annotations?.['example.com/config-digest']
      return now !== digest && (now ?? null)
    })
    await kubectl(
      'get',
      'deployment/web',
      '-o',
      'jsonpath=Pod template annotations: {.spec.template.metadata.annotations}',
    )
  }

  heading('1. A Deployment mounts a ConfigMap and a Secret. Nothing rolls yet')
  await kubectl('apply', '-f', relative('.', `${import.meta.dirname}/workload.yaml`))
  await showNextDigest()

  heading('2. The ConfigMap changes, and so does the Pod template')
  await kubectl('patch', 'configmap/web', '-p', '{"data":{"greeting":"hi"}}')
  await showNextDigest()

  heading('3. The same for the Secret')
  await kubectl('patch', 'secret/web', '-p', '{"stringData":{"password":"second"}}')
  await showNextDigest()
})
