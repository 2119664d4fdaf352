import { peerNames, type Peer } from './peers.ts'
import { median, ranked, type Row, type ScenarioResult } from './results.ts'
import { figure } from './table.ts'

const panel = { width: 520, height: 140, labelWidth: 230, barWidth: 200, lineHeight: 20 }
const colourOf = (peer: Peer): string => (peer === 'keelson' ? '#0b6bcb' : '#9aa5b1')
const escape = (text: string): string =>
  text.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`)

/** An SVG with a panel of bars for each measure whose target is a ratio to a peer. Whiskers show the spread. */
export function chart(results: readonly ScenarioResult[]): string {
  const rows = results
    .flatMap((result) => result.rows)
    .filter((row) => row.targets?.some((target) => target.peer))
  const [width, height] = [2 * panel.width, Math.ceil(rows.length / 2) * panel.height + 10]
  const panels = rows.map((row, position) => {
    const [x, y] = [(position % 2) * panel.width + 12, Math.floor(position / 2) * panel.height + 22]
    return `<g transform="translate(${x} ${y})">${panelOf(row)}</g>`
  })
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="sans-serif" font-size="12" fill="#1f2933">`,
    '<title>Keelson beside its peers</title><rect width="100%" height="100%" fill="#fff"/>',
    ...panels,
    '</svg>\n',
  ].join('\n')
}

function panelOf(row: Row): string {
  const shown = peerNames.flatMap((peer) => ranked(row, peer).slice(0, peer === 'keelson' ? undefined : 1))
  const greatest = Math.max(...shown.flatMap(({ values }) => values)) || 1
  const scaled = (value: number): number => Math.round((value / greatest) * panel.barWidth)
  const bars = shown.map(({ peer, variant, values }, position) => {
    const [least, most] = [scaled(Math.min(...values)), scaled(Math.max(...values))]
    return `<g transform="translate(${panel.labelWidth} ${10 + position * panel.lineHeight})">
<text x="-6" y="11" text-anchor="end">${escape(variant ? `${peer}, ${variant}` : peer)}</text>
<rect width="${scaled(median(values))}" height="14" fill="${colourOf(peer)}"/>
<path d="M${least} 7H${most}" stroke="#1f2933"/><text x="${most + 5}" y="11">${figure(median(values))}</text></g>`
  })
  const better = row.higherIsBetter ? 'more' : 'less'
  return `<text><tspan font-weight="bold">${escape(row.name)}</tspan> (${escape(row.unit)}; ${better} is better)</text>${bars.join('')}`
}
