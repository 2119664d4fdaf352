import { once } from 'node:events'
import { parseArgs, styleText } from 'node:util'
import { type Operator, type OperatorOptions, start } from 'keelson'
import { type Cluster, type Installable, startCluster } from 'keelson/testing'

export interface Stage {
  readonly cluster: Cluster
  readonly operator: Operator
  /** Prints a kubectl command, runs it against the demo's own cluster and prints what it says. */
  kubectl(this: void, ...args: string[]): Promise<void>
}

export function heading(text: string): void {
  console.log(`\n${styleText('bold', text)}`)
}

export function show(text: string): void {
  console.log(text.trimEnd().replaceAll(/^/gm, '  '))
}

/** Plays a demo on a control plane of its own. With `--keep`, that stays up afterwards until Ctrl-C. */
export async function demo(
  crds: Installable[],
  options: OperatorOptions,
  play: (stage: Stage) => Promise<void>,
): Promise<void> {
  const { keep } = parseArgs({ options: { keep: { type: 'boolean' } } }).values
  heading('Starting etcd and kube-apiserver on loopback')
  await using cluster = await startCluster({ crds })
  await using operator = await start({
    ...options,
    client: cluster.client,
    http: { host: '127.0.0.1', port: 0 },
    leaderElection: false,
    logger: false,
    signal: new AbortController().signal,
  })
  await operator.ready
  const kubectl = async (...args: string[]): Promise<void> => {
    show(
      styleText(
        'cyan',
        `$ kubectl ${args.map((it) => (/^[\w./,=:-]+$/.test(it) ? it : `'${it}'`)).join(' ')}`,
      ),
    )
    show(await cluster.kubectl(args))
  }
  await play({ cluster, operator, kubectl })
  if (!keep) return
  heading('Still running; Ctrl-C ends it. In another terminal:')
  show(
    `${cluster.kubectlPath} --kubeconfig ${cluster.kubeconfig} api-resources\ncurl ${operator.url}/metrics`,
  )
  await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')])
}
