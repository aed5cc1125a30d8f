// Which cards are selected. Keys and clicks change those, and no others.

import { allCards, isWaiting } from "./cards.js";
import { $, announce } from "./dom.js";
import { hint } from "./messages.js";

let anchor; // where a range starts
let focused;

/** Returns the card that the arrows move from, and that the large view shows. */
export const current = () => (focused?.isConnected ? focused : undefined);
export const selection = () => allCards().filter((card) => card.ariaSelected === "true");

function isOnScreen(card) {
  const { top, bottom, left, width } = card.getBoundingClientRect();
  const heights = [0.15, 0.5, 0.85].map((share) => top + share * (bottom - top));
  return heights.some((y) => card.contains(document.elementFromPoint(left + width / 2, y)));
}

/** Scrolls to the selection if it is out of sight, and says whether it was. */
function reveal() {
  const isHidden = selection().length > 0 && !selection().some(isOnScreen);
  if (isHidden) selection()[0].scrollIntoView({ block: "center" });
  return isHidden;
}

/** Returns the cards that a key or a click may change. If they are out of sight, it only shows them. */
export function targets() {
  const chosen = selection();
  if (!chosen.length) hint("Select an image first.");
  if (!chosen.length || $("#viewer").open || !reveal()) return chosen;
  hint("The selection was out of sight, so nothing was changed. Here it is.");
  return [];
}

/** Selects these cards, and no others. */
export function selectOnly(cards, { scroll = true } = {}) {
  for (const card of allCards()) card.ariaSelected = String(cards.includes(card));
  [anchor] = cards;
  if (anchor) focus(anchor, scroll);
  else announce("selected");
}

export function select(card, { range = false, toggle = false } = {}) {
  if ($("#viewer").open || !(toggle || (range && anchor?.isConnected))) return selectOnly([card]);
  if (toggle) card.ariaSelected = String(card.ariaSelected !== "true");
  else {
    const cards = allCards();
    const [from, to] = [cards.indexOf(anchor), cards.indexOf(card)].sort((a, b) => a - b);
    cards.forEach((each, index) => (each.ariaSelected = String(from <= index && index <= to)));
  }
  focus(card);
}

function focus(card, scroll = true) {
  focused?.classList.remove("current");
  focused = card;
  card.classList.add("current");
  if (scroll) card.scrollIntoView({ block: "nearest" });
  announce("selected");
}

/** Moves to the next card in a direction, as they lie on the screen. Among groups, up and down go by whole rows. */
export function move(across, down, { range, keep }) {
  const cards = allCards();
  if (!current() || (!selection().length && !keep)) return cards.length && select(current() ?? cards[0]);
  const row = focused.closest(".group");
  if (row && down && !range && !keep && !$("#viewer").open) return selectRowAfter(row, down);
  let target = cards[cards.indexOf(focused) + across];
  if (down) {
    const from = focused.getBoundingClientRect();
    const distance = ({ box }) => 4 * Math.abs(box.top - from.top) + Math.abs(box.left - from.left);
    target = cards.map((card) => ({ card, box: card.getBoundingClientRect() }))
      .filter(({ box }) => down * (box.top - from.top) > 1)
      .sort((a, b) => distance(a) - distance(b))[0]?.card;
  }
  if (target && keep && !$("#viewer").open) focus(target);
  else if (target) select(target, { range });
}

function selectRowAfter(row, step) {
  const next = step > 0 ? row.nextElementSibling : row.previousElementSibling;
  if (next.matches(".group")) selectOnly(allCards(next));
}

/** Selects the first card that waits for an answer or, among groups, the first such row. */
export function selectFirst(options) {
  const first = allCards().find(isWaiting) ?? allCards()[0];
  const row = first?.closest(".group");
  selectOnly(row ? allCards(row).filter(isWaiting) : [first].filter(Boolean), options);
}

/** Moves on from the `done` cards to the next that waits, within the same grid. Past the last, to none. */
export function advance(done) {
  const row = !$("#viewer").open && done.at(-1).closest(".group");
  if (row) {
    const isWhole = done.length === allCards(row).length && row.nextElementSibling.matches(".group");
    return selectOnly(isWhole ? allCards(row.nextElementSibling) : []);
  }
  const cards = allCards(done.at(-1).parentNode);
  const after = cards.slice(cards.indexOf(done.at(-1)) + 1);
  const next = after.find(isWaiting) ?? after[0];
  selectOnly(next ? [next] : []);
}
