// Drawing a view again without disturbing its reader: only what differs is touched.
// An element that stays takes the new one's handlers, so a handler must find the elements that it
// works on from its event, and not from variables.

const HANDLERS = ["onclick", "onchange", "oninput", "onkeydown"];

// A row follows its name when the order changes.
const identity = (node) => key(node.nodeName, node.id, node.classList?.[0],
  node.nodeName === "TR" ? node.querySelector("th.name")?.textContent : "");

function patchChildren(parent, fresh) {
  const spare = new Map();
  for (const node of parent.childNodes) {
    const own = identity(node);
    (spare.get(own) ?? spare.set(own, []).get(own)).push(node);
  }
  const wanted = fresh.map((node) => patch(spare.get(identity(node))?.shift(), node));
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function patch(old, fresh) {
  if (!old) return fresh;
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  if (old.matches(".chart")) return patchChart(old, fresh);
  for (const name of distinct([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value == null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) if (old[name] !== fresh[name]) old[name] = fresh[name];
  const { value, checked } = fresh;
  patchChildren(old, [...fresh.childNodes]);
  if (old.matches("input")) old.checked = checked;
  // What is being typed is newer than the link that the view was made from.
  const isTyping = old.type === "search" && old === document.activeElement;
  if (old.matches("input, select") && !isTyping && old.value !== value) old.value = value;
  return old;
}

function patchChart(old, fresh) {
  const drawn = old.layout && JSON.stringify(old.describe());
  old.describe = fresh.describe;
  old.style.height = fresh.style.height;
  old.setAttribute("aria-label", fresh.getAttribute("aria-label"));
  if (drawn && drawn !== JSON.stringify(old.describe())) draw(old, old.describe());
  return old;
}

// A node that is moved loses the focus and the selection, so both are given back.
function patchView(view, content) {
  const [focused, selection] = [document.activeElement, getSelection()];
  const { anchorNode, anchorOffset, focusNode, focusOffset, isCollapsed } = selection;
  const selected = String(selection);
  patchChildren(view, content);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  const holds = (node, offset) =>
    node.isConnected && offset <= (node.length ?? node.childNodes.length);
  if (isCollapsed || String(selection) === selected) return;
  if (holds(anchorNode, anchorOffset) && holds(focusNode, focusOffset)) {
    selection.setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
  }
}
