// The images' cards, each drawn from its annotation. A card's `image` is what the server sent for it.

import { annotationOf, disputedAnswers, savedAnnotation } from "./annotation.js";
import { announce, el, on } from "./dom.js";
import { closeUp, fillOverlay, squareOverlay } from "./overlay.js";
import { imageUrl, inTab } from "./server.js";
import { isPending, trouble } from "./store.js";
import { task } from "./task.js";

const GLANCE_MS = 300; // nobody has judged an image that was on screen for less

export const skipped = new Set(inTab.get("skipped"));
export const allCards = (within = document) => [...within.querySelectorAll(".card")];

/** Says whether a card still needs an answer. */
export const isWaiting = ({ image }) => annotationOf(image).status !== "finished" && !skipped.has(image.id);

/** Says whether a card's picture has been on the screen for long enough to judge it. */
export function wasSeen({ shownAt, loadedAt }) {
  return performance.now() - Math.max(shownAt ?? Infinity, loadedAt ?? Infinity) > GLANCE_MS;
}

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting, time } of entries) if (isIntersecting) target.shownAt ??= time;
}, { threshold: 0.5 });

export function setSkipped(ids, isSkipped) {
  ids.forEach((id) => skipped[isSkipped ? "add" : "delete"](id));
  inTab.set("skipped", [...skipped]);
  announce("changed");
}

/** Returns a grid with a card for each image. `label` names it for a screen reader. */
export function grid(images, label) {
  const node = el("div", { className: "grid", role: "listbox", "aria-label": label }, images.map(newCard));
  node.ariaMultiSelectable = "true";
  return node;
}

/** Returns the decisions that an image waits for in Review, each as {text, answer} or {text, run}. */
export function choicesFor(image) {
  const { status } = annotationOf(image);
  if (status === "doubted") return task.reviewChoices(image, savedAnnotation(image));
  if (status !== "disputed") return [];
  return disputedAnswers(image).map((answer, index) =>
    ({ answer, text: `Keep answer ${index + 1}: ${(!answer.isWithdrawn && (task.describe(answer) || "none")) || "no label"}` }));
}

/** Draws a button for each choice. One that is unchanged stays, since a redraw would swallow a click. */
export function drawChoices(node, image) {
  const texts = choicesFor(image).map(({ text }) => text);
  if (String(texts) === String([...node.children].map((each) => each.textContent))) return;
  node.replaceChildren(...texts.map((text, index) =>
    el("button", { type: "button", name: "choice", value: index, title: ["Alt+K", "Alt+C"][index] ?? "" }, text)));
}

function newCard(image) {
  const picture = el("img", { src: imageUrl(image.id, image.spot && "medium"), alt: "", draggable: false });
  const tool = (name, text, title) => el("button", { tabIndex: -1, title, "aria-label": title, name }, text);
  const tools = el("span", { className: "tools" }, tool("view", "View", "Large view (Space)"),
    !image.isTest && tool("like", "Similar", "More like this (Alt+M)"));
  const title = [image.name, image.reason].filter(Boolean).join("\n");
  const card = el("div", { className: "card", role: "option", id: `card-${crypto.randomUUID()}`, title, image },
    el("div", { className: "picture" }, picture, squareOverlay(image)), image.spot && closeUp(image, picture.src),
    tools, el("span", { className: "tag" }), el("span", { className: "name" }, image.name),
    image.doubted && !image.guess && el("span", { className: "reason" }, image.reason), el("span", { className: "choices" }));
  card.heatMap = image.map && el("img", { src: image.map, alt: "", draggable: false });
  picture.onload = picture.onerror = () => {
    picture.classList.toggle("tiny", picture.naturalWidth < 48);
    card.loadedAt = performance.now();
  };
  card.ariaSelected = "false";
  watcher.observe(card);
  draw(card);
  return card;
}

/** Returns a card's state, by which it is styled, and its text. */
function tagOf(image, annotation) {
  const { status, guesses, unknown, isAnswered } = annotation;
  const text = task.describe(annotation);
  if (isPending(image.id) && trouble === "failing") return ["failed", `${text || "no label"} · not saved`];
  if (status === "draft") return ["draft", `${text || "nothing"} · draft`];
  if (isPending(image.id)) return ["saving", text || "–"];
  if (status === "finished") return ["labeled", text || "none"];
  if (status === "disputed") return ["disputed", "People disagree"];
  if (status === "doubted") return ["doubted", `Labeled ${text || "none"}`];
  if (skipped.has(image.id)) return ["skipped", "skipped"];
  if (isAnswered) return ["guessed", `${text || "none"} · look for ${unknown.slice(0, 3).join(", ")}${unknown.length > 3 ? ", …" : ""}`];
  if (text) return ["guessed", guesses.length ? text : `${text} so far`];
  return task.noneText && image.guess ? ["guessed", "none?"] : ["open", "–"];
}

function draw(card) {
  const { image } = card;
  const annotation = annotationOf(image);
  card.wasFinished ||= annotation.status === "finished";
  [card.dataset.state, card.querySelector(".tag").textContent] = tagOf(image, annotation);
  drawChoices(card.querySelector(".choices"), image);
  fillOverlay(card.querySelector(".overlay"), image, [...(card.heatMap ? [card.heatMap] : []), ...task.shapes(image, annotation, false)]);
}

on("changed", () => allCards().forEach(draw));
