// Talking to the server. A label waits in the browser's storage until the server has saved it.

import { $, counted } from "./dom.js";

const token = encodeURIComponent(new URLSearchParams(location.search).get("token"));
const prefix = `${document.body.dataset.project}:`;
const OUTBOX = `${prefix}unsaved:`;
const RETRY_MS = 2000;

export const imageUrl = (id, large) => `/image/${id}?token=${token}${large ? "&large" : ""}`;

export const stored = (name, otherwise) => JSON.parse(localStorage.getItem(prefix + name)) ?? otherwise;
export const store = (name, value) => localStorage.setItem(prefix + name, JSON.stringify(value));

export async function ask(name, request = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" } };
  const response = await fetch(`/api/${name}?token=${token}`, { ...options, body: JSON.stringify(request) })
    .catch(() => Promise.reject(new Error("The page cannot reach selftaught. Run “selftaught label” again.")));
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({}));
  const stale = "This page is from an earlier run. Open the address that “selftaught label” printed.";
  const message = error ?? (response.status === 403 ? stale : "Something failed. The terminal has details.");
  throw Object.assign(new Error(message), { isHopeless: response.status === 400 });
}

// Keys sort by time, so labels are saved in the order in which they were given.
const waiting = () => Object.keys(localStorage).filter((key) => key.startsWith(OUTBOX)).sort();
const listeners = new Map();
let serial = 0;
let running = Promise.resolve();
let retry;

/** `onFailure` hears of each failed attempt. Resolves, once saved, to the marks that undo it. */
export function save(marks, onFailure = () => {}) {
  const key = `${OUTBOX}${Date.now()}-${String(serial++).padStart(6, "0")}`;
  localStorage.setItem(key, JSON.stringify(marks));
  return new Promise((resolve) => {
    listeners.set(key, { marks, resolve, onFailure });
    flush();
  });
}

/** Resolves when every waiting label has been tried. */
export const flush = () => (running = running.then(sendAll));

async function sendAll() {
  clearTimeout(retry);
  // Another tab may have sent one of ours, which must still be told that it is saved.
  const keys = [...new Set([...waiting(), ...listeners.keys()])].sort();
  let lost = "";
  for (const [place, key] of keys.entries()) {
    const listener = listeners.get(key);
    const marks = listener?.marks ?? JSON.parse(localStorage.getItem(key));
    try {
      show("Saving…");
      const answer = marks && (await ask("mark", { marks }));
      listener?.resolve(answer.undo);
    } catch (error) {
      listeners.forEach((each) => each.onFailure());
      if (!error.isHopeless) {
        const count = counted(keys.length - place, "change");
        show("Not saved", `${count} not saved yet. This browser keeps them, and tries again. ${error.message}`);
        retry = setTimeout(flush, RETRY_MS);
        return;
      }
      lost = "A label was not saved, since its image is no longer in the project.";
    }
    localStorage.removeItem(key);
    listeners.delete(key);
  }
  if (keys.length) show(lost ? "Not saved" : "Saved", lost);
}

function show(status, trouble) {
  $("#status").textContent = status;
  $("#status").className = trouble ? "bad" : "";
  if (trouble !== undefined) showTrouble(trouble);
}

export function showTrouble(message) {
  $("#trouble").textContent = message;
  $("#trouble").hidden = !message;
}

addEventListener("beforeunload", (event) => $("#status").className === "bad" && event.preventDefault());
