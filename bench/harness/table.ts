import { peerNames } from './peers.ts'
import { median, ranked, type Row, type ScenarioResult, type Series, type Target } from './results.ts'

const digits = new Intl.NumberFormat('en', {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: 'morePrecision',
})
export const figure = (value: number): string => digits.format(value)

/** A Markdown table per scenario. Each of Keelson's variants has a line, beside each peer's, the best first. */
export function tables(results: readonly ScenarioResult[]): string {
  const sections = results.map(({ scenario, rows, notes, seconds }) => {
    const peers = peerNames.filter(
      (peer) => peer !== 'keelson' && rows.some((row) => ranked(row, peer).length > 0),
    )
    const header = ['Measure', 'keelson', ...peers, 'Against the target']
    const lines = rows.flatMap((row) => {
      const ours = row.series.filter(({ peer }) => peer === 'keelson')
      return (ours.length > 0 ? ours : [undefined]).map((series) => [
        `${row.name} (${row.unit})`,
        cell(series),
        ...peers.map((peer) => ranked(row, peer).map(cell).join('<br>')),
        series ? (row.targets ?? []).map((target) => verdict(row, series, target)).join('<br>') : '',
      ])
    })
    const table = [header, header.map(() => '---'), ...lines].map((cells) => `| ${cells.join(' | ')} |`)
    return [`### ${scenario} (ran ${Math.round(seconds)} s)`, table.join('\n'), ...notes].join('\n\n')
  })
  const conditions = [...Map.groupBy(results, (result) => result.conditions)].map(
    ([text, group]) => `- ${group.map(({ scenario }) => scenario).join(', ')}: ${text}`,
  )
  return `${['Figures are medians, with the least and the greatest in brackets.', ...sections, conditions.join('\n')].join('\n\n')}\n`
}

function cell(series: Series | undefined): string {
  if (!series) return ''
  const { values, variant } = series
  const spread = values.length > 1 ? ` (${figure(Math.min(...values))}–${figure(Math.max(...values))})` : ''
  return `${figure(median(values))}${spread}${variant ? `, ${variant}` : ''}`
}

function verdict(row: Row, ours: Series, { peer, variant, is, bound }: Target): string {
  const judge = (value: number): string =>
    ({ '<': value < bound, '≤': value <= bound, '≥': value >= bound })[is] ? 'met' : '**missed**'
  const value = median(ours.values)
  if (!peer) return `${is} ${bound}: ${judge(value)}`
  const name = variant ? `${peer}, ${variant}` : peer
  const theirs = ranked(row, peer).find((series) => !variant || series.variant === variant)
  if (!theirs) return `${name} was not run`
  const ratio = value / median(theirs.values)
  return `${ratio.toFixed(2)}× ${name} (${is} ${bound}): ${judge(ratio)}`
}
