export const STYLE = `
:root {
  color-scheme: light dark;
  --page: light-dark(#f6f7f9, #0f1318);
  --card: light-dark(#fff, #171c23);
  --line: light-dark(#dfe3e8, #2a323c);
  --text: light-dark(#1b232c, #e2e7ed);
  --faint: light-dark(#626d79, #93a0ad);
  --link: light-dark(#0b5cc4, #74b2ff);
  --good: light-dark(#14733a, #5fd08a);
  --wait: light-dark(#8a5a00, #e8b64c);
  --bad: light-dark(#bd2424, #ff8a82);
}
* { box-sizing: border-box }
body { margin: 0; background: var(--page); color: var(--text); font: 14px/1.5 system-ui, sans-serif }
a { color: var(--link); text-decoration: none }
a:hover { text-decoration: underline }
header { display: flex; flex-wrap: wrap; gap: 8px 24px; align-items: center; position: sticky; top: 0;
  padding: 10px max(20px, 50% - 580px); background: var(--card); border-bottom: 1px solid var(--line) }
header .name { color: inherit; font-size: 16px; font-weight: 600 }
header .name span { margin-left: 6px; font-size: 13px; font-weight: 400 }
header nav, .pages { display: flex; gap: 16px }
header form { margin-left: auto }
input[type=search] { width: 260px; padding: 5px 10px; border: 1px solid var(--line); border-radius: 6px;
  background: var(--page); color: inherit; font: inherit }
main { max-width: 1200px; margin: auto; padding: 0 20px 40px }
h1 { margin: 22px 0 4px; font-size: 22px; font-weight: 600; overflow-wrap: anywhere }
h1 .faint { font-weight: 400 }
h1 + p { margin: 0 0 14px }
h2 { margin: 22px 0 8px; font-size: 15px }
h2 a { margin-left: 8px; font-size: 13px; font-weight: 400 }
h3 { margin: 8px 0 2px; font-size: 13px }
.table, .empty, #summary { background: var(--card); border: 1px solid var(--line); border-radius: 8px }
.table { overflow-x: auto }
.empty, #summary { margin: 0; padding: 12px 14px }
#summary p { margin: 2px 0 }
#summary .message { margin-bottom: 8px; max-width: none; font-size: 14px }
table { width: 100%; border-collapse: collapse }
th, td { padding: 7px 14px; text-align: left; vertical-align: baseline }
th { color: var(--faint); font-size: 12px; font-weight: 600; white-space: nowrap }
td { border-top: 1px solid var(--line) }
td a { display: inline-block; width: max-content; max-width: 56ch; overflow-wrap: anywhere }
.number { text-align: right; font-variant-numeric: tabular-nums }
.number, time { white-space: nowrap }
.faint, .empty, summary { color: var(--faint) }
.message, pre { font: 12.5px/1.5 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere }
.message { min-width: 28ch; max-width: 64ch; unicode-bidi: plaintext }
.badge + .message { margin-top: 4px }
.brief { display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 2; overflow: hidden }
summary { margin-top: 6px; cursor: pointer }
.badge { padding: 2px 9px; border-radius: 11px; font-size: 12px; font-weight: 600; white-space: nowrap;
  color: var(--faint); background: color-mix(in srgb, currentColor 13%, transparent) }
h1 .badge { margin-left: 6px; font-size: 13px; vertical-align: 3px }
.ok, .success, .synced, .exists { color: var(--good) }
.pending, .absent, .slowed, .reconnecting, .interrupted { color: var(--wait) }
.failing, .error, .terminal, .unavailable { color: var(--bad) }
.running, .queued, .syncing { color: var(--link) }
.tabs { display: flex; flex-wrap: wrap; gap: 6px; margin: 12px 0 }
.tabs a { padding: 3px 12px; border: 1px solid transparent; border-radius: 15px }
.tabs [aria-current=true] { border-color: var(--line); background: var(--card); color: inherit; font-weight: 600 }
.pages { justify-content: center; margin-top: 14px }
#offline { margin: 0; padding: 6px; background: var(--bad); color: var(--card); text-align: center }
`
