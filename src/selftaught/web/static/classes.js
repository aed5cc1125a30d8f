// The list of classes: their buttons, and renaming, merging and deleting them.

import { NONE } from "./annotation.js";
import { $, button, counted, el, on } from "./dom.js";
import { classNamed } from "./field.js";
import { rename } from "./history.js";
import { hint, question } from "./messages.js";
import { classMap } from "./store.js";
import { summary } from "./summary.js";
import { task } from "./task.js";

const isDigit = (key) => /^\d$/.test(key);

/** Returns the class that a digit gives, if any. */
export const classOfKey = (key) => isDigit(key) && [...classMap()].find(([, value]) => value.key === key)?.[0];
const countOf = (name) => new Map(summary.counts).get(name) ?? 0;

let drawn;
function draw() {
  if (!task) return;
  const order = (key) => (key ? `1234567890${key}`.indexOf(key) : 11);
  const classes = [...classMap()].map(([name, { key }]) => ({ name, key: isDigit(key) ? key : "", count: countOf(name) }))
    .sort((a, b) => order(a.key) - order(b.key));
  if (drawn === (drawn = JSON.stringify([classes, task.activeClass?.()]))) return; // a redraw would swallow a click
  $("#classes").replaceChildren(...classes.map(({ name, key, count }) => el("li", {}, classButton(name, key),
    el("a", { href: `#browse?${new URLSearchParams({ by: "class", value: name })}`, title: `Browse “${name}”` },
      count.toLocaleString("en")),
    Object.assign(button("Edit", () => edit(name), "quiet"), { ariaLabel: `Rename, merge or delete ${name}` }))));
  $("#viewer-classes").replaceChildren(...classes.map(({ name, key }) => classButton(name, key)));
  $("#names").replaceChildren(...classes.map(({ name }) => el("option", { value: name })));
}

function classButton(name, key) {
  const node = el("button", { className: "give", value: name, title: task.help.classButton(name) }, el("kbd", {}, key || " "), el("span", {}, name));
  if (task.activeClass) {
    node.ariaPressed = String(name === task.activeClass());
    node.style.setProperty("--colour", task.colourOf(name));
  }
  return node;
}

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
  if (task.noneText && name === NONE) return hint(`“${NONE}” means that an image has no class. Choose another name.`);
  const text = `Its ${counted(countOf(old), "image")} will be labeled “${name}”, and “${old}” will be gone.`;
  if (merge && !(await question(`Merge “${old}” into “${name}”?`, text, "Merge"))) return;
  rename(old, name, merge);
}

async function remove(name) {
  const text = `Its ${counted(countOf(name), "image")} will ${task.help.deletedClass}. The images themselves stay.`;
  if (!(await question(`Delete “${name}”?`, countOf(name) ? text : "No image has this label.", "Delete"))) return;
  rename(name, "", false);
}

on("changed", draw);
