// Pages describe their DOM with `h`, and `render` changes only what differs. So focus, selections
// and open stack traces outlast a refresh. Strings only ever become text.

const SVG = "http://www.w3.org/2000/svg";
/** Control characters other than tabs and line ends, and those that reorder the text around them. */
const UNSEEN = /\r(?!\n|$)|[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const described = new WeakMap();

/** `h("td.number", props, ...children)`. A child is a description, a string or a real node. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const hasProps = children[0]?.constructor === Object && !children[0].tag;
  const props = { ...(hasProps ? children.shift() : {}) };
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return { tag, props, children };
}

export function render(parent, ...children) {
  const old = [...parent.childNodes];
  const keyed = new Map(old.map((node) => [described.get(node)?.props.key, node]));
  const wanted = children.flat(Infinity).map((child, index) => {
    if (child instanceof Node) return child;
    if (!child?.tag) return text(old[index], child);
    const key = child.props.key;
    const candidate = key === undefined ? old[index] : keyed.get(key);
    keyed.delete(key);
    return element(parent, candidate, child);
  });
  const kept = new Set(wanted);
  for (const node of old) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** A real node that `render` leaves alone, for a part that draws itself. */
export function create(description) {
  const node = element(document.body, null, description);
  described.delete(node);
  return node;
}

function text(old, value) {
  const data = value == null || value === false ? "" : String(value).replace(UNSEEN, escaped);
  if (old?.nodeType !== Node.TEXT_NODE) return new Text(data);
  if (old.data !== data) old.data = data;
  return old;
}

/** As the daemons write it in their own logs. */
function escaped(character) {
  return `\\u{${character.charCodeAt(0).toString(16)}}`;
}

function element(parent, old, description) {
  const { tag, props, children } = description;
  const before = old && described.get(old);
  const fits = before?.tag === tag && before.props.key === props.key;
  const isSvg = tag === "svg" || parent.namespaceURI === SVG;
  const node = fits
    ? old
    : isSvg
      ? document.createElementNS(SVG, tag)
      : document.createElement(tag);
  const had = fits ? before.props : {};
  for (const name in { ...had, ...props }) {
    if (name !== "key" && had[name] !== props[name]) set(node, name, props[name]);
  }
  described.set(node, description);
  render(node, children);
  return node;
}

function set(node, name, value) {
  if (name.startsWith("on")) node[name] = value;
  else if (name === "first-open") node.open ||= value;
  else if (name.startsWith("--")) node.style.setProperty(name, value ?? null);
  else if (value == null || value === false) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? "" : value);
}
