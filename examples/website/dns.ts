const records = new Map<string, string>()

/** Stands for something outside the cluster that a Website holds, and that only a finalizer can release. */
export const dns = {
  records,
  async register(owner: string, subdomain: string): Promise<string> {
    const host = `${subdomain}.example.com`
    records.set(owner, host)
    return host
  },
  async release(owner: string): Promise<void> {
    records.delete(owner)
  },
}
