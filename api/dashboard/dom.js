// Views describe the page with `h`, and `patch` changes only what differs, so focus, selection and typing
// survive each refresh. A string always becomes a text node: nothing here parses markup.

const SVG_TAGS = new Set(["svg", "path"]);
const PROPERTIES = new Set(["value", "checked", "indeterminate"]);

class Description {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

// An absent child still holds its place, so that its siblings keep theirs.
const flatten = (children) =>
  children.flat(Infinity).map((child) => (child instanceof Description ? child : `${child === false ? "" : (child ?? "")}`));

// h("a.button", { href }, "Open"). The props are optional. Besides attributes they may be `key` (identity in
// a list), `style` (an object), `on…` (a listener) and `onpatched` (given the element after each change).
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const props = rest[0]?.constructor === Object ? { ...rest.shift() } : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return new Description(tag, props, flatten(rest));
}

const described = new WeakMap();

function setProp(element, name, value) {
  if (name === "style") {
    for (const [property, text] of Object.entries(value ?? {})) element.style.setProperty(property, text);
  } else if (name.startsWith("on") || PROPERTIES.has(name)) {
    element[name] = value ?? null;
  } else if (value === null || value === undefined || value === false) {
    element.removeAttribute(name);
  } else if (name !== "key") {
    element.setAttribute(name, value === true ? "" : value);
  }
}

function update(node, wanted) {
  const old = described.get(node);
  if (old === wanted) return;
  described.set(node, wanted);
  if (typeof wanted === "string") {
    node.data = wanted;
    return;
  }
  patchChildren(node, wanted.children);
  for (const name in { ...old?.props, ...wanted.props }) {
    if (old?.props[name] !== wanted.props[name]) setProp(node, name, wanted.props[name]);
  }
  wanted.props.onpatched?.(node);
}

function create({ tag }) {
  if (!tag) return document.createTextNode("");
  return SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

const identity = (description, index) => description.props?.key ?? index;

function patchChildren(parent, children) {
  const existing = new Map([...parent.childNodes].map((node, index) => [identity(described.get(node), index), node]));
  const nodes = children.map((child, index) => {
    const node = existing.get(identity(child, index));
    if (!node || described.get(node).tag !== child.tag) return create(child);
    existing.delete(identity(child, index));
    return node;
  });
  for (const unused of existing.values()) unused.remove();
  let next = parent.firstChild;
  nodes.forEach((node, index) => {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    update(node, children[index]);
  });
}

// `parent` must hold nothing but what earlier calls put there.
export function patch(parent, ...children) {
  patchChildren(parent, flatten(children));
}
