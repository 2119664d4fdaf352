/** The base of every error that Keelson raises. */
export class KeelsonError extends Error {
  constructor(message?: string, options?: ErrorOptions) {
    super(message, options)
    this.name = new.target.name
  }
}

/** An option or argument that can never work. Nothing was sent or changed. */
export class UsageError extends KeelsonError {}

/** Bytes from the server that are not the JSON they should be, or are past a limit. */
export class WireError extends KeelsonError {}

export interface FieldIssue {
  /** Such as `spec.ports[0].name`. */
  readonly path: string
  readonly message: string
}

/** An object that its kind's schema rejects. */
export class InvalidObjectError extends KeelsonError {
  /** The kind and name, such as `Website shop/front`. */
  readonly object: string
  readonly issues: readonly FieldIssue[]

  constructor(object: string, issues: readonly FieldIssue[]) {
    const shown = issues.slice(0, 5).map(({ path, message }) => `${path}: ${message}`)
    if (issues.length > shown.length) shown.push(`and ${issues.length - shown.length} more`)
    super(`${object} does not fit its schema: ${shown.join('; ')}`)
    this.object = object
    this.issues = issues
  }
}

/** Refuses an option that is not in `known`, since a misspelt one would silently do nothing. */
export function checkOptions(where: string, options: object, known: readonly string[]): void {
  if (typeof options !== 'object' || options === null)
    throw new UsageError(`${where} needs an options object`)
  for (const option of Object.keys(options)) {
    if (!known.includes(option)) {
      throw new UsageError(`${where} has no option "${option}"; it takes ${known.join(', ')}`)
    }
  }
}
