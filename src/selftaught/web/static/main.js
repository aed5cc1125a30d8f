// Showing the view that the address names, and the keyboard.

import * as cards from "./cards.js";
import { classOfKey, give, labeledClasses, refreshClasses } from "./classes.js";
import { $, button, el } from "./dom.js";
import { flush, showTrouble } from "./server.js";
import { views } from "./views.js";

let latest = 0; // a slow answer must not replace a later view

async function show() {
  const turn = ++latest;
  $("main").ariaBusy = "true";
  let content;
  try {
    await flush();
    await refreshClasses();
    if (!location.hash) history.replaceState(null, "", labeledClasses() < 2 ? "#groups" : "#label");
    const [name, ...rest] = location.hash.slice(1).split("/").map(decodeURIComponent);
    for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
    content = await (Object.hasOwn(views, name) ? views[name] : views.label)(...rest);
  } catch (error) {
    content = [el("div", { className: "empty", role: "alert" },
      el("h2", {}, "This view cannot be shown"), el("pre", {}, error.message), button("Try again", show, "primary"))];
  }
  if (turn !== latest) return;
  if ($("#status").className !== "bad") showTrouble("");
  $("#viewer").close();
  $("main").replaceChildren(...content);
  $("main").ariaBusy = "false";
  scrollTo(0, 0);
  if (location.hash === "#groups") $("main input")?.focus();
  else cards.select(cards.allCards()[0], { scroll: false });
  document.dispatchEvent(new Event("selected"));
}

function confirmGuesses() {
  const chosen = cards.selection();
  const guessed = chosen.filter(({ data }) => data.guess && (!data.label || data.isDoubted));
  cards.mark(guessed, (card) => card.data.guess);
  cards.advance(chosen);
}

const withdraw = () => cards.mark(cards.selection().filter(({ data }) => data.label), () => "");
const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const ON_CARDS = {
  enter: confirmGuesses,
  " ": () => ($("#viewer").open ? $("#viewer").close() : cards.view(cards.current)),
  a: cards.selectGroup,
  x: () => cards.select(cards.current, { toggle: true }),
  s: () => cards.skip(cards.selection()),
  m: () => cards.moreLike(cards.current),
  delete: withdraw,
  backspace: withdraw,
};
const ANYWHERE = {
  u: cards.undo,
  n: () => ($("#viewer").close(), $("#new-class input").focus()),
  "?": () => $("#keys").showModal(),
};

function actionFor(event) {
  const [key, control] = [event.key.toLowerCase(), event.ctrlKey || event.metaKey];
  const card = cards.current?.isConnected ? cards.current : cards.allCards()[0];
  if (event.altKey || $("#rename").open || $("#keys").open || $("main").ariaBusy === "true") return;
  if (event.target.matches("input, select")) return key === "escape" && (() => cards.select(card));
  if (key in ARROWS && card) {
    if (card !== cards.current) return () => cards.select(card);
    return () => cards.move(...ARROWS[key], { range: event.shiftKey, keep: control });
  }
  if (control) return key === "z" && cards.undo;
  if (key === "enter" && event.shiftKey) return () => $("#onward")?.click();
  if (classOfKey(key)) return () => give(classOfKey(key));
  const pressesControl = ["enter", " "].includes(key) && event.target.matches("button, a") && !$("#viewer").open;
  return ANYWHERE[key] ?? (card && card === cards.current && !pressesControl && ON_CARDS[key]);
}

addEventListener("keydown", (event) => {
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});

let counting;
document.addEventListener("saved", () => {
  clearTimeout(counting); // wait for a pause, so that counting never holds up a label
  counting = setTimeout(() => refreshClasses().catch((error) => showTrouble(error.message)), 250);
});
document.addEventListener("stale", show);
addEventListener("hashchange", show);
$("#viewer").onclose = () => cards.current?.focus();
$("#undo").onclick = cards.undo;
$("#help").onclick = ANYWHERE["?"];
show();
