// Counting. A click adds a ring or removes one, and finishing says that the rings in view are all.

import { foundIn, labelsIn, ringsOf, withGuessesAccepted, withMark, withoutRing } from "../annotation.js";
import { save } from "../commands.js";
import { actions, button, counted, el } from "../dom.js";
import { figurePanel } from "../figures.js";
import { hint } from "../messages.js";
import { fillOverlay, ring, squareOverlay } from "../overlay.js";
import { address, go } from "../router.js";
import { imageUrl } from "../server.js";
import { classMap } from "../store.js";
import { openViewer } from "../viewer.js";
import { downloadButton, reportButton } from "../views/finish.js";
import { activeClass, chooseClass, colourOf } from "./palette.js";

/** Returns words such as "3 apple, 12 pear". */
const tally = (rings) => labelsIn(rings).map((name) => `${rings.filter(({ label }) => label === name).length} ${name}`).join(", ");

/** A name on each ring would hide the picture, so its colour tells the class. */
const shapes = (image, annotation) => ringsOf(annotation).map(({ label, shape, isGuess, answer }) => {
  const node = ring(image, shape, isGuess ? "guess" : "mark", answer && String(answer));
  node.style.setProperty("--colour", colourOf(label));
  return node;
});

function resultCard(image) {
  const rings = image.marks.map(([label, ...shape]) => ({ label, shape }));
  const layer = squareOverlay(image);
  fillOverlay(layer, image, shapes(image, image.isOwn ? { marks: rings, guesses: [] } : { marks: [], guesses: rings }));
  return el("figure", { className: "result" },
    el("div", { className: "picture" }, el("img", { src: imageUrl(image.id), alt: "" }), layer),
    el("figcaption", {}, el("b", {}, tally(rings) || "nothing"), image.isOwn && " · your count", el("span", { className: "name" }, image.name)));
}

export default {
  views: ["label", "browse", "review", "accuracy", "finish"],
  noneText: "Nothing to count",
  confirmsCards: false,
  drawsBoxes: false,
  help: {
    label: () => "Press Space to enlarge an image, and type the name of what you count. Click on each one, and press Enter when none is left. "
      + "The next image comes with guessed rings to mend.",
    spotCheck: "Press Space, mark every thing in each, and finish it with Enter",
    review: "Keep each count, or count again.",
    finish: ["Train and count", "The model learns from every finished image, and counts the others."],
    classButton: (name) => `Mark “${name}” with each click`,
    deletedClass: "lose its marks",
    keys: [["Click", "In the large view: add a ring, or remove one"], ["1 … 0", "Choose the class that a click marks"],
      ["Enter", "Finish: the rings in view, dashed ones included, are all"],
      ["Alt+N", "Finish with nothing to count"], ["Alt+R", "Discard the draft"]],
  },

  activeClass,
  colourOf,
  shapes,

  /** A label without marks tells no number. */
  unknownClasses: (image, { classes, marks, unknown }) =>
    [...classMap().keys()].filter((name) => unknown.includes(name) || (classes.includes(name) && !labelsIn(marks).includes(name))),

  guesses: (image, { unknown, marks }) => {
    const wanted = unknown.filter((name) => !labelsIn(marks).includes(name));
    return foundIn(image).filter(({ label }) => wanted.includes(label));
  },

  splitAnswers: () => [],

  accepted(annotation) {
    const answer = withGuessesAccepted(annotation, true);
    if (!answer.marks.length) return "Click on each thing. If there is none, press “Nothing to count”.";
    return { ...answer, classes: labelsIn(answer.marks) };
  },

  describe(annotation) {
    const text = tally(ringsOf(annotation));
    return text && annotation.guesses.length ? `${text}?` : text;
  },

  reviewChoices: (image, saved) => [
    { text: `Keep ${tally(saved.marks) || "nothing"}`, answer: saved }, { text: "Count again", run: openViewer }],

  giveClass: chooseClass,

  point(card, { shape, ring: hit }) {
    if (!hit && !activeClass()) return hint("First say what you count: type its name, and press Enter.");
    save([card], (annotation) => (hit ? withoutRing(annotation, hit) : withMark(annotation, activeClass(), shape)), { isOneRing: true });
  },

  pointingHelp: () => (activeClass() ? `Click on each ${activeClass()}, or on a ring to remove it. Enter saves all rings, dashed ones too.`
    : "Type the name of what you count, and press Enter."),

  results({ figures, hasReport, counts: { images, totals, start, size, total } }) {
    const turn = (text, to) => button(text, () => go("finish", { ...address().options, start: to }));
    const sums = totals.map(([name, count]) => `${count.toLocaleString("en")} ${name}`).join(", ") || "Nothing";
    return [
      el("section", { className: "panel" }, figurePanel(figures),
        el("div", {}, el("p", { id: "totals" }, el("b", {}, sums), ` in ${counted(total, "image")}.`),
          actions(downloadButton("counts"), reportButton(hasReport)))),
      el("div", { className: "results" }, images.map(resultCard)),
      actions(start > 0 && turn("Previous", Math.max(0, start - size)), start + size < total && turn("Next", start + size))];
  },
};
