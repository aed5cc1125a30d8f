// Telling a letter that is a shortcut from one that starts a class's name, as M does in "metal".
//
// A shortcut waits a moment. If another letter comes first, the two go into the field for a name.

import { startTyping } from "./classes.js";
import { hint } from "./messages.js";

const WAIT_MS = 400;
const PAUSE_MS = 1500; // that ends a word, however slowly it is typed
const HOW = "To type a class, press N first.";

let first; // {letter, action, timer}
let actedAt = -Infinity;
let wordAt = -Infinity; // the last letter of a word whose first has acted as a shortcut

const isWithinPause = (time) => performance.now() - time < PAUSE_MS;

function take() {
  const taken = first;
  clearTimeout(first?.timer);
  first = undefined;
  delete document.body.dataset.letter;
  return taken;
}

/** No word came of the letter that waits. */
export function settle() {
  const action = take()?.action;
  if (action) (actedAt = performance.now()), action();
}

/** `action` is the letter's shortcut, if it has one. */
export function onLetter(letter, action) {
  if (first && !(first.action && first.letter === letter)) return startTyping(take().letter + letter);
  settle();
  if (isWithinPause(wordAt) || (!action && !/n/i.test(letter) && isWithinPause(actedAt))) {
    wordAt = performance.now();
    return hint(HOW);
  }
  if (/n/i.test(letter)) return startTyping("", letter);
  first = { letter, action, timer: setTimeout(() => (settle(), action || hint(HOW)), action ? WAIT_MS : PAUSE_MS) };
  document.body.dataset.letter = letter;
}

/** Whether this key belongs to a word that went nowhere. Its Enter must not confirm a guess. */
export function endsLostWord(key) {
  const isLost = isWithinPause(wordAt) || Boolean(first && !first.action);
  wordAt = isLost && key === " " ? performance.now() : -Infinity;
  settle();
  return isLost && ["Enter", " ", "Backspace"].includes(key) && (hint(HOW), true);
}
