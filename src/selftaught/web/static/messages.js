// What the page tells and asks. Messages stay at the foot of the window, wherever it is scrolled.

import { $, button, el } from "./dom.js";

const shown = new Map();

/** Shows a message. Each `topic` has at most one message, which an empty text takes away. */
export function tell(topic, text, { kind = "bad", choices = [] } = {}) {
  if ((shown.get(topic)?.text ?? "") === text) return;
  shown.get(topic)?.node.remove();
  shown.delete(topic);
  if (text) {
    const node = el("p", { className: `message ${kind}`, role: kind === "bad" ? "alert" : "status" },
      el("span", {}, text), choices.map(([name, action]) => button(name, action)));
    shown.set(topic, { text, node });
    $("#messages").append(node);
  }
}

/** An open dialog hides all else, so the messages go with it. */
export const followDialog = () => ($("#viewer[open]") ?? document.body).append($("#messages"));

/** Shows an error until the user closes it. */
export const warn = (text) => tell("warning", text, { choices: [["OK", () => tell("warning", "")]] });

let fading;
/** Shows a remark for a few seconds. */
export function hint(text) {
  tell("hint", text, { kind: "plain" });
  clearTimeout(fading);
  fading = setTimeout(() => tell("hint", ""), 4000);
}

/** Asks in a dialog, and resolves to the chosen one of the `choices`, or to "" for Cancel. */
export function question(title, text, ...choices) {
  const dialog = $("#question");
  dialog.returnValue = "";
  dialog.replaceChildren(el("form", { method: "dialog" }, el("h2", {}, title), el("p", {}, text),
    el("p", { className: "actions" }, choices.map((value) => el("button", { value }, value)),
      el("button", { value: "", autofocus: true }, "Cancel"))));
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}
