// The list of classes: their keys, and creating, renaming and merging them.

import { advance, mark, remember, selection } from "./cards.js";
import { $, button, counted, el } from "./dom.js";
import { ask, flush, showTrouble, store, stored } from "./server.js";

const KEYS = [..."1234567890"];
// In the order in which they were met, so that a new class never takes another's key.
let names = stored("classes", []);
let created = new Set(); // those that have no label yet
let counts = new Map();

export const classNames = () => names;
export const labeledClasses = () => counts.size;
export const classOfKey = (key) => names.find((name) => keyOf(name) === key);

function keyOf(name) {
  const areDigits = names.every((each) => KEYS.includes(each));
  return areDigits ? name : KEYS[names.indexOf(name)];
}

export function give(name, cards = selection()) {
  name = name.normalize().trim().replace(/\s+/g, " ");
  if (!name) return;
  if (name.length > 1) name = names.find((each) => each.toLowerCase() === name.toLowerCase()) ?? name;
  if (!names.includes(name)) names.push(name);
  created.add(name);
  mark(cards, () => name);
  if (cards.length) advance(cards);
  draw();
}

export async function refreshClasses() {
  const summary = await ask("summary");
  counts = new Map(summary.classes);
  names = [...new Set([...names, ...counts.keys()])].filter((name) => counts.has(name) || created.has(name));
  $("#progress").textContent = `${summary.labeled.toLocaleString("en")} of ${counted(summary.images, "image")} labeled`;
  $("#notices").replaceChildren(...summary.notices.map((text) => el("p", {}, text)));
  draw();
}

function draw() {
  store("classes", names);
  $("#classes").replaceChildren(...names.map((name) => el("li", {},
    el("button", { className: "give", title: `Label the selection “${name}”`, onclick: () => give(name) },
      el("kbd", {}, keyOf(name) ?? " "), el("span", {}, name)),
    el("a", { href: `#browse/class/${encodeURIComponent(name)}`, title: `Browse “${name}”` },
      (counts.get(name) ?? 0).toLocaleString("en")),
    Object.assign(button("Edit", () => askForName(name), "quiet"), { ariaLabel: `Rename or merge ${name}` }))));
  $("#names").replaceChildren(...names.map((value) => el("option", { value })));
}

function askForName(old) {
  const form = $("#rename form");
  form.querySelector("h2").textContent = `Rename “${old}”`;
  form.elements.name.value = old;
  form.querySelector("[type=button]").onclick = () => $("#rename").close();
  form.onsubmit = (event) => {
    event.preventDefault();
    $("#rename").close();
    rename(old, form.elements.name.value.trim()).catch((error) => showTrouble(error.message));
  };
  $("#rename").showModal();
  form.elements.name.select();
}

async function rename(old, name) {
  await flush();
  remember(Promise.resolve((await ask("rename", { old, new: name })).undo));
  names = names.includes(name) ? names : names.map((each) => (each === old ? name : each));
  created.add(name).delete(old);
  document.dispatchEvent(new Event("stale"));
}

$("#new-class").onsubmit = (event) => {
  event.preventDefault();
  give(event.target.elements.name.value);
  event.target.reset();
};

// The button says what it will do.
document.addEventListener("selected", () => {
  const count = selection().length;
  $("#new-class button").textContent = count ? `Label ${count}` : "Add";
});
