import type { Needs } from './messages.ts'

/** The cluster on which an operator is tried. */
export interface Stage extends AsyncDisposable {
  readonly local: boolean
  /** Tells the `KUBECONFIG` that reaches it. If this fails, no save can help. */
  open(needs: Needs): Promise<string>
  /** Gives it what the module needs now. */
  prepare(needs: Needs): Promise<void>
  /** The start of a kubectl command for it, or what to run before one. */
  readonly kubectl: string
}
