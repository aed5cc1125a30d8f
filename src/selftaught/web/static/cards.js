// Image cards: drawing them, selecting them, and labelling them.

import { $, el } from "./dom.js";
import { flush, imageUrl, save, showTrouble } from "./server.js";

export const skipped = new Set();
const undoable = [];
let anchor; // where a range starts
export let current;

export const allCards = (within = document) => [...within.querySelectorAll(".card")];
export const selection = () => allCards().filter((card) => card.ariaSelected === "true");
export const isWaiting = (card) => !card.data.label && !skipped.has(card.data.id);
const changed = (name) => document.dispatchEvent(new Event(name));

export function grid(cards, label) {
  const node = el("div", { className: "grid", role: "listbox", "aria-label": label }, cards.map(newCard));
  node.ariaMultiSelectable = "true";
  return node;
}

function newCard(data) {
  const image = el("img", { src: imageUrl(data.id), alt: "", draggable: false, loading: "lazy" });
  image.onload = () => image.classList.toggle("tiny", image.naturalWidth < 48);
  const tool = (text, title, action) =>
    el("button", { tabIndex: -1, title, "aria-label": title, onclick: () => action(card) }, text);
  const tools = el("span", { className: "tools" },
    tool("View", "Large view (Space)", view), data.set !== "test" && tool("Similar", "More like this (M)", moreLike));
  const title = [data.name, data.reason].filter(Boolean).join("\n");
  const card = el("div", { className: "card", role: "option", tabIndex: -1, title, data },
    image, tools, el("span", { className: "tag" }), el("span", { className: "name" }, data.name));
  card.onclick = (event) => select(card, { range: event.shiftKey, toggle: event.ctrlKey || event.metaKey });
  card.ondblclick = () => view(card);
  card.ariaSelected = "false";
  draw(card);
  return card;
}

function draw(card) {
  const { id, label, guess, saving } = card.data;
  const state = saving ?? (label ? "labeled" : skipped.has(id) ? "skipped" : guess ? "guessed" : "open");
  const doubt = card.data.isDoubted ? `, or ${guess}?` : "";
  const texts = { failed: `${label || "no label"} · not saved`, skipped: "skipped", guessed: `${guess}?`, open: "–" };
  card.dataset.state = state;
  card.classList.toggle("doubted", Boolean(doubt));
  card.querySelector(".tag").textContent = texts[state] ?? (label + doubt || "–");
  if (card === current && $("#viewer").open) view(card);
}

export function select(card, { range = false, toggle = false, scroll = true } = {}) {
  if (!card) return;
  const cards = allCards();
  if (toggle) card.ariaSelected = String(card.ariaSelected !== "true");
  else {
    if (!range || !anchor?.isConnected) anchor = card;
    const [from, to] = [cards.indexOf(anchor), cards.indexOf(card)].sort((a, b) => a - b);
    cards.forEach((each, place) => (each.ariaSelected = String(from <= place && place <= to)));
  }
  focus(card, scroll);
}

function focus(card, scroll = true) {
  if (current) current.tabIndex = -1;
  current = card;
  card.tabIndex = 0;
  card.focus({ preventScroll: !scroll });
  if ($("#viewer").open) view(card);
  changed("selected");
}

export function selectGroup() {
  const cards = allCards(current.parentNode);
  select(cards[0]);
  select(cards.at(-1), { range: true });
}

/** To the next card in that direction, as they lie on the screen. */
export function move(across, down, { range, keep }) {
  const cards = allCards();
  let target = cards[cards.indexOf(current) + across];
  if (down) {
    const from = current.getBoundingClientRect();
    const distance = ({ box }) => 4 * Math.abs(box.top - from.top) + Math.abs(box.left - from.left);
    target = cards.map((card) => ({ card, box: card.getBoundingClientRect() }))
      .filter(({ box }) => down * (box.top - from.top) > 1)
      .sort((a, b) => distance(a) - distance(b))[0]?.card;
  }
  if (target && keep) focus(target);
  else select(target, { range });
}

export function advance(done) {
  const cards = allCards();
  const after = cards.slice(cards.indexOf(done.at(-1)) + 1);
  select(after.find(isWaiting) ?? after[0] ?? done.at(-1));
}

/** `labelOf` gives each card's new label. An empty one takes its label away. */
export function mark(cards, labelOf) {
  if (!cards.length) return;
  const labels = new Map(cards.map((card) => [card.data.id, labelOf(card)]));
  const before = new Map(cards.map((card) => [card.data.id, card.data.label]));
  const marks = Object.fromEntries(cards.map(({ data }) => [data.id, [labels.get(data.id), data.set]]));
  remember(saveAndShow(marks, labels), before);
}

function saveAndShow(marks, labels) {
  const update = (saving, isFirst) => {
    for (const card of allCards().filter(({ data }) => labels.has(data.id))) {
      if (isFirst) card.data.label = labels.get(card.data.id);
      Object.assign(card.data, { saving, isDoubted: false });
      draw(card);
    }
  };
  update("saving", true);
  const saved = save(marks, () => update("failed"));
  saved.then(() => (update(undefined), changed("saved")));
  return saved;
}

/** `marks` promises what undoes a change. Without `labels` to put back, the view is reloaded. */
export function remember(marks, labels) {
  undoable.push(async () => {
    await saveAndShow(await marks, labels ?? new Map());
    if (labels) select(allCards().find(({ data }) => labels.has(data.id)));
    else changed("stale");
  });
  $("#undo").disabled = false;
}

export function skip(cards) {
  const fresh = cards.filter(isWaiting);
  if (fresh.some(({ data }) => data.set === "test")) {
    return showTrouble("Skipping the hard ones would flatter the accuracy. Give your best answer.");
  }
  const apply = (method) => fresh.forEach((card) => (skipped[method](card.data.id), draw(card)));
  apply("add");
  undoable.push(() => apply("delete"));
  $("#undo").disabled = false;
  advance(cards);
}

let undoing = Promise.resolve();
export function undo() {
  const step = undoable.pop();
  $("#undo").disabled = !undoable.length;
  if (step) undoing = undoing.then(flush).then(step);
}

export function view(card) {
  const { id, name } = card.data;
  $("#viewer img").src = imageUrl(id, true);
  $("#viewer img").className = card.querySelector("img").className;
  $("#viewer p").replaceChildren(el("b", {}, card.querySelector(".tag").textContent), " ", name);
  if (!$("#viewer").open) $("#viewer").showModal();
}

export function moreLike(card) {
  if (card.data.set === "test") return; // it would show the guess for its like
  $("#viewer").close();
  location.hash = `browse/like/${card.data.id}`;
}
