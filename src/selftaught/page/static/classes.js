// The list of classes: giving, creating, renaming, merging and deleting them.

import { $, button, counted, el, on } from "./dom.js";
import { NONE, project } from "./known.js";
import { classNamed, give, rename } from "./labelling.js";
import { hint, question } from "./messages.js";
import { afresh, isBusy } from "./router.js";
import { selection, targets } from "./selection.js";
import { classMap } from "./store.js";
import { summary } from "./summary.js";

export const classOfKey = (key) => [...classMap()].find(([, value]) => value.key === key)?.[0];
const countOf = (name) => new Map(summary.counts).get(name) ?? 0;

let drawn;
function draw() {
  const order = (key) => (key ? `1234567890${key}`.indexOf(key) : 11);
  const classes = [...classMap()].map(([name, { key }]) => ({ name, key, count: countOf(name) }))
    .sort((a, b) => order(a.key) - order(b.key));
  if (drawn === (drawn = JSON.stringify(classes))) return; // a redraw would swallow a click
  $("#classes").replaceChildren(...classes.map(({ name, key, count }) => el("li", {},
    el("button", { className: "give", title: `Label the selection “${name}”`, onclick: (event) => press(event, name),
      onmousedown: (event) => event.preventDefault() }, // with the focus, it would take Enter and Space too
      el("kbd", {}, key || " "), el("span", {}, name)),
    el("a", { href: `#browse?${new URLSearchParams({ by: "class", value: name })}`, title: `Browse “${name}”` },
      count.toLocaleString("en")),
    Object.assign(button("Edit", () => edit(name), "quiet"), { ariaLabel: `Rename, merge or delete ${name}` }))));
  $("#names").replaceChildren(...classes.map(({ name }) => el("option", { value: name })));
}

/** The second half of a double click would label the next image too. */
const press = (event, name) => event.detail > 1 || isBusy() || give(name);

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
  afresh();
}

async function remove(name) {
  const text = `Its ${counted(countOf(name), "image")} will ${project.several ? "lose this class" : "have no label"}. The images themselves stay.`;
  if (!(await question(`Delete “${name}”?`, countOf(name) ? text : "No image has this label.", "Delete"))) return;
  rename(name, "", false);
  afresh();
}

for (const form of document.querySelectorAll(".naming")) {
  form.onsubmit = (event) => {
    event.preventDefault();
    const name = classNamed(form.elements.name.value);
    form.reset();
    form.elements.name.blur();
    if (name) give(name, selection().length && !isBusy() ? targets() : [], { isTyped: true });
  };
}

on("changed", draw);
on("selected", () => {
  const count = selection().length;
  $("#new-class button").textContent = count ? `Label ${count}` : "Add"; // it says what it will do
});
