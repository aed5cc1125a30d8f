// The one field into which letters and signs type. It completes the classes' names.
//
// It keeps the focus while the user works on images, since an input method, as for Korean, can
// only begin in a field. The large view borrows it.

import { NONE } from "./annotation.js";
import { giveNone } from "./commands.js";
import { $, el, on } from "./dom.js";
import { hint } from "./messages.js";
import { isBusy } from "./router.js";
import { current, selection, targets } from "./selection.js";
import { classMap } from "./store.js";
import { task } from "./task.js";

const MOST_COMPLETIONS = 8;
export const field = $("#class-field");
const [form, list] = [$("#naming"), $("#completions")];
const hasKeyboard = matchMedia("(pointer: fine), (pointer: none)"); // on a phone, the focus would cover the page with keys

let highlighted = 0;

/** Puts the field where it can be seen: in the large view while that is open. */
function moveField() {
  const home = $("#viewer[open] .field-home") ?? $("aside .field-home");
  if (form.parentNode !== home) home.append(form);
}

export function focusField() {
  moveField();
  field.focus({ preventScroll: true });
}

/** Returns a name as typed or, if a class differs from it only in letter case, as that spells it. */
export function classNamed(text) {
  const name = text.normalize().trim().replace(/\s+/g, " ");
  const alike = [...classMap().keys()].filter((each) => each.toLowerCase() === name.toLowerCase());
  return alike.length === 1 && name.length > 1 ? alike[0] : name;
}

/** Returns the classes that the text begins, an exact match first, and last the text as a new class. */
function completions() {
  const typed = classNamed(field.value);
  if (!typed) return [];
  const longer = [...classMap().keys()].filter((name) => name !== typed && name.toLowerCase().startsWith(typed.toLowerCase()));
  const shown = longer.slice(0, MOST_COMPLETIONS);
  return classMap().has(typed) ? [typed, ...shown] : [...shown, typed];
}

function draw() {
  const names = completions();
  list.replaceChildren(...names.map((name, index) => el("li",
    { role: "option", id: `completion-${index}`, ariaSelected: String(index === highlighted), onclick: () => submit(name) },
    classMap().has(name) ? name : `New class “${name}”…`)));
  list.hidden = !names.length;
  field.ariaExpanded = String(names.length > 0);
  field.setAttribute("aria-activedescendant", names.length ? `completion-${highlighted}` : current()?.id ?? "");
}

/** Moves the highlight through the completions. */
export function highlightNext(step) {
  const count = completions().length || 1;
  highlighted = (highlighted + step + count) % count;
  draw();
}

export function clearField() {
  [field.value, highlighted] = ["", 0];
  draw();
}

/** Gives a class to the selection. `isTyped` means that it is to be on, where a key would toggle it. */
export function giveClass(name, { isTyped = false } = {}) {
  const cards = selection().length ? targets() : [];
  if (isBusy() || cards.length < selection().length) return; // a typed name waits for another Enter
  clearField();
  if (task.noneText && name === NONE) giveNone(cards);
  else task.giveClass(name, cards, { isTyped });
}

/** Shows a new class's name, and makes the class only when the user agrees. */
export function askForNewClass(name = field.value) {
  const [dialog, form] = [$("#new-class"), $("#new-class form")];
  const count = task.activeClass ? 0 : selection().length;
  form.elements.make.textContent = count ? `Make it, and label ${count > 1 ? `${count} images` : "the image"}` : "Make it";
  form.elements.name.value = name;
  form.elements.cancel.onclick = () => dialog.close();
  form.onsubmit = (event) => {
    event.preventDefault();
    dialog.close();
    const chosen = classNamed(form.elements.name.value);
    if (chosen) giveClass(chosen, { isTyped: true });
    else hint("A class needs a name.");
  };
  dialog.showModal();
}

function submit(name) {
  if (classMap().has(name) || (task.noneText && name === NONE)) giveClass(name, { isTyped: true });
  else if (name) askForNewClass(name);
  else clearField();
}

form.onsubmit = (event) => {
  event.preventDefault();
  submit(completions()[highlighted]);
};
field.oninput = () => {
  highlighted = 0;
  draw();
};

/** Gives the field the focus, unless another field has that. */
function follow() {
  moveField();
  const isElsewhere = document.activeElement.matches("main input:not([type=radio]), main select") || $("dialog[open]:not(#viewer)");
  if (hasKeyboard.matches && !isElsewhere) focusField();
  draw();
}

on("selected", follow);
for (const dialog of document.querySelectorAll("dialog")) dialog.addEventListener("close", follow);
