// The list of classes: giving, creating, renaming, merging and deleting them.

import { $, button, counted, el, on } from "./dom.js";
import { NONE, project } from "./known.js";
import { classNamed, give } from "./labelling.js";
import { hint, question } from "./messages.js";
import { isBusy } from "./router.js";
import { reveal, selection, targets } from "./selection.js";
import { classMap } from "./store.js";
import { summary } from "./summary.js";
import { rename } from "./undoing.js";

export const classOfKey = (key) => [...classMap()].find(([, value]) => value.key === key)?.[0];
const countOf = (name) => new Map(summary.counts).get(name) ?? 0;

let drawn;
function draw() {
  const order = (key) => (key ? `1234567890${key}`.indexOf(key) : 11);
  const classes = [...classMap()].map(([name, { key }]) => ({ name, key, count: countOf(name) }))
    .sort((a, b) => order(a.key) - order(b.key));
  if (drawn === (drawn = JSON.stringify(classes))) return; // a redraw would swallow a click
  $("#classes").replaceChildren(...classes.map(({ name, key, count }) => el("li", {}, giver(name, key, "the selection"),
    el("a", { href: `#browse?${new URLSearchParams({ by: "class", value: name })}`, title: `Browse “${name}”` },
      count.toLocaleString("en")),
    Object.assign(button("Edit", () => edit(name), "quiet"), { ariaLabel: `Rename, merge or delete ${name}` }))));
  $("#viewer-classes").replaceChildren(...classes.map(({ name, key }) => giver(name, key, "this image or ring")));
  $("#names").replaceChildren(...classes.map(({ name }) => el("option", { value: name })));
}

/** Makes a button do as a key does. With the focus it would take Enter and Space too, and the second
 * half of a double click would label the next image. */
export const asKey = (node, action) => Object.assign(node,
  { onmousedown: (event) => event.preventDefault(), onclick: (event) => event.detail > 1 || isBusy() || action() });

const giver = (name, key, what) => asKey(el("button", { className: "give", value: name, title: project.counts ? `Mark “${name}”` : `Label ${what} “${name}”` },
  el("kbd", {}, key || " "), el("span", {}, name)), () => give(name));

function edit(old) {
  const form = $("#rename form");
  const closing = (action) => (event) => (event.preventDefault(), $("#rename").close(), action());
  form.querySelector("h2").textContent = `Rename “${old}”`;
  form.elements.name.value = old;
  form.elements.cancel.onclick = closing(() => {});
  form.elements.remove.onclick = closing(() => remove(old));
  form.onsubmit = closing(() => renameOrMerge(old, form.elements.name.value));
  $("#rename").showModal();
  form.elements.name.select();
}

async function renameOrMerge(old, typed) {
  const name = classNamed(typed) === old ? typed.normalize().trim() : classNamed(typed);
  const merge = classMap().has(name);
  if (!name || name === old) return;
  if (project.several && name === NONE) return hint(`“${NONE}” means that an image has no class. Choose another name.`);
  const text = `Its ${counted(countOf(old), "image")} will be labeled “${name}”, and “${old}” will be gone.`;
  if (merge && !(await question(`Merge “${old}” into “${name}”?`, text, "Merge"))) return;
  rename(old, name, merge);
}

async function remove(name) {
  const text = `Its ${counted(countOf(name), "image")} will ${project.several ? "lose this class" : "have no label"}. The images themselves stay.`;
  if (!(await question(`Delete “${name}”?`, countOf(name) ? text : "No image has this label.", "Delete"))) return;
  rename(name, "", false);
}

let opener = ""; // the N that opened the field, which may have been a name's first letter

export function startTyping(text, key = "") {
  const field = $("#viewer[open] .naming input") ?? $("#new-class input");
  if (!$("#viewer").open) reveal();
  field.focus({ preventScroll: true });
  [field.value, opener] = [text, key];
}

for (const form of document.querySelectorAll(".naming")) {
  const field = form.elements.name;
  field.onblur = () => (opener = "");
  form.onsubmit = (event) => {
    event.preventDefault();
    const [typed, whole] = [field.value, opener + field.value].map(classNamed);
    const name = typed && !classMap().has(typed) && classMap().has(whole) ? whole : typed;
    const cards = selection().length ? targets() : [];
    if (name && (isBusy() || cards.length < selection().length)) return field.select(); // the name waits for another Enter
    form.reset();
    field.blur();
    if (name) give(name, cards, { isTyped: true });
  };
}

on("changed", draw);
on("selected", () => {
  const count = selection().length;
  $("#new-class button").textContent = count && !project.counts ? `Label ${count}` : "Add"; // it says what it will do
});
