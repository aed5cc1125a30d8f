// Which cards are selected. Keys and clicks change those, and no others.

import { allCards, isWaiting } from "./cards.js";
import { $, announce } from "./dom.js";
import { hint } from "./messages.js";

let anchor; // where a range starts
let focused;

export const current = () => (focused?.isConnected ? focused : undefined);
export const selection = () => allCards().filter((card) => card.ariaSelected === "true");

function isOnScreen(card) {
  const { top, bottom, left, width } = card.getBoundingClientRect();
  const heights = [0.15, 0.5, 0.85].map((share) => top + share * (bottom - top));
  return heights.some((y) => card.contains(document.elementFromPoint(left + width / 2, y)));
}

/** Says whether the selection was out of sight. */
export function reveal() {
  const isHidden = selection().length > 0 && !selection().some(isOnScreen);
  if (isHidden) selection()[0].scrollIntoView({ block: "center" });
  return isHidden;
}

/** The cards that a key or a click may change. If they are out of sight, it only shows them. */
export function targets() {
  const chosen = selection();
  if (!chosen.length) hint("Select an image first.");
  if (!chosen.length || $("#viewer").open || !reveal()) return chosen;
  hint("The selection was out of sight, so nothing was changed. Here it is.");
  return [];
}

/** With `keepFocus`, whoever is typing somewhere goes on there. */
export function selectOnly(cards, { scroll = true, keepFocus = false } = {}) {
  for (const card of allCards()) card.ariaSelected = String(cards.includes(card));
  [anchor] = cards;
  if (anchor) focus(anchor, scroll, keepFocus);
  else announce("selected");
}

export function select(card, { range = false, toggle = false } = {}) {
  if ($("#viewer").open || !(toggle || (range && anchor?.isConnected))) return selectOnly([card]);
  if (toggle) card.ariaSelected = String(card.ariaSelected !== "true");
  else {
    const cards = allCards();
    const [from, to] = [cards.indexOf(anchor), cards.indexOf(card)].sort((a, b) => a - b);
    cards.forEach((each, place) => (each.ariaSelected = String(from <= place && place <= to)));
  }
  focus(card);
}

function focus(card, scroll = true, keepFocus = false) {
  if (focused) focused.tabIndex = -1;
  focused = card;
  card.tabIndex = 0;
  if (!keepFocus) card.focus({ preventScroll: true });
  if (scroll) card.scrollIntoView({ block: "nearest" });
  announce("selected");
}

/** To the next card in that direction, as they lie on the screen. */
export function move(across, down, { range, keep }) {
  const cards = allCards();
  if (!current() || (!selection().length && !keep)) return cards.length && select(current() ?? cards[0]);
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

/** To the next card that waits for an answer, within the same grid. Past the last, none. */
export function advance(done) {
  const cards = allCards(done.at(-1).parentNode);
  const after = cards.slice(cards.indexOf(done.at(-1)) + 1);
  const next = done.at(-1).closest(".group") ? undefined : after.find(isWaiting) ?? after[0];
  selectOnly(next ? [next] : []);
}
