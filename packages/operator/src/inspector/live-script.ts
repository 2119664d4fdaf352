/**
 * Runs in the browser. It fetches the page again each second and changes only the nodes that differ, so
 * that focus, selection and open details stay. The pages work without it.
 */
export const LIVE_SCRIPT = `
const form = document.querySelector('form')
let asked = 0

function update(node, next) {
  if (node.isEqualNode(next)) return
  if (node.nodeName !== next.nodeName) return node.replaceWith(next)
  if (node.nodeType !== Node.ELEMENT_NODE) return void (node.data = next.data)
  for (const name of node.getAttributeNames()) if (name !== 'open' && !next.hasAttribute(name)) node.removeAttribute(name)
  for (const { name, value } of next.attributes) node.setAttribute(name, value)
  const [have, want] = [[...node.childNodes], [...next.childNodes]]
  want.forEach((child, at) => (have[at] ? update(have[at], child) : node.append(child)))
  for (const extra of have.slice(want.length)) extra.remove()
}

async function refresh() {
  const turn = ++asked
  const text = await fetch(location.href, { signal: AbortSignal.timeout(10000) }).then((it) => it.text()).catch(() => '')
  if (turn !== asked) return
  const page = new DOMParser().parseFromString(text, 'text/html')
  const main = page.querySelector('main')
  document.querySelector('#offline').hidden = !!main
  if (!main) return
  document.title = page.title
  update(document.querySelector('main'), main)
}

form.addEventListener('input', () => {
  const url = '/objects?' + new URLSearchParams(new FormData(form))
  history[location.pathname === '/objects' ? 'replaceState' : 'pushState'](null, '', url)
  refresh()
})
addEventListener('popstate', () => location.reload())
addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.target === form.q) return
  event.preventDefault()
  form.q.select()
})

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, 1000))
  if (document.querySelector('#live').checked && !document.hidden && getSelection().type !== 'Range') await refresh()
}
`
