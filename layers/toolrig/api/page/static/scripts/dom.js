// Elements are built node by node. No string is ever parsed as HTML, and the page's CSP forbids it.

export const byId = (id) => document.getElementById(id);

/** `el("p.hint", { id }, "text", child)`. A name that starts with "on" is a listener; empty values are skipped. */
export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

export function button(classes, onclick, ...children) {
  return el(`button.${classes}`, { type: "button", onclick }, children);
}

// Safari ends a composition before the keydown of the Enter that ended it; only keyCode 229 tells.
export const belongsToIme = (keydown) => keydown.isComposing || keydown.keyCode === 229;

let lastId = 0;
export const newId = () => `id-${++lastId}`;

/** Says something to screen readers only. */
export function announce(text) {
  const line = el("p", {}, text);
  byId("announcer").append(line);
  setTimeout(() => line.remove(), 10_000);
}
