// Building elements. Strings become text nodes, so names are never read as HTML.

export const $ = (selector) => document.querySelector(selector);

export function el(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("aria-") || name === "list") node.setAttribute(name, value);
    else node[name] = value;
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const button = (text, onclick, className = "") =>
  el("button", { type: "button", onclick, className }, text);

export const percent = (share) => `${Math.round(100 * share)}%`;

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const announce = (name) => document.dispatchEvent(new Event(name));
export const on = (name, listener) => document.addEventListener(name, listener);

export const empty = (...text) => el("p", { className: "empty" }, ...text);
export const actions = (...children) => el("p", { className: "actions" }, ...children);
export const heading = (title, text) => el("div", { className: "heading" }, el("h2", {}, title), el("p", {}, text));
export const onward = (text, action) => Object.assign(button(text, action, "primary"), { id: "onward", title: "Shift+Enter" });
