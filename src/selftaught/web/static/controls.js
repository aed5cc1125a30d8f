// The keyboard, and the buttons that do the same. No letter is a shortcut, and no key's meaning
// depends on timing: while the class field has text it gets every key, and while it is empty the
// keys below act on the images.

import { annotationOf } from "./annotation.js";
import { allCards } from "./cards.js";
import { classOfKey } from "./classes.js";
import { choose, confirm, discardDrafts, giveNone, moreLike, nextImage, remove, skip } from "./commands.js";
import { $, el, on } from "./dom.js";
import { askForNewClass, clearField, field, focusField, giveClass, highlightNext } from "./field.js";
import { undo } from "./history.js";
import { pick, picked } from "./pointer.js";
import { isBusy } from "./router.js";
import { current, move, select, selection, selectOnly } from "./selection.js";
import { summary } from "./summary.js";
import { task } from "./task.js";
import { isLarge, openViewer, zoomBy } from "./viewer.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const REPEATING = [...Object.keys(ARROWS), "PageUp", "PageDown"];
const OTHER_FIELDS = "input:not(#class-field, [type=range], [type=checkbox], [type=radio]), select";

const onCard = (action) => () => current() && action(current());

/** By name, which is also a button's `data-command`. */
const COMMANDS = {
  confirm: () => confirm(),
  none: () => giveNone(),
  remove: () => remove(),
  discard: () => discardDrafts(),
  skip: () => skip(),
  keep: () => choose(0),
  change: () => choose(1),
  next: () => nextImage(),
  previous: () => move(-1, 0, {}),
  onward: () => isLarge() || $("#onward")?.click(),
  view: onCard((card) => (isLarge() ? $("#viewer").close() : openViewer(card))),
  like: onCard(moreLike),
  map: onCard((card) => summary.hasSpots && (openViewer(card), $("#show-map").click())),
  all: onCard((card) => isLarge() || selectOnly(allCards(card.parentNode))),
  toggle: onCard((card) => select(card, { toggle: true })),
  escape: () => (picked() ? pick() : isLarge() ? $("#viewer").close() : selectOnly([])),
  zoomIn: () => isLarge() && zoomBy(1.5),
  zoomOut: () => isLarge() && zoomBy(1 / 1.5),
  newClass: () => askForNewClass(),
  help: showHelp,
  undo,
};
const WITH_ALT = { n: "none", r: "discard", s: "skip", k: "keep", c: "change", m: "like", o: "map", x: "toggle", h: "help" };
const WITH_CONTROL = { z: "undo", a: "all" };
const PLAIN = { Enter: "confirm", " ": "view", Delete: "remove", Escape: "escape" };
const IN_VIEWER = { ArrowRight: "next", PageUp: "zoomIn", PageDown: "zoomOut" };

/** While a view loads, only undo and help work: a key must land on what was seen. */
const command = (name) => name && (() => (!isBusy() || ["undo", "help"].includes(name)) && COMMANDS[name]());

/** Returns a key's Latin letter. Other layouts, and a Mac's Option key, give other signs for it. */
const letterOf = ({ key, code }) => (/^[a-z]$/i.test(key) ? key : code.replace("Key", "")).toLowerCase();

function actionWhileTyping({ key }) {
  if (key === "Escape") return clearField;
  return { ArrowDown: () => highlightNext(1), ArrowUp: () => highlightNext(-1) }[key];
}

/** Returns what a key does. Without an action it does what it would anyway, such as typing. */
function actionFor(event) {
  const { key, target, shiftKey, altKey } = event;
  const control = event.ctrlKey || event.metaKey;
  if (event.isComposing || $("dialog[open]:not(#viewer)")) return;
  if (target.matches(OTHER_FIELDS)) {
    const leave = () => (target.blur(), move(0, 1, {}));
    return (key === "Escape" || (key === "ArrowDown" && target.type === "search")) && leave;
  }
  if (["Enter", " "].includes(key) && !shiftKey && target.matches("button, a, input:not(#class-field)")) return;
  if (key in ARROWS && target.matches("input:not(#class-field)")) return;
  const isSign = key.length === 1 && (!control || altKey); // AltGr comes as Ctrl with Alt
  if (isSign || ["Process", "Dead", "Backspace"].includes(key) || field.value) {
    if (key !== "Tab" && key !== "Shift") focusField();
  }
  if (field.value) return actionWhileTyping(event);
  if (control && altKey) return;
  if (altKey) return command(WITH_ALT[letterOf(event)]);
  if (isLarge() && key in IN_VIEWER) return command(IN_VIEWER[key]);
  if (key in ARROWS) return () => isBusy() || move(...ARROWS[key], { range: shiftKey, keep: control });
  if (control) return !shiftKey && command(WITH_CONTROL[letterOf(event)]);
  if (key === "Enter" && shiftKey) return command("onward");
  if (classOfKey(key)) return () => giveClass(classOfKey(key));
  return command(PLAIN[key]);
}

addEventListener("keydown", (event) => {
  const action = actionFor(event);
  // A held key may move and zoom. It must never label, confirm, or agree in the dialog that it opened.
  const isHeld = event.repeat && !REPEATING.includes(event.key);
  if (action || (isHeld && event.key === "Enter")) event.preventDefault();
  if (action && !isHeld) action();
});

// A click leaves the focus in the class field. On a button, Enter and Space would press that again.
on("mousedown", (event) => {
  if (event.target.closest(".card, .give, .choices, [data-command], #stage, #completions, #viewer label:has([type=checkbox])")) event.preventDefault();
});

on("click", (event) => {
  const { target } = event;
  const [card, button] = [target.closest(".card"), target.closest("button")];
  if (card && !button) {
    document.activeElement.closest("main")?.querySelector(":focus").blur();
    return select(card, { range: event.shiftKey, toggle: event.ctrlKey || event.metaKey });
  }
  if (target.matches("main, .grid, .group")) return selectOnly([]);
  // The second half of a double click would land on the next image.
  const mayRepeat = ["undo", "zoomIn", "zoomOut", "previous", "next"].includes(button?.dataset.command);
  if (!button || (event.detail > 1 && !mayRepeat)) return;
  if (button.dataset.command) command(button.dataset.command)();
  else if (button.matches(".give")) giveClass(button.value);
  else if (button.name === "choice") choose(Number(button.value), card ?? current());
  else if (card) ({ view: openViewer, like: moreLike })[button.name](card);
});
on("dblclick", ({ target }) => target.matches(".card img") && openViewer(target.closest(".card")));

function showHelp() {
  $("#task-keys").replaceChildren(...task.help.keys.flatMap(([keys, meaning]) =>
    [el("dt", {}, el("kbd", {}, keys)), el("dd", {}, meaning)]));
  $("#keys").showModal();
}

/** Shows only the buttons that the task has, and enables those that would do something. */
function drawButtons() {
  if (!task) return;
  const each = (name, properties) => document.querySelectorAll(`[data-command=${name}]`).forEach((node) => Object.assign(node, properties));
  const statuses = selection().map(({ image }) => annotationOf(image).status);
  const ring = picked()?.ring;
  for (const name of ["view", "skip", "remove", "like", "all"]) each(name, { disabled: !statuses.length });
  each("none", { hidden: !task.noneText, textContent: task.noneText ?? "", disabled: !statuses.length });
  each("discard", { disabled: !statuses.includes("draft") });
  each("confirm", {
    textContent: ring ? "Accept this ring" : task.noneText ? "Finish" : "Confirm",
    disabled: ring ? !ring.isGuess : !statuses.some((status) => ["open", "draft"].includes(status)),
  });
  $("aside [data-command=confirm]").hidden = !task.confirmsCards;
  Object.assign($("#viewer [data-command=remove]"), { hidden: !task.removeRing, disabled: !picked() });
}
for (const name of ["selected", "changed", "picked"]) on(name, drawButtons);
