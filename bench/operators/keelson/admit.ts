// admit PORT CERTIFICATE_FOLDER: a validating webhook for Widgets.
import { Denied, validating } from 'keelson/webhook'
import { args, report } from '../protocol.ts'
import { Widget } from './kinds.ts'
import { operate } from './operate.ts'

const replicaLimit = validating(Widget, (widget) => {
  if (widget.spec.replicas > 100) throw new Denied('too many replicas')
})

await operate({
  webhooks: [replicaLimit],
  webhookServer: { host: '127.0.0.1', port: Number(args[0]), certDir: args[1]! },
})
report('path', replicaLimit.path)
