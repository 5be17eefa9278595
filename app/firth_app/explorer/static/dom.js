// DOM construction. A string always becomes a text node, so a word is never parsed as markup.

/**
 * Create an HTML element, as in `h("a.word", {href, onclick}, "text", [children])`. Attributes and children that are
 * null or false are omitted.
 */
export const h = (name, ...args) => buildElement((tag) => document.createElement(tag), name, args);

/** Create an SVG element, with the same arguments as `h`. */
export const svg = (name, ...args) =>
  buildElement((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), name, args);

/** Replace the children of `element`, and return it. Nested arrays are flattened. */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return element;
}

const isPresent = (value) => value != null && value !== false;

function buildElement(create, name, args) {
  const [tag, ...classes] = name.split(".");
  const element = create(tag);
  const attributes = args[0]?.constructor === Object ? args.shift() : {};
  for (const [key, value] of Object.entries(attributes).filter(([, value]) => isPresent(value))) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") for (const property in value) element.style.setProperty(property, value[property]);
    else element.setAttribute(key, value === true ? "" : value);
  }
  element.classList.add(...classes);
  return setChildren(element, args);
}
