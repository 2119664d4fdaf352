/** A key and its new value; no value deletes the key. */
export type Write = readonly [key: string, value?: Buffer]

const base64 = (data: string | Buffer): string => Buffer.from(data).toString('base64')
const under = (prefix: string): object => ({ key: base64(prefix), range_end: base64(`${prefix}\x7f`) })

/** The API server's own store, through etcd's JSON gateway. Writing here is many times quicker than the API. */
export class Etcd {
  /** etcd's default limit on the operations of one transaction. */
  static readonly batchSize = 128
  readonly #url: string

  constructor(url: string) {
    this.#url = url
  }

  async get(key: string): Promise<Buffer> {
    const { kvs } = await this.#call<{ kvs?: { value: string }[] }>('range', { key: base64(key) })
    if (!kvs?.[0]) throw new Error(`etcd has no key ${key}`)
    return Buffer.from(kvs[0].value, 'base64')
  }

  async count(prefix: string): Promise<number> {
    const { count } = await this.#call<{ count?: string }>('range', { ...under(prefix), count_only: true })
    return Number(count ?? 0)
  }

  async clear(prefix: string): Promise<void> {
    await this.#call('deleterange', under(prefix))
  }

  /** A revision later than every write so far, which no object has. */
  async newRevision(): Promise<string> {
    const { header } = await this.#call<{ header: { revision: string } }>('put', { key: base64('bench') })
    return header.revision
  }

  /** One transaction, so its objects share a resourceVersion. */
  async write(writes: readonly Write[]): Promise<void> {
    const success = writes.map(([key, value]) =>
      value
        ? { request_put: { key: base64(key), value: base64(value) } }
        : { request_delete_range: { key: base64(key) } },
    )
    await this.#call('txn', { success })
  }

  async #call<T>(method: string, body: object): Promise<T> {
    const response = await fetch(`${this.#url}/v3/kv/${method}`, {
      method: 'POST',
      body: JSON.stringify(body),
    })
    if (!response.ok) throw new Error(`etcd refused ${method}: ${await response.text()}`)
    return (await response.json()) as T
  }
}
