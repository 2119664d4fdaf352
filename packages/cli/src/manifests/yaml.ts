import { Document, isScalar, Scalar, visit } from 'yaml'

/** YAML 1.1 reads these as line breaks, or refuses them, unless they are escaped. */
const UNSAFE = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g
const WORD = /^[\w./*-]{0,40}$/

function documentOf(value: object): string {
  const document = new Document(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false })
  visit(document, {
    Seq(_, node) {
      node.flow =
        node.items.length <= 8 && node.items.every((it) => isScalar(it) && WORD.test(String(it.value)))
    },
    Scalar(_, node) {
      // Kubernetes takes more texts for numbers than either version of YAML does, but none starts with a letter.
      const isRisky =
        typeof node.value === 'string' && (!/^[A-Za-z/]/.test(node.value) || node.value.match(UNSAFE))
      if (isRisky) node.type = Scalar.QUOTE_DOUBLE
    },
  })
  return document
    .toString({ lineWidth: 0, flowCollectionPadding: false, doubleQuotedAsJSON: true })
    .replaceAll(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

/** YAML that kubectl reads back as exactly these values. */
export function toYaml(values: readonly object[]): string {
  return values.map((value) => `---\n${documentOf(JSON.parse(JSON.stringify(value)) as object)}`).join('')
}
