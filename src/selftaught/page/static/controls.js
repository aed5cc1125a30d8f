// The keyboard, and clicks on cards.

import { allCards } from "./cards.js";
import { classOfKey } from "./classes.js";
import { $, on } from "./dom.js";
import { project } from "./known.js";
import { confirm, give, moreLike, skip, standBy, undo, withdraw } from "./labelling.js";
import { isBusy } from "./router.js";
import { current, move, select, selectOnly } from "./selection.js";
import { view, zoomBy } from "./viewer.js";

const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const ZOOMS = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };
const ON_CARDS = {
  enter: () => confirm(),
  " ": (card) => ($("#viewer").open ? $("#viewer").close() : view(card)),
  a: (card) => $("#viewer").open || selectOnly(allCards(card.parentNode)),
  x: (card) => select(card, { toggle: true }),
  s: () => skip(),
  r: () => standBy(),
  m: moreLike,
  o: (card) => project.hasSpots && (view(card), $("#show-map").click()),
  delete: () => withdraw(),
  backspace: () => withdraw(),
};
const ANYWHERE = {
  n: () => ($("#viewer[open] .naming input") ?? $("#new-class input")).focus(),
  "?": () => $("#keys").showModal(),
};

function actionFor(event) {
  // On some keyboards the digits need Shift, and their keys give other signs without it.
  const digit = !event.shiftKey && /^Digit\d$/.test(event.code) && event.code.at(-1);
  const [key, control] = [digit || event.key.toLowerCase(), event.ctrlKey || event.metaKey];
  if (event.altKey || $("dialog[open]:not(#viewer)")) return;
  if (event.target.matches("input:not([type=range], [type=checkbox]), select")) return key === "escape" && (() => event.target.blur());
  if (key === (control ? "z" : "u")) return undo;
  if (isBusy()) return;
  if (key in ARROWS) {
    return !event.target.matches("input") && (() => move(...ARROWS[key], { range: event.shiftKey, keep: control }));
  }
  if (control) return;
  if (key === "escape") return !$("#viewer").open && (() => selectOnly([]));
  if (key in ZOOMS) return $("#viewer").open && (() => zoomBy(ZOOMS[key]));
  if (key === "enter" && event.shiftKey) return () => $("#viewer").open || $("#onward")?.click();
  if (["enter", " "].includes(key) && event.target.matches("button, a, summary")) return;
  if (Object.hasOwn(ANYWHERE, key)) return ANYWHERE[key];
  if (Object.hasOwn(ON_CARDS, key)) return current() && (() => ON_CARDS[key](current()));
  return classOfKey(key) && (() => give(classOfKey(key)));
}

addEventListener("keydown", (event) => {
  const action = actionFor(event);
  // A held key may move and zoom. It must never label, confirm or press anything again.
  const isHeld = event.repeat && !(event.key.toLowerCase() in { ...ARROWS, ...ZOOMS });
  if (action || (isHeld && event.key === "Enter")) event.preventDefault();
  if (action && !isHeld) action();
});

const TOOLS = { view, like: moreLike, right: (card) => (select(card), standBy([card])) };
on("click", (event) => {
  const card = event.target.closest(".card");
  if (card && event.target.name) TOOLS[event.target.name](card);
  else if (card) select(card, { range: event.shiftKey, toggle: event.ctrlKey || event.metaKey });
  else if (event.target.matches("main, .grid, .group")) selectOnly([]);
});
on("dblclick", ({ target }) => target.matches(".card img") && view(target.closest(".card")));
$("#undo").onclick = undo;
$("#help").onclick = ANYWHERE["?"];
