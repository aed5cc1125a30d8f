// The one record of labels and classes, from which every view is drawn.
//
// It is what the server last said, with the operations that are still on their way laid over it.
// A change names the value that it replaces, and an operation has an id, so sending it late or
// twice does no harm. Until it is saved, it waits in the browser's storage.

import { $, announce, counted } from "./dom.js";
import { tell, warn } from "./messages.js";
import { ask, project, shared } from "./server.js";

const OUTBOX = "unsaved:";
const SAVE_SECONDS = 4, SLOW_MS = 2000, RETRY_MS = 1000;

const confirmed = new Map(); // by sheet and key: {value, stamp}
let classes = { stamp: 0, list: [] };
const own = new Map(); // this tab's operations that have had no answer, by id
const listeners = new Map(); // for those answers
let waiting = [];
export let trouble = ""; // or "slow", or "failing"

const cellOf = ({ sheet, key }) => `${sheet} ${key}`;
const pendingChanges = () => waiting.flatMap((operation) => operation.changes);
export const isPending = (key) => pendingChanges().some((change) => change.key === key);
export const pendingImages = () => pendingChanges().map(({ key }) => key);

/** Returns a table's value for a key, as it will be once all is saved. It is null without rows. */
export function valueOf(sheet, key) {
  const change = pendingChanges().findLast((each) => each.sheet === sheet && each.key === key);
  return change ? change.new : confirmed.get(cellOf({ sheet, key }))?.value ?? null;
}

/** Returns the classes by name, each as {key}. */
export function classMap() {
  const found = new Map(classes.list);
  for (const change of pendingChanges().filter(({ sheet }) => sheet === "classes")) {
    if (change.new && !found.has(change.key)) found.set(change.key, change.new);
  }
  return found;
}

/** Takes in the server's values, unless newer ones have come first. */
export function receive({ stamp, values, classes: list }) {
  for (const [sheet, byKey] of Object.entries(values)) {
    for (const [key, value] of Object.entries(byKey)) {
      const cell = cellOf({ sheet, key });
      if (stamp >= (confirmed.get(cell)?.stamp ?? 0)) confirmed.set(cell, { value, stamp });
    }
  }
  if (stamp >= classes.stamp) classes = { stamp, list };
  announce("changed");
}

let lastTime = 0;
/** Queues an operation, whose `changes` are shown at once. With `undo` or `rename`, the server works out the real ones.
 * Gives the operation's `id`, and its `outcome`: a promise of how many changes were `made`, and the `refused`. */
export function submit(changes, more = {}) {
  lastTime = Math.max(Date.now(), lastTime + 1);
  const operation = { id: `${lastTime}-${crypto.randomUUID()}`, changes, ...more };
  own.set(operation.id, operation);
  shared.set(OUTBOX + operation.id, operation);
  const outcome = new Promise((resolve) => listeners.set(operation.id, resolve));
  gather();
  flush();
  return { id: operation.id, outcome };
}

/** Lists the unsaved operations, also other tabs', since those may have been closed. Ids sort by time. */
function gather() {
  const stored = shared.names(OUTBOX).map(shared.get).filter(Boolean);
  const all = new Map([...stored, ...own.values()].map((operation) => [operation.id, operation]));
  waiting = [...all.keys()].sort().map((id) => all.get(id));
  // Storage belongs to one port. A cookie is the only way to tell a page on another.
  const age = waiting.length ? 365 * 86400 : 0;
  document.cookie = `unsaved-${project}-${location.port}=${waiting.length}; max-age=${age}; samesite=strict`;
  announce("changed");
}

let sending = Promise.resolve();
let retry;
/** Resolves when all is saved, or an attempt has failed. */
export const flush = () => (sending = sending.then(() => (trouble ? undefined : sendAll())));

async function sendAll() {
  clearTimeout(retry);
  if (!waiting.length) return showState();
  if (!trouble) $("#status").textContent = "Saving…";
  while (waiting.length) {
    const [operation] = waiting;
    const slow = setTimeout(() => trouble || showState({ isSlow: true }), SLOW_MS);
    let answer = { made: 0, refused: [] };
    try {
      receive((answer = await ask("save", operation, SAVE_SECONDS)));
      explain(operation, answer.refused);
    } catch (error) {
      if (!error.isHopeless) {
        retry = setTimeout(() => (sending = sending.then(sendAll)), RETRY_MS);
        return showState(error);
      }
      warn(`A change was not saved. ${error.message}`);
    } finally {
      clearTimeout(slow);
    }
    own.delete(operation.id);
    shared.remove(OUTBOX + operation.id);
    gather();
    listeners.get(operation.id)?.(answer);
    listeners.delete(operation.id);
  }
  showState();
  $("#status").textContent = "Saved";
  announce("saved");
}

/** Shows whether all is saved. Without an answer, nobody knows whether a change is saved. */
function showState(error) {
  if (trouble && !error) $("#status").textContent = "Saved";
  trouble = !error ? "" : error.isSlow ? "slow" : "failing";
  if (error) $("#status").textContent = error.isSlow ? "Still saving…" : "Not saved";
  $("#status").className = trouble === "failing" ? "bad" : "";
  const count = counted(waiting.length, "change");
  const text = error?.isSlow ? `selftaught is slow to answer. Still saving ${count}.`
    : `${count} not saved yet. ${error?.message} This browser keeps them, and tries again.`;
  tell("saving", trouble && text, { kind: error?.isSlow ? "plain" : "bad" });
  announce("changed");
}

function explain({ changes }, refused) {
  const lines = refused.slice(0, 5).map(({ key, why }) => {
    const change = changes.find((each) => each.key === key);
    return `${change?.new?.file ?? change?.old?.file ?? key}: ${why}.`;
  });
  if (refused.length) warn([`${counted(refused.length, "change")} not made:`, ...lines].join("\n"));
}

/** Tells the user of unsaved changes that this browser holds for a run on another port. */
export function tellOfOtherPorts() {
  const found = [...document.cookie.matchAll(new RegExp(`unsaved-${project}-(\\d+)=(\\d+)`, "g"))];
  const [cookie, port, count] = found.find((match) => match[1] !== location.port) ?? [];
  const forget = () => ((document.cookie = `${cookie}; max-age=0`), tellOfOtherPorts());
  const text = cookie && `This browser holds ${counted(Number(count), "unsaved change")} from an earlier run. `
    + `To save them, run “selftaught label --port ${port}”. They will replace no newer label.`;
  tell("ports", text ?? "", { choices: [["Not now", forget]] });
}

addEventListener("storage", gather);
addEventListener("beforeunload", (event) => trouble && event.preventDefault());
gather();
