import {
  type Controller,
  controller,
  crdOf,
  defineOperator,
  Pending,
  start,
  type Unstructured,
  unstructured,
} from 'keelson'
import { ConfigMap, CustomResourceDefinition } from 'keelson/kinds'
import { type CompositeKind, compositeKind, Composition, Definition } from './kinds.ts'
import { isReady, render } from './render.ts'

/** Nothing here starts or stops a watch: whatever a run reads or applies is watched for as long as it does. */
export function composites(kind: CompositeKind): Controller {
  return controller(kind, {
    name: crdOf(kind).metadata.name,
    condition: 'Synced',
    async reconcile(composite, ctx) {
      ctx.setCondition({ type: 'Ready', status: false })
      const composition = await ctx.get(Composition, composite.spec.composition)
      if (!composition) throw new Pending(`waiting for Composition ${composite.spec.composition}`)

      const resources: Record<string, Unstructured> = {}
      const missing: string[] = []
      const unready: string[] = []
      for (const resource of composition.spec.resources) {
        const rendered = render(resource, `${composite.metadata.name}-${resource.name}`, {
          composite,
          resources,
        })
        if ('missing' in rendered) missing.push(rendered.missing)
        else {
          const child = await ctx.apply(unstructured(rendered.manifest), rendered.manifest)
          resources[resource.name] = child
          if (!isReady(resource, child)) unready.push(resource.name)
        }
      }
      // Before prune, which would take a child that could not be rendered for an unwanted one.
      if (missing.length > 0) throw new Pending(`waiting for ${missing.join(', ')}`)
      await ctx.prune()
      ctx.setCondition({
        type: 'Ready',
        status: unready.length === 0,
        message: unready.map((name) => `${name} is not ready`).join(', '),
      })
    },
  })
}

const verbs = ['get', 'list', 'watch', 'create', 'patch', 'update', 'delete']

export const definitions = controller(Definition, {
  owns: [CustomResourceDefinition],
  condition: 'Synced',
  // For the controllers that it starts, whose kinds cannot be known beforehand.
  permissions: [
    { kind: Composition, verbs: ['get', 'list', 'watch'] },
    { kind: ConfigMap, verbs },
    { apiGroups: ['platform.example.com', 'cloud.example.com'], resources: ['*'], verbs },
  ],
  async reconcile({ spec }, ctx) {
    const kind = compositeKind(spec)
    const { status } = await ctx.apply(CustomResourceDefinition, crdOf(kind))
    const established = status.conditions?.some((it) => it.type === 'Established' && it.status === 'True')
    if (!established) throw new Pending('waiting for its CRD to be established')
    ctx.start(composites(kind))
  },
  finalizer: {
    name: 'compose.example.com/composites',
    async cleanup({ metadata, spec }, ctx) {
      const kind = compositeKind(spec)
      const crd = await ctx.get(CustomResourceDefinition, crdOf(kind).metadata.name)
      if (!crd?.metadata.ownerReferences?.some(({ uid }) => uid === metadata.uid)) return
      ctx.start(composites(kind))
      const left = await ctx.list(unstructured(kind), { namespace: '*' })
      if (left.length > 0) throw new Pending(`waiting for ${left.length} ${kind.kind} to be deleted`)
    },
  },
})

const operator = defineOperator({ name: 'composition-operator', controllers: [definitions] })
export default operator

if (import.meta.main) await (await start(operator)).done
