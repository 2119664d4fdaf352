import { dirname, resolve } from 'node:path'
import { isRecord } from 'keelson/decoder'
import { type Document, parseDocument, type Tags } from 'yaml'
import { readConfigFile } from './credentials.ts'
import { ConfigError } from './errors.ts'

/** A cluster, user or context, with the file that it is from. */
export class Entry {
  /** Such as `user "ann" in /home/ann/.kube/config`. */
  readonly origin: string
  readonly name: string
  readonly file: string | undefined
  readonly #fields: Readonly<Record<string, unknown>>

  constructor(fields: unknown, name: string, origin: string, file: string | undefined) {
    if (fields != null && !isRecord(fields)) throw new ConfigError(`The ${origin} must be a mapping`)
    this.#fields = fields ?? {}
    this.name = name
    this.origin = origin
    this.file = file
  }

  /** `undefined` for a field that is absent, null or empty. Its value is never quoted. */
  field<T>(name: string, expected: string, fits: (value: unknown) => value is T): T | undefined {
    const value = this.#fields[name]
    if (value == null || value === '') return undefined
    if (fits(value)) return value
    throw new ConfigError(`"${name}" of the ${this.origin} must be ${expected}`)
  }

  text(name: string): string | undefined {
    return this.field(name, 'a string', (value) => typeof value === 'string')
  }

  flag(name: string): boolean | undefined {
    return this.field(name, 'true or false', (value) => typeof value === 'boolean')
  }

  texts(name: string): string[] {
    const fits = (value: unknown): value is string[] =>
      Array.isArray(value) && value.every((it) => typeof it === 'string')
    return this.field(name, 'a list of strings', fits) ?? []
  }

  /** Relative to the file that names it. */
  path(name: string): string | undefined {
    const path = this.text(name)
    return path && resolve(dirname(this.file ?? '.'), path)
  }

  /** A base64 field, decoded. */
  data(name: string): string | undefined {
    const data = this.text(name)
    return data && Buffer.from(data, 'base64').toString()
  }

  child(name: string): Entry | undefined {
    const fields = this.field(name, 'a mapping', isRecord)
    return fields && new Entry(fields, this.name, `${name} of the ${this.origin}`, this.file)
  }

  children(name: string): Entry[] {
    const items = this.field(name, 'a list', (value) => Array.isArray(value)) ?? []
    return items.map((fields) => new Entry(fields, this.name, `${name} of the ${this.origin}`, this.file))
  }

  /** The fields as they are. */
  raw(): Readonly<Record<string, unknown>> {
    return this.#fields
  }
}

/** As Kubernetes reads YAML: version 1.1 without dates and times, and a repeated key replaces the earlier. */
export function parseKubeconfig(text: string): Document {
  const isTime = (tag: Tags[number]): boolean =>
    typeof tag === 'object' && (tag.tag.endsWith(':timestamp') || tag.format === 'TIME')
  return parseDocument(text.replaceAll(/\r\n?/g, '\n'), {
    version: '1.1',
    uniqueKeys: false,
    logLevel: 'error',
    customTags: (tags) => tags.filter((tag) => !isTime(tag)),
  })
}

export type Section = 'cluster' | 'user' | 'context'

/** Kubeconfigs merged as kubectl merges them: the first to name a thing defines the whole of it. */
export class MergedConfig {
  currentContext: string | undefined
  readonly #sources: string[] = []
  readonly #entries: Record<Section, Map<string, Entry>> = {
    cluster: new Map(),
    user: new Map(),
    context: new Map(),
  }

  get source(): string {
    return this.#sources.join(', ')
  }

  addFile(path: string): void {
    const file = resolve(path)
    const document = parseKubeconfig(readConfigFile(file, 'the kubeconfig'))
    // The parser's messages quote the file's lines, and so its tokens.
    const [error] = document.errors.filter(({ code }) => code !== 'MULTIPLE_DOCS')
    const malformed = `The kubeconfig ${file} is not valid YAML or JSON`
    if (error) {
      const place = error.linePos ? ` at line ${error.linePos[0].line}, column ${error.linePos[0].col}` : ''
      throw new ConfigError(`${malformed}: ${error.code.toLowerCase().replaceAll('_', ' ')}${place}`)
    }
    let content: unknown
    try {
      content = document.toJS()
    } catch {
      throw new ConfigError(`${malformed}: an alias has no anchor, or expands too far`)
    }
    this.add(content, file)
  }

  /** `file` is absent for a config that is in memory. */
  add(content: unknown, file?: string): void {
    const source = file ?? 'the given KubeConfig'
    const root = new Entry(content, '', `kubeconfig ${source}`, file)
    this.#sources.push(source)
    this.currentContext ??= root.text('current-context')
    for (const section of ['cluster', 'user', 'context'] as const) {
      const seen = new Set<string>()
      for (const item of root.children(`${section}s`)) {
        const name = item.text('name') ?? ''
        if (seen.has(name))
          throw new ConfigError(`The kubeconfig ${source} has two ${section}s named "${name}"`)
        seen.add(name)
        if (this.#entries[section].has(name)) continue
        this.#entries[section].set(
          name,
          new Entry(item.raw()[section], name, `${section} "${name}" in ${source}`, file),
        )
      }
    }
  }

  names(section: Section): string {
    return [...this.#entries[section].keys()].map((name) => `"${name}"`).join(', ') || 'none'
  }

  entry(section: Section, name: string): Entry {
    const entry = this.#entries[section].get(name)
    if (entry) return entry
    throw new ConfigError(`There is no ${section} "${name}" in ${this.source}; it has ${this.names(section)}`)
  }
}
