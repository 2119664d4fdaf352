import { relative } from 'node:path'
import { checkRoundTrip } from 'keelson/testing'
import { demo, heading, show } from '../stage.ts'
import options, { versions } from './operator.ts'

const [v1, v2] = ['apiexports.v1alpha1.example.com/shop', 'apiexports.v1alpha2.example.com/shop']
const inV1 = ['-o', 'jsonpath={.spec.schemas}']
const inV2 = ['-o', 'jsonpath={range .spec.schemas[*]}{.name}: {.storage}{"\\n"}{end}']
const setSchemas = (...schemas: string[]): string[] => [
  '--type=merge',
  '-p',
  JSON.stringify({ spec: { schemas } }),
]

await demo([versions], { ...options, webhookServer: { manage: true, port: 0 } }, async ({ kubectl }) => {
  heading('1. Write an ApiExport as v1alpha2, with one virtual schema')
  await kubectl('create', '-f', relative('.', `${import.meta.dirname}/export.yaml`))
  await kubectl('get', v2, ...inV2)

  heading('2. v1alpha1 cannot express that one, so it travels in an annotation')
  await kubectl('get', v1, ...inV1)
  await kubectl('get', v1, '-o', 'jsonpath={.metadata.annotations.keelson\\.dev/carried}')

  heading('3. Edit it as v1alpha1, and drop the annotation as an old client might')
  await kubectl('patch', v1, ...setSchemas('orders', 'invoices'))
  await kubectl('annotate', v1, 'keelson.dev/carried-')

  heading('4. v1alpha2 has the edit and all else, in order')
  await kubectl('get', v2, ...inV2)

  heading('5. The rule that was written for v1alpha2 holds for v1alpha1 too')
  await kubectl('patch', v1, ...setSchemas('kube-proxy')).catch((error: Error) =>
    show(error.message.split('\n').findLast(Boolean)!),
  )

  heading('6. checkRoundTrip: what survives only in the annotation')
  const { trips } = await checkRoundTrip(versions)
  for (const [trip, paths] of Object.entries(trips)) show(`${trip}: ${paths.join(', ') || 'nothing'}`)
})
