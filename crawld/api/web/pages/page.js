// Fetches the page again, and changes only what differs. So a selection, the focus and the place
// to which a table is scrolled all stay.

const PAUSE = 2000;
const silent = document.getElementById("silent");

// An element is known by its id, and any other node by its place among those of its kind.
function byKey(nodes) {
  const keyed = new Map();
  const seen = new Map();
  for (const node of nodes) {
    const kind = node.id ? `#${node.id}` : node.nodeName;
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    keyed.set(`${seen.get(kind)} ${kind}`, node);
  }
  return keyed;
}

function update(node, fresh, inUse) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.data = fresh.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const {name, value} of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  const old = byKey(node.childNodes);
  const children = [];
  for (const [key, child] of byKey(fresh.childNodes)) {
    const kept = old.get(key);
    if (kept) update(kept, child, inUse);
    old.delete(key);
    children.push(kept ?? child);
  }
  for (const gone of old.values()) gone.remove();
  arrange(node, children, inUse);
}

// Moving a node would lose its selection or focus, so the others are placed around such a one.
function arrange(parent, children, inUse) {
  if (!children.length) return;
  const fixed = Math.max(0, children.findIndex(child => child.contains(inUse)));
  if (children[fixed].parentNode !== parent) parent.prepend(children[fixed]);
  for (let place = fixed - 1; place >= 0; place--) {
    if (children[place].nextSibling !== children[place + 1]) children[place + 1].before(children[place]);
  }
  for (let place = fixed + 1; place < children.length; place++) {
    if (children[place - 1].nextSibling !== children[place]) children[place - 1].after(children[place]);
  }
}

async function refresh() {
  try {
    if (document.hidden) return;
    const response = await fetch(location.pathname, {signal: AbortSignal.timeout(10000)});
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.querySelector("main:has(#updated)");
    silent.hidden = Boolean(fresh);
    const selection = getSelection();
    const inUse = selection.isCollapsed ? document.activeElement : selection.anchorNode;
    if (fresh) update(document.querySelector("main"), fresh, inUse);
  } catch {
    silent.hidden = false;
  } finally {
    setTimeout(refresh, PAUSE);
  }
}

setTimeout(refresh, PAUSE);
