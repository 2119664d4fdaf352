import { connect } from 'keelson'
import { ConfigMap } from 'keelson/kinds'
import { connection, exitOnRequest } from '../protocol.ts'
import { namespace, timeVerbs } from '../time-verbs.ts'

const client = await connect(connection)

await timeVerbs({
  create: (name, data) => client.create(ConfigMap, { metadata: { namespace, name }, data }),
  get: (name) => client.get(ConfigMap, { namespace, name }),
  list: () => client.list(ConfigMap, { namespace }),
  patch: (name, data) => client.patch(ConfigMap, { namespace, name }, { data }),
  delete: (name) => client.delete(ConfigMap, { namespace, name }),
})
exitOnRequest()
