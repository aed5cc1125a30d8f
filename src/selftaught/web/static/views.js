// The five views. Each asks the server, and returns what to show.

import { allCards, grid, isWaiting, mark, selection, skipped } from "./cards.js";
import { classNames, give, labeledClasses } from "./classes.js";
import { button, counted, el, percent } from "./dom.js";
import { ask, imageUrl } from "./server.js";

const reload = () => document.dispatchEvent(new Event("stale"));
const link = (hash, text, className = "") => el("a", { href: `#${hash}`, className }, text);
const empty = (...text) => el("p", { className: "empty" }, ...text);
const actions = (...children) => el("p", { className: "actions" }, ...children);
const onward = (text, action) => Object.assign(button(text, action, "primary"), { id: "onward", title: "Shift+Enter" });

function heading(title, text) {
  return el("div", { className: "heading" }, el("h2", {}, title), el("p", {}, text));
}

let turn = 0;
async function groups() {
  const answer = await ask("groups", { turn });
  if (!answer.groups.length) return [heading("Groups", ""), empty("Every image on offer has a label.")];
  const section = ({ cards, share }, place) => {
    const node = grid(cards.map((card) => ({ ...card, guess: "" })), `Group ${place + 1}`);
    const input = el("input", { list: "names", placeholder: "Name this group", autocomplete: "off", maxLength: 200,
      "aria-label": `Name of group ${place + 1}` });
    const onsubmit = (event) => {
      event.preventDefault();
      const chosen = selection().filter((card) => node.contains(card));
      give(input.value, chosen.length > 1 ? chosen : allCards(node).filter(isWaiting));
      input.value = "";
      node.parentNode.nextElementSibling?.querySelector("input")?.focus();
    };
    return el("section", { className: "group" },
      el("form", { onsubmit }, input, el("button", {}, "Label"), el("span", {}, `${percent(share)} of the pile`)), node);
  };
  return [
    heading("Name what you see", "Each row holds similar images. Name the rows that show one thing. In a mixed row, "
      + "select the images that belong together, or skip the others with S."),
    ...answer.groups.map(section),
    actions(onward("Go on to labelling", () => (location.hash = "label")),
      button("Show other groups", () => (turn++, reload()))),
  ];
}

async function label() {
  const { cards } = await ask("batch", { skipped: [...skipped] });
  if (!cards.length) {
    return [heading("Nothing left to label", ""),
      empty("Every training image is labeled or skipped. ", link("accuracy", "Check the accuracy"), ", then run dvc repro.")];
  }
  const hasGuesses = cards[0].guess !== "";
  const confirmRest = () => {
    const waiting = allCards().filter(isWaiting);
    if (hasGuesses) mark(waiting, (card) => card.data.guess);
    else waiting.forEach((card) => skipped.add(card.data.id));
    reload();
  };
  return [
    heading("Label what matters most", hasGuesses
      ? "These teach the classifier most. Correct the wrong guesses with a class's key or button, then confirm the rest."
      : "Select an image and type its class. Guesses appear once there are two classes."),
    grid(cards, "Batch"),
    actions(onward(hasGuesses ? "Confirm the rest and go on" : "Next batch", confirmRest),
      hasGuesses && button("Skip the rest", () => {
        allCards().filter(isWaiting).forEach((card) => skipped.add(card.data.id));
        reload();
      })),
  ];
}

async function browse(by = "name", value = "", start = "0") {
  const { cards, total } = await ask("browse", { by, value, start: Number(start) });
  const address = (kind, text, from = 0) => `browse/${kind}/${encodeURIComponent(text)}/${from}`;
  const menu = (kind, text) => el("select", { "aria-label": text,
    onchange: ({ target }) => (location.hash = target.value ? address(kind, target.value) : "browse") },
  el("option", { value: "" }, text),
  classNames().map((name) => el("option", { value: name, selected: by === kind && name === value }, name)));
  const search = el("input", { type: "search", placeholder: "File name", "aria-label": "File name",
    value: by === "name" ? value : "" });
  const onsubmit = (event) => (event.preventDefault(), (location.hash = address("name", search.value)));
  const [from, to] = [Number(start), Number(start) + cards.length];
  const titles = { like: "More like this", class: `Labeled “${value}”`, guess: `Guessed to be “${value}”`, name: "Browse" };
  return [
    el("div", { className: "beside" },
      by === "like" && el("img", { src: imageUrl(value), alt: "The image that these resemble" }),
      heading(titles[by], by === "like" ? "Unlabeled images, the most similar first." : counted(total, "image"))),
    el("form", { className: "actions", onsubmit }, search, menu("class", "By class"), menu("guess", "By guess")),
    cards.length ? grid(cards, "Images") : empty("No image matches."),
    actions(from > 0 && link(address(by, value, Math.max(0, from - 48)), "Previous", "button"),
      to < total && link(address(by, value, to), "Next", "button")),
  ];
}

async function review() {
  const { twins, contradicted, strangest } = await ask("review");
  const doubted = (cards) => cards.map((card) => ({ ...card, isDoubted: true }));
  const part = (title, text, cards, otherwise) =>
    [heading(title, cards.length ? text : ""), cards.length ? grid(cards, title) : empty(otherwise)];
  return [
    ...part("Labels in doubt", "The other labels contradict these, the worst first. Some are only hard. Enter takes the guess.",
      doubted(contradicted), labeledClasses() > 1 ? "None: the labels agree with each other." : "This needs two classes."),
    ...part("The same picture under two classes", "Labelling one copy labels them all.", doubted(twins), "None."),
    ...part("Unlike all the rest", "They may not belong in the pile, or may show a class of their own.", strangest, "None."),
  ];
}

function standing({ accuracy, interval, tested, enough, classes, advice, is_plainer }) {
  if (accuracy === undefined) {
    return el("section", { className: "panel" }, el("p", {}, tested ? advice : "No accuracy yet: it needs a spot check."));
  }
  const recall = ([name, share, count]) => el("tr", {},
    el("th", { scope: "row" }, name), el("td", {}, count > 0 && el("progress", { value: share })),
    el("td", {}, count ? `${percent(share)} of ${count.toLocaleString("en")}` : "not tested"));
  return el("section", { className: "panel" },
    el("div", {},
      el("p", { className: "figure" }, percent(accuracy)),
      el("p", {}, `95% interval ${interval.map(percent).join(" to ")}, from ${counted(tested, "test image")}.`),
      tested < enough && el("p", { className: "warning" }, `Too few to rely on. Check about ${enough}.`),
      el("p", {}, advice),
      is_plainer && el("p", { className: "faint" }, "dvc repro also spreads the labels, which usually does better.")),
    el("table", {}, el("caption", {}, "Recall by class"), classes.map(recall)));
}

async function accuracy() {
  const answer = await ask("check");
  return [
    heading("How good is it?", "Measured on images that the classifier never learns from."),
    standing(answer),
    heading("Spot check", answer.cards.length ? "Random images, without a guess. Label every one, also the hard ones." : ""),
    ...(answer.cards.length
      ? [grid(answer.cards, "Spot check"), actions(onward("Score these and go on", reload))]
      : [empty("The test side has no unlabeled image. With split_method by_content, a share of every pile is kept for this.")]),
  ];
}

export const views = { groups, label, browse, review, accuracy };
