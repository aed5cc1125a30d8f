// Drawing the images' cards from the store.

import { announce, el, on } from "./dom.js";
import { classesOf, isDoubted, isFinished, labelsOf, openGuesses, project, spoken, tallyOf, unknownOf } from "./known.js";
import { imageUrl, inTab } from "./server.js";
import { closeUp, drawPlaces } from "./places.js";
import { classMap, isPending, trouble } from "./store.js";

const GLANCE_MS = 300; // nobody has judged an image that was on screen for less
const CAUSES = { spot: "for a spot", colour: "for its colour", whole: "as a whole" }; // of a rejection

export const skipped = new Set(inTab.get("skipped"));
export const allCards = (within = document) => [...within.querySelectorAll(".card")];

export const isWaiting = ({ data }) => isDoubted(data) || (!isFinished(data) && !skipped.has(data.id));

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

export function grid(cards, label) {
  const node = el("div", { className: "grid", role: "listbox", "aria-label": label }, cards.map(newCard));
  node.ariaMultiSelectable = "true";
  return node;
}

function newCard(data) {
  const image = el("img", { src: imageUrl(data.id, data.spot && "medium"), alt: "", draggable: false });
  const tool = (name, text, title) => el("button", { tabIndex: -1, title, "aria-label": title, name }, text);
  const tools = el("span", { className: "tools" }, tool("view", "View", "Large view (Space)"),
    !data.isTest && tool("like", "Similar", "More like this (M)"));
  const title = [data.name, data.reason].filter(Boolean).join("\n");
  const card = el("div", { className: "card", role: "option", tabIndex: -1, title, data },
    el("div", { className: "picture" }, image, el("div", { className: "places" })), data.spot && closeUp(data, image.src),
    tools, el("span", { className: "tag" }), el("span", { className: "name" }, data.name),
    data.doubted && tool("right", `“${data.doubted.split(", ").map(spoken).join(", ")}” is right`, "This label is right (R)"));
  card.map = data.map && el("img", { src: data.map, alt: "", draggable: false });
  image.onload = image.onerror = () => {
    image.classList.toggle("tiny", image.naturalWidth < 48);
    card.loadedAt = performance.now();
  };
  const [height, width] = data.size;
  card.querySelector(".places").style.inset = `${50 * Math.max(0, 1 - height / width)}% ${50 * Math.max(0, 1 - width / height)}%`;
  card.ariaSelected = "false";
  watcher.observe(card);
  draw(card);
  return card;
}

function draw(card) {
  const { data, data: { id } } = card;
  const tally = project.counts && tallyOf(data);
  const label = tally || labelsOf(data).map(spoken).join(", ");
  const guesses = [...new Set(openGuesses(data).map(([name]) => `${spoken(name)}?`))];
  const guess = guesses.join(" + ") + (guesses.length && data.cause ? ` (${CAUSES[data.cause] ?? data.cause})` : "");
  const sofar = [...classesOf(data), guess].filter(Boolean).join(" + ");
  const asked = unknownOf(data).length < Math.min(4, classMap().size) ? ` · look for ${unknownOf(data).join(" and ")}` : " so far";
  const states = {
    failed: isPending(id) && trouble === "failing" && `${label || "no label"} · not saved`,
    saving: isPending(id) && (label || "–"),
    doubted: isDoubted(data) && (guess ? `${label}, or ${guess}` : `${label}? (${data.isTest ? "test image" : data.reason})`),
    labeled: isFinished(data) && label,
    skipped: skipped.has(id) && "skipped",
    guessed: (tally && `${tally}${guess ? "?" : " so far"}`) || (guess ? sofar : label && (sofar || "none") + asked) || (project.several && data.guess && "none?"),
    open: "–",
  };
  [card.dataset.state, card.querySelector(".tag").textContent] = Object.entries(states).find(([, text]) => text);
  drawPlaces(card.querySelector(".places"), data, card.map);
}

on("changed", () => allCards().forEach(draw));
