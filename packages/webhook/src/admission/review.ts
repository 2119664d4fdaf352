import {
  cloneJson,
  editsAsPatch,
  fieldAt,
  fieldsEqual,
  type InvalidObjectError,
  isKindSet,
  isRecord,
  isSecret,
  KeelsonError,
  parseJson,
  stringifyJson,
  type Unstructured,
  UsageError,
  WireError,
} from 'keelson/decoder'
import { type AdmissionRequest, type AdmissionWebhook, Denied } from './definition.ts'
import { Call, type Surroundings, type View, viewOf, type WireRequest } from './request.ts'

/** A handler's time ends this long before the API server's, so that `failurePolicy: 'Ignore'` cannot admit. */
const ANSWER_MARGIN = 300

class OutOfTime extends KeelsonError {}

/** What the API server rewrites by itself on any update. */
const BOOKKEEPING = new Set(['finalizers', 'managedFields', 'resourceVersion', 'generation'])

function sameBut(a: object, b: object, mayDiffer: (field: string) => boolean): boolean {
  return [...Object.keys(a), ...Object.keys(b)].every((field) => mayDiffer(field) || fieldsEqual(a, b, field))
}

/** One request, from the handler's arguments to the answer. */
class Review {
  readonly #webhook: AdmissionWebhook
  readonly #wire: WireRequest
  readonly #call: Call
  #view: View | undefined
  #draft: Unstructured | undefined

  constructor(webhook: AdmissionWebhook, wire: WireRequest, surroundings: Surroundings) {
    this.#webhook = webhook
    this.#wire = wire
    this.#call = new Call(webhook, wire, surroundings)
  }

  /** Takes no turn of the event loop unless the handler does. */
  answer(): string | Promise<string> {
    try {
      const began = performance.now()
      const returned = this.#invoke()
      if (typeof (returned as PromiseLike<unknown> | undefined)?.then !== 'function')
        return this.#admit(returned)
      return this.#inTime(returned, began)
        .then((value) => this.#admit(value))
        .catch((error: unknown) => this.#refuse(error))
    } catch (error) {
      return this.#refuse(error)
    }
  }

  #invoke(): unknown {
    const { subject, type, handler, exactly } = this.#webhook
    const { object, oldObject } = this.#wire
    const sent = (object ?? oldObject)!
    if (
      !isKindSet(subject) &&
      (sent.kind !== subject.kind || (!exactly && sent.apiVersion !== subject.apiVersion))
    )
      throw new UsageError(`It is for ${subject.gvk}, but its configuration sends it another kind`)
    // A mutator's patch is made against the object as it came, so that must stay as it is.
    const view = (this.#view = object
      ? viewOf(subject, type === 'mutating' ? cloneJson(object) : object)
      : this.#call.oldView!)
    if (type === 'validating' && view.invalid && this.#isAtFault(view.invalid))
      throw this.#invalid(view.invalid)
    if (type === 'mutating' && object) {
      this.#draft = cloneJson(view.object)
      if (isSecret(object)) this.#call.noteSecret(this.#draft)
    }
    return handler(
      (this.#draft ?? view.object) as never,
      this.#call as AdmissionRequest as AdmissionRequest<never>,
    )
  }

  /** An object that is stored broken may be deleted, and changed in the parts that are not broken. */
  #isAtFault({ issues }: InvalidObjectError, object = this.#view!.object): boolean {
    if (this.#wire.operation === 'DELETE') return false
    const old = this.#call.oldObject
    return !old || issues.some(({ path }) => !fieldsEqual(object, old, /^\w+/.exec(path)![0]))
  }

  /** Whether this is a step in deleting an object that is stored broken, which no handler can be ready for. */
  #isClearingAway(): boolean {
    const [view, old] = [this.#view, this.#call.oldView]
    if (!view || !old?.invalid) return false
    return (
      sameBut(view.object, old.object, (field) => field === 'metadata') &&
      sameBut(view.object.metadata, old.object.metadata, (field) => BOOKKEEPING.has(field))
    )
  }

  #invalid(error: InvalidObjectError): Denied {
    return new Denied(error.message, { code: 422 })
  }

  async #inTime(returned: unknown, began: number): Promise<unknown> {
    const allowed = this.#webhook.timeoutSeconds * 1000 - ANSWER_MARGIN
    const { promise, reject } = Promise.withResolvers<never>()
    const timer = setTimeout(
      () => {
        const error = new OutOfTime(`The handler did not finish in ${allowed} ms`)
        reject(error)
        this.#call.abort(error)
      },
      Math.max(0, began + allowed - performance.now()),
    )
    try {
      return await Promise.race([returned, promise])
    } finally {
      clearTimeout(timer)
    }
  }

  #admit(returned: unknown): string {
    if (returned instanceof Error) throw returned
    if (isRecord(returned) && returned['allowed'] === false)
      throw new UsageError('A handler refuses by throwing Denied, not by returning { allowed: false }')
    const [draft, view] = [this.#draft, this.#view!]
    if (!draft) {
      if (returned === false) throw new Denied('The request is not allowed')
      return this.#respond('"allowed":true')
    }
    const stored = this.#wire.object!
    const patch = editsAsPatch(stored, view.object, draft)
    if (patch.length === 0 && returned !== draft && typeof fieldAt(returned, 'apiVersion') === 'string')
      throw new UsageError(
        'mutating() needs a function that changes the draft in place, not one that returns a copy',
      )
    // A mutator may be what fills in a required field, so the schema has its say only now.
    const edited = view.invalid && viewOf(this.#webhook.subject, cloneJson(draft))
    if (edited?.invalid && this.#isAtFault(edited.invalid, edited.object)) throw this.#invalid(edited.invalid)
    if (patch.length === 0) return this.#respond('"allowed":true')
    const encoded = Buffer.from(stringifyJson(patch, stored)).toString('base64')
    return this.#respond(`"allowed":true,"patchType":"JSONPatch","patch":"${encoded}"`)
  }

  #refuse(error: unknown): string {
    if (error instanceof Denied) return this.#deny(error)
    // A failed read or a timeout is no excuse. fetch() fails with a TypeError too, but one that has a cause.
    const isOfShape = error instanceof TypeError && error.cause === undefined
    if (isOfShape && this.#isClearingAway()) {
      this.#call.warn(`Not checked, as ${this.#call.oldView!.invalid!.message}`)
      return this.#respond('"allowed":true')
    }
    const invalid = this.#view?.invalid
    if (isOfShape && invalid) return this.#deny(this.#invalid(invalid))
    this.#call.log.error({ err: this.#call.scrubError(error) }, 'A webhook failed, so the request was denied')
    const what = error instanceof OutOfTime ? 'timed out' : 'failed'
    return this.#deny({ code: 500, message: `The webhook ${what}; the operator's log has the cause` })
  }

  #deny({ code, message }: { code: number; message: string }): string {
    const status = {
      code: Number.isInteger(code) && code >= 400 && code < 600 ? code : 403,
      message: this.#call.scrub(message),
    }
    return this.#respond(`"allowed":false,"status":${JSON.stringify(status)}`)
  }

  #respond(verdict: string): string {
    const { warnings } = this.#call
    const warned =
      warnings.length > 0 ? `,"warnings":${JSON.stringify(warnings.map((it) => this.#call.scrub(it)))}` : ''
    const uid = JSON.stringify(this.#wire.uid)
    return `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":${uid},${verdict}${warned}}}`
  }
}

/** The answer to an AdmissionReview. Throws `WireError` if `body` is not one. */
export function admit(
  webhook: AdmissionWebhook,
  body: string,
  surroundings: Surroundings,
): string | Promise<string> {
  const wire = (parseJson(body) as { request?: WireRequest } | null)?.request
  if (typeof wire?.uid !== 'string' || !isRecord(wire.object ?? wire.oldObject))
    throw new WireError('Expected an AdmissionReview with a request')
  return new Review(webhook, wire, surroundings).answer()
}
