// Showing the view that the address names, as in #browse?at=k3j9&by=class&value=dent.

import { allCards, isWaiting } from "./cards.js";
import { $, button, el } from "./dom.js";
import { selectOnly } from "./selection.js";
import { believe, flush } from "./store.js";

/** By name: `load(options)` asks the server, and `draw(answer, options)` returns what to show. */
export const views = new Map();

const answers = new Map(); // by address, so that an undo can go back without the server
let latest = 0; // a slow answer must not replace a later view

export const isBusy = () => $("main").ariaBusy === "true";

export function address(hash = location.hash) {
  const [name, query] = hash.slice(1).split("?");
  return { name, options: Object.fromEntries(new URLSearchParams(query)) };
}

/** Without an `at` among the options, the view chooses its images afresh. */
export async function go(name, options = {}) {
  if (!(await (views.get(address().name)?.mayLeave?.() ?? true))) return;
  history.pushState(null, "", `#${name}?${new URLSearchParams(options)}`);
  return show();
}

export const afresh = () => go(address().name, { ...address().options, at: "" });

export async function show() {
  const turn = ++latest;
  let { name, options } = address();
  if (!views.has(name)) name = "label";
  options.at ||= crypto.randomUUID().slice(0, 8);
  history.replaceState(null, "", `#${name}?${new URLSearchParams(options)}`);
  $("main").ariaBusy = "true";
  try {
    await flush();
    const answer = await views.get(name).load(options);
    if (turn !== latest) return;
    if (answer.values) believe(answer);
    answers.set(location.hash, answer);
    draw();
  } catch (error) {
    if (turn !== latest) return;
    put(el("div", { className: "empty", role: "alert" },
      el("h2", {}, "This view cannot be shown"), el("pre", {}, error.message), button("Try again", show, "primary")));
  }
}

/** At once, and as it was. */
export function returnTo(hash) {
  if (hash === location.hash && !isBusy()) return;
  latest++;
  history.pushState(null, "", hash);
  if (answers.has(hash)) draw();
  else show();
}

function draw() {
  const { name, options } = address();
  put(...views.get(name).draw(answers.get(location.hash), options));
  const first = name === "groups" ? undefined : allCards().find(isWaiting) ?? allCards()[0];
  selectOnly(first ? [first] : [], { scroll: !views.get(name).staysAtTop?.(answers.get(location.hash)) });
  if (name === "groups") $("main input")?.focus();
}

function put(...content) {
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${address().name}` ? "page" : null;
  }
  $("#viewer").close();
  $("main").replaceChildren(...content.filter(Boolean));
  $("main").ariaBusy = "false";
  scrollTo(0, 0);
}

addEventListener("popstate", show);
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  go(address(link.hash).name, address(link.hash).options);
});
