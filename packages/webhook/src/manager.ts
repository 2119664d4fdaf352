import { type Client, ConflictError, type Resource } from 'keelson/client'
import { isKindSet, type KindSet, toMilliseconds } from 'keelson/decoder'
import { Secret } from 'keelson/kinds'
import { type Environment, task } from 'keelson/reconciler'
import { backoffDelay, sleep } from 'keelson/workqueue'
import { Subject } from 'rxjs'
import {
  type Certificates,
  fromSecretData,
  type Needs,
  renewed,
  toSecretData,
} from './certificates/rotation.ts'
import { type ManifestOptions, needsDiscovery } from './manifests.ts'
import { webhookNames, type WebhookNames } from './names.ts'
import { admissionWebhooks, type Webhook, type WebhookServerOptions } from './options.ts'
import { Publisher } from './publisher.ts'
import type { WebhookServer } from './server.ts'

export interface Managed extends Pick<WebhookServerOptions, 'url' | 'certificateValidity'> {
  readonly webhooks: readonly Webhook[]
  readonly leaseNamespace: string | undefined
}

/** These few objects are polled, so that no right to list or watch them is needed. */
const CHECK_INTERVAL = 4000
const SECRET_INTERVAL = 30_000
const RETRY = { initial: 100, max: 4000 }
/** An API server takes up a changed configuration a moment after storing it, and does not say when. */
const UPTAKE = 500

/**
 * `manage`. Each replica sets everything up once, so that none depends on a leader to start, and then follows
 * the Secret. Only the leader renews and repairs, so that replicas of two releases do not fight.
 */
export class Manager implements Disposable {
  /** Resolves when the API server can call this replica. */
  readonly ready: Promise<void>
  /** Resolves when the first attempt at that has ended, either way. */
  readonly attempted: Promise<void>
  /** Why it is not ready. */
  problem: string | undefined = 'the certificate and configurations are not set up yet'
  readonly #managed: Managed
  readonly #server: WebhookServer
  readonly #environment: Environment
  readonly #names: WebhookNames
  readonly #needs: Needs
  readonly #categories: readonly KindSet[]
  readonly #matching = new Map<KindSet, readonly Resource[]>()
  readonly #stopped = new AbortController()
  readonly #held = new DisposableStack()

  constructor(managed: Managed, server: WebhookServer, environment: Environment) {
    this.#managed = managed
    this.#server = server
    this.#environment = environment
    this.#names = webhookNames(environment.operator)
    const service = `${this.#names.service}.${environment.client.namespace}.svc`
    this.#needs = {
      hosts: [managed.url ? new URL(managed.url).hostname.replaceAll(/[[\]]/g, '') : service],
      validity: toMilliseconds(managed.certificateValidity ?? '8760h', 'certificateValidity'),
    }
    this.#categories = admissionWebhooks(managed.webhooks)
      .map(({ subject }) => subject)
      .filter(needsDiscovery)
    const attempted = Promise.withResolvers<void>()
    this.attempted = attempted.promise
    this.ready = this.#setUp(attempted.resolve).finally(attempted.resolve)
    this.ready
      .then(() => this.#maintain())
      .catch((err: unknown) => {
        if (!this.#stopped.signal.aborted)
          environment.log.error({ err }, 'The webhooks are no longer kept current')
      })
  }

  [Symbol.dispose](): void {
    this.#stopped.abort()
    this.#held.dispose()
  }

  async #setUp(attempted: () => void): Promise<void> {
    const { signal } = this.#stopped
    const client = this.#environment.client.scoped({ signal })
    const publisher = new Publisher(this.#environment.operator, this.#managed.webhooks)
    for (let failures = 1; ; failures++) {
      try {
        for (const set of this.#categories)
          this.#matching.set(set, await client.discovery.matching(set.matching, { signal }))
        if (await this.#sync(client, publisher)) await sleep(UPTAKE, signal)
        this.problem = undefined
        return
      } catch (error) {
        signal.throwIfAborted()
        // Another replica has written the Secret first.
        if (!(error instanceof ConflictError)) {
          const { message } = error as Error
          if (message !== this.problem)
            this.#environment.log.warn(`Cannot set the webhooks up yet: ${message}`)
          this.problem = message
          attempted()
        }
      }
      await sleep(backoffDelay(RETRY, failures), signal)
    }
  }

  async #maintain(): Promise<void> {
    const { signal } = this.#stopped
    signal.throwIfAborted()
    const { client, log, operator } = this.#environment
    const triggers = new Subject<void>()
    for (const set of this.#categories) {
      const changed = (resources: Resource[]): void => {
        this.#matching.set(set, resources)
        triggers.next()
      }
      this.#held.use(
        client.discovery.follow(set.matching, changed, (err) => log.debug({ err }, 'Cannot read discovery')),
      )
    }
    const publisher = new Publisher(operator, this.#managed.webhooks)
    const pace = this.#needs.validity / 24
    const keeper = task('keelson-webhooks', {
      run: (ctx) => this.#sync(ctx.client, publisher),
      every: Math.min(CHECK_INTERVAL, pace),
      backoff: RETRY,
      optional: true,
      triggers,
    })
    this.#held.use(this.#environment.add(keeper))
    for (;;) {
      await sleep(Math.min(SECRET_INTERVAL, pace), signal)
      await this.#read(client.scoped({ signal })).then(
        ({ held }) => held && this.#serve(held),
        (err: unknown) => signal.aborted || log.warn({ err }, "Cannot read the webhooks' certificate"),
      )
    }
  }

  /** Tells whether a configuration or a CRD changed. */
  async #sync(anonymous: Client, publisher: Publisher): Promise<boolean> {
    const client = anonymous.scoped({ fieldManager: this.#names.fieldManager })
    const { secret, held } = await this.#read(client)
    const wanted = await renewed(held, this.#needs)
    let changed = false
    // The next certificate is served only once it is known to be trusted.
    if (held && wanted.current === held.next) {
      this.#serve(held)
      changed = await publisher.publish(client, this.#options(held))
    }
    if (wanted !== held) {
      // A version that no object has makes this a create, which fails if another replica was first.
      const metadata = { name: this.#names.secret, resourceVersion: secret?.metadata.resourceVersion ?? '1' }
      const body = { metadata, type: secret?.type ?? 'kubernetes.io/tls', data: toSecretData(wanted) }
      await client.apply(Secret, body, { force: true })
    }
    this.#serve(wanted)
    return (await publisher.publish(client, this.#options(wanted))) || changed
  }

  async #read(client: Client): Promise<{ secret: Secret | undefined; held: Certificates | undefined }> {
    const secret = await client.get(Secret, this.#names.secret)
    return { secret, held: fromSecretData(secret?.data) }
  }

  #serve({ current }: Certificates): void {
    if (this.#server.use(current))
      this.#environment.log.info({ secret: this.#names.secret }, 'Serving a new webhook certificate')
  }

  #options({ bundle }: Certificates): ManifestOptions {
    const { client } = this.#environment
    return {
      service: { name: this.#names.service, namespace: client.namespace },
      url: this.#managed.url,
      leaseNamespace: this.#managed.leaseNamespace,
      caBundle: Buffer.from(bundle).toString('base64'),
      discovered: (subject) => {
        if (isKindSet(subject)) return this.#matching.get(subject)
        const resource = client.discovery.resolved(subject)
        return resource && [resource]
      },
    }
  }
}
