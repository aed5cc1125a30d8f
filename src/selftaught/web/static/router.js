// The router: showing the view that the address names, as in #browse?at=k3j9&by=class&value=dent, and keeping it fresh.

import { allCards } from "./cards.js";
import { $, button, el, on } from "./dom.js";
import { hint } from "./messages.js";
import { selectFirst, selection, selectOnly } from "./selection.js";
import { receive, classMap, flush } from "./store.js";
import { summary } from "./summary.js";

const CALM_MS = 1200; // without a key or a click, before a view may change by itself

/** By name: `load(options)` asks the server, and `draw(answer, options)` returns what to show.
 * Cards always show the labels as they are. A view that shows more of them `followsLabels`. */
export const views = new Map();

const answers = new Map(); // by address, so that an undo can go back without the server
let latest = 0; // a slow answer must not replace a later view
let isLoading = false;
let touchedAt = -Infinity;

export const isBusy = () => $("main").ariaBusy === "true";
const isCalm = () => !$("dialog[open]") && performance.now() - touchedAt > CALM_MS;
const fields = () => [...document.querySelectorAll("main input:not([type=radio]), main select")];

export function address(hash = location.hash) {
  const [name, query] = hash.slice(1).split("?");
  return { name, options: Object.fromEntries(new URLSearchParams(query)) };
}

/** Goes to a view. Without an `at` among the options, the view chooses its images afresh. */
export function go(name, options = {}) {
  history.pushState(null, "", `#${name}?${new URLSearchParams(options)}`);
  return show();
}

/** Shows the same view with newly chosen images. */
export const afresh = () => go(address().name, { ...address().options, at: "" });

/** Loads and draws the address's view. One that `isQuiet` stays in use while it loads, and keeps its selection and its place. */
export async function show({ isQuiet = false } = {}) {
  const [turn, startedAt, typed] = [++latest, performance.now(), document.activeElement.value];
  let { name, options } = address();
  if (!views.has(name)) name = "label";
  options.at ||= crypto.randomUUID().slice(0, 8);
  history.replaceState(null, "", `#${name}?${new URLSearchParams(options)}`);
  const before = answers.get(location.hash);
  isQuiet &&= !isBusy() && Boolean(before && !before.error);
  if (!isQuiet) $("main").ariaBusy = "true";
  if (!isQuiet) $("#viewer").close(); // a click there would change an image of the last view
  isLoading = true;
  await flush();
  const answer = await views.get(name).load(options).catch((error) => ({ error, version: summary.version }));
  if (turn !== latest) return;
  isLoading = false;
  if (answer.values) receive(answer);
  if (isQuiet && (answer.error || touchedAt > startedAt)) return; // a key must land on what was seen
  answers.set(location.hash, answer);
  if (!isQuiet) draw(typed);
  else if (fingerprint(answer) !== fingerprint(before)) redraw(typed, fingerprint(answer.grids) !== fingerprint(before.grids));
}

/** Returns what of an answer must differ for a view to be drawn again. */
const fingerprint = (part) => JSON.stringify(part, (key, value) => (["stamp", "values", "version", "set", "own"].includes(key) ? undefined : value));

/** Shows an earlier view again, at once and as it was. */
export function returnTo(hash) {
  if (hash === location.hash && !isBusy()) return;
  [latest, isLoading] = [latest + 1, false];
  history.pushState(null, "", hash);
  if (answers.has(hash)) draw();
  else show();
}

function draw(typed) {
  const view = views.get(address().name);
  const hasField = put(typed);
  scrollTo(0, 0);
  if (hasField) selectOnly([]);
  else selectFirst({ scroll: !view.staysAtTop?.(answers.get(location.hash)) });
}

function redraw(typed, haveCardsChanged) {
  const [ids, top] = [selection().map(({ image }) => image.id), selection()[0]?.getBoundingClientRect().top];
  const [height, hadCards] = [scrollY, allCards().length > 0];
  put(typed);
  const cards = allCards().filter(({ image }) => ids.includes(image.id));
  selectOnly(cards, { scroll: false });
  scrollTo(0, height);
  if (cards.length && height) scrollBy(0, cards[0].getBoundingClientRect().top - top);
  if (hadCards && haveCardsChanged && !$(".message")) hint("The project has changed, and this view with it.");
}

/** Puts the view on the page, and says whether one of its fields has the focus. That stays there, with
 * whatever was added to the `typed` text meanwhile: elsewhere, the next digit would change a label. */
function put(typed) {
  const [{ name, options }, answer, field] = [address(), answers.get(location.hash), document.activeElement];
  const index = $("main").dataset.view === name ? fields().indexOf(field) : -1;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  $("#viewer").close();
  $("main").replaceChildren(...(answer.error ? [failure(answer.error)] : views.get(name).draw(answer, options)).filter(Boolean));
  Object.assign($("main"), { ariaBusy: "false" }).dataset.view = name;
  const same = fields()[index];
  if (same?.matches("input") && field.value !== typed) same.value = field.value;
  same?.focus({ preventScroll: true });
  same?.setSelectionRange?.(field.selectionStart, field.selectionEnd);
  return Boolean(same);
}

const failure = ({ message }) => el("div", { className: "empty", role: "alert" },
  el("h2", {}, "This view cannot be shown"), el("pre", {}, message), button("Try again", () => show(), "primary"));

function isStale() {
  const { version, classes = [], error } = answers.get(location.hash);
  const followed = ["project", ...(error || views.get(address().name).followsLabels ? ["labels"] : [])];
  return followed.some((part) => version?.[part] !== summary.version[part]) || classes.some(([name]) => !classMap().has(name));
}

on("summary", () => !isLoading && answers.has(location.hash) && isCalm() && isStale() && show({ isQuiet: true }));
for (const name of ["keydown", "pointerdown"]) addEventListener(name, () => (touchedAt = performance.now()), true);
addEventListener("popstate", () => show());
on("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  go(address(link.hash).name, address(link.hash).options);
});
