import { isNewer } from 'keelson/decoder'

/** Replays a watch's events, and notes each one that cannot follow from those before it. */
export class History {
  /** What the events add up to, by `namespace/name`. */
  objects = new Map()
  illegal = []
  count = 0
  /** Set this while etcd may have been restored. */
  versionsMayFall = false

  constructor(watch) {
    watch.events$.subscribe((event) => this.#take(event))
  }

  #take({ type, object, old }) {
    const { namespace, name, uid, resourceVersion } = object.metadata
    const key = `${namespace}/${name}`
    const before = this.objects.get(key)?.metadata
    const follows = {
      added: () => !before,
      deleted: () => before?.uid === uid,
      modified: () =>
        before?.uid === uid &&
        before.resourceVersion === old.metadata.resourceVersion &&
        (this.versionsMayFall || isNewer(resourceVersion, before.resourceVersion)),
    }
    if (!follows[type]?.()) {
      this.illegal.push(
        `${key}: ${type} ${uid}@${resourceVersion} after ${before?.uid}@${before?.resourceVersion}`,
      )
    }
    if (type === 'deleted') this.objects.delete(key)
    else this.objects.set(key, object)
    this.count++
  }
}

export const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
export const byKey = (objects) => new Map(objects.map((object) => [keyOf(object), object]))
