// The keyboard, the buttons that do as keys do, and clicks on cards.

import { allCards } from "./cards.js";
import { asKey, classOfKey } from "./classes.js";
import { $, on } from "./dom.js";
import { project } from "./known.js";
import { confirm, deny, give, giveNone, moreLike, skip, standBy, withdraw } from "./labelling.js";
import { endsLostWord, onLetter, settle } from "./letters.js";
import { isBusy } from "./router.js";
import { current, move, select, selectOnly } from "./selection.js";
import { undo } from "./undoing.js";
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
  e: () => giveNone(),
  m: moreLike,
  o: (card) => (view(card), $("#show-map").click()),
  delete: () => withdraw(),
  backspace: () => withdraw(),
};
const FIELDS = "input:not([type=range], [type=checkbox]), select";

const help = () => $("#keys").showModal();
const isOnOffer = (key) => Object.hasOwn(ON_CARDS, key) && ({ e: project.several, o: project.hasSpots }[key] ?? true);
const shortcut = (key) => (key === "u" ? undo : isOnOffer(key) && (() => isBusy() || (current() && ON_CARDS[key](current()))));

function actionFor(event) {
  // On some keyboards the digits need Shift, and their keys give other signs without it.
  const digit = /^Digit\d$/.test(event.code) && event.code.at(-1);
  const [key, control] = [(!event.shiftKey && digit) || event.key.toLowerCase(), event.ctrlKey || event.metaKey];
  if (event.altKey || $("dialog[open]:not(#viewer)") || ["shift", "control", "meta", "capslock"].includes(key)) return;
  if (event.target.matches(FIELDS)) {
    if (key === "arrowdown" && event.target.type === "search") return () => move(0, 1, {});
    return key === "escape" && (() => event.target.blur());
  }
  if (!control && /^\p{L}$/u.test(key) && !classOfKey(key)) return () => onLetter(event.key, shortcut(key));
  if (!event.repeat && endsLostWord(event.key)) return () => {};
  if (control && key === "z") return undo;
  if (isBusy() || $("dialog[open]:not(#viewer)")) return;
  if (key in ARROWS) {
    return !event.target.matches("input") && (() => move(...ARROWS[key], { range: event.shiftKey, keep: control }));
  }
  if (control) return;
  if (key === "escape") return !$("#viewer").open && (() => selectOnly([]));
  if (key in ZOOMS) return $("#viewer").open && (() => zoomBy(ZOOMS[key]));
  if (key === "enter" && event.shiftKey) return () => $("#viewer").open || $("#onward")?.click();
  if (["enter", " "].includes(key) && event.target.matches("button, a, summary")) return;
  if (key === "?") return help;
  if (classOfKey(key)) return () => give(classOfKey(key));
  if (project.several && event.shiftKey && classOfKey(digit)) return () => deny(classOfKey(digit));
  return shortcut(key);
}

let wasTaken = false; // the key that is down, by an action
addEventListener("keydown", (event) => {
  const action = actionFor(event);
  // A held key may move and zoom. It must never label, confirm or press again, or fill the field that it opened.
  const isHeld = event.repeat && !(event.key.toLowerCase() in { ...ARROWS, ...ZOOMS });
  if (!event.repeat) wasTaken = Boolean(action);
  if (action || (isHeld && (wasTaken || event.key === "Enter"))) event.preventDefault();
  if (action && !isHeld) action();
});
addEventListener("pointerdown", settle, true);

const TOOLS = { view, like: moreLike, right: (card) => (select(card), standBy([card])) };
on("click", (event) => {
  const card = event.target.closest(".card");
  if (card && event.target.name) TOOLS[event.target.name](card);
  else if (card) select(card, { range: event.shiftKey, toggle: event.ctrlKey || event.metaKey });
  else if (event.target.matches("main, .grid, .group")) selectOnly([]);
});
on("dblclick", ({ target }) => target.matches(".card img") && view(target.closest(".card")));
Object.entries({ "#confirm": confirm, "#none": giveNone, "#viewer-none": giveNone, "#delete": withdraw })
  .forEach(([id, action]) => asKey($(id), action));
$("#undo").onclick = undo;
$("#help").onclick = help;
