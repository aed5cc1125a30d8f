// Counting: a click adds a ring or takes one away, and Enter says that an image has them all.

import { allCards, isWaiting } from "./cards.js";
import { begun, finished } from "./changes.js";
import { $, announce } from "./dom.js";
import { isFinished, noteOf, ringsOf } from "./known.js";
import { hint } from "./messages.js";
import { address, afresh } from "./router.js";
import { advance, current } from "./selection.js";
import { classMap } from "./store.js";
import { perform } from "./undoing.js";
import { view } from "./viewer.js";

let chosen;
export const chosenClass = () => (classMap().has(chosen) ? chosen : [...classMap().keys()][0]);

export function choose(name) {
  chosen = name;
  announce("pointed");
}

const marksFrom = (rings) => rings.map(({ label, box }) => [label, ...box]);

/** The first click makes marks of the guesses, so the work so far outlasts a reload. */
export function toggle({ box, ring }) {
  const { data } = current();
  if (!ring && !chosenClass()) return hint("First say what you count: press N, type its name, and press Enter.");
  const marks = marksFrom(ringsOf(data));
  if (ring) marks.splice(marks.findIndex((mark) => String(mark) === String([ring.label, ...ring.box])), 1);
  else marks.push([chosenClass(), ...box]);
  const { isBegun } = noteOf(data);
  const changes = (isFinished(data) ? finished : begun)(data, marks);
  noteOf(data).isBegun = true;
  perform(changes, { alsoUndo: () => (noteOf(data).isBegun = isBegun) });
}

/** Rings on a card are too small to check, so there it only opens the large view. */
export function finish() {
  const card = current();
  if (!$("#viewer").open) return view(card);
  if (!$("#frame img").naturalWidth) return;
  if (!isFinished(card.data) && !ringsOf(card.data).length) return hint("Click on each thing. If there is none, press E.");
  perform(finished(card.data, marksFrom(ringsOf(card.data))));
  goOn([card]);
}

/** In Label, to an image whose rings have learned from these. */
export async function goOn(done) {
  if (address().name !== "label" || !$("#viewer").open) return advance(done);
  await afresh();
  const next = address().name === "label" && allCards().find(isWaiting);
  if (next) view(next);
}
