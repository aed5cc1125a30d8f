// The undo history: every change is made through here, so that it can be taken back.

import { allCards } from "./cards.js";
import { $, counted } from "./dom.js";
import { hint } from "./messages.js";
import { address, returnTo, show } from "./router.js";
import { selectOnly } from "./selection.js";
import { classMap, submit } from "./store.js";

const undoable = [];

function remember(step) {
  undoable.push(step);
  $("#undo").disabled = false;
}

export function undo() {
  const step = undoable.pop();
  $("#undo").disabled = !undoable.length;
  step?.();
}

/** Only the server can say whether an undo worked. A refusal has a message of its own. */
async function report(outcome, text) {
  const { made, refused } = (await outcome) ?? { made: 1, refused: [] };
  hint(refused.length ? "" : made ? `Undid ${text}.` : "That had changed nothing.");
}

/** An undo goes back to the view in which the thing was done, and selects its images.
 * `reverse` returns the outcome of what it submits, if anything. */
export function rememberOn(ids, reverse, text) {
  const { hash } = location;
  remember(() => {
    report(reverse(), text);
    returnTo(hash);
    if (ids.length > 1) $("#viewer").close(); // it would hide all but one of them
    if (ids.length) selectOnly(allCards().filter(({ image }) => ids.includes(image.id)));
  });
}

/** Saves changes to the tables as one operation, which one undo takes back. */
export function perform(changes) {
  if (!changes.length) return;
  const { id } = submit(changes, { known: [...classMap().keys()] });
  const inverse = changes.map((change) => ({ ...change, old: change.new, new: change.old }));
  const ids = [...new Set(changes.filter(({ sheet }) => sheet !== "classes").map(({ key }) => key))];
  const text = ids.length ? `the change to ${counted(ids.length, "image")}` : `the class “${changes[0].key}”`;
  rememberOn(ids, () => submit(inverse, { undo: id }).outcome, text);
}

/** Renames a class, or merges it into another. The empty name deletes it. */
export function rename(old, name, merge) {
  const { id, outcome } = submit([], { rename: { old, new: name, merge } });
  follow(outcome, old, name);
  remember(() => {
    const back = submit([], { undo: id }).outcome;
    if (!merge) follow(back, name, old);
    report(back, `the change to “${old}”`);
  });
}

/** The view shows the new name, and goes on browsing the class under it. */
async function follow(outcome, old, name) {
  if (!(await outcome).made) return;
  const { name: view, options } = address();
  if (["class", "guess"].includes(options.by) && options.value === old) {
    history.replaceState(null, "", `#${view}?${new URLSearchParams(name ? { by: options.by, value: name } : {})}`);
  }
  show({ isQuiet: true });
}
