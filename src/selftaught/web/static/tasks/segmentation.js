// Outlining. A stroke is saved at once as a mark, and teaches. The server answers with the outlines
// that follow, and finishing saves those in the strokes' place. Where things are counted too, a
// click on each splits the outlines that touch.

import { annotationOf, labelsIn, markChanges, NONE } from "../annotation.js";
import { $, actions, announce, el, on } from "../dom.js";
import { figurePanel } from "../figures.js";
import { perform } from "../history.js";
import { hint, warn } from "../messages.js";
import { ring } from "../overlay.js";
import { ask } from "../server.js";
import { isStroke, outlineOf, strokeShape } from "../shapes.js";
import { classMap, isPending } from "../store.js";
import { summary } from "../summary.js";
import { downloadButton, reportButton } from "../views/finish.js";
import { activeClass, chooseClass, colourOf } from "./palette.js";

const LARGEST_CANVAS = 2048, CARD_CANVAS = 320; // pixels along the longer side
const CLICK_REACH = 8; // pixels on the screen
const SETTLED = ["finished", "disputed"];

const box = (id) => el("input", { type: "checkbox", id, onchange: () => announce("changed") });
const tools = ["paint-background", "eraser", "click-things"].map(box); // one at most is on
const [background, eraser, clicker, hidden] = [...tools, box("hide-outlines")];
const clickerLabel = el("label", { title: "Splits the things that touch" }, clicker, " Click each thing");
const size = el("input", { type: "range", id: "brush-size", min: 2, max: 60, value: 10 }); // on the screen
for (const tool of tools) tool.addEventListener("input", () => tools.forEach((other) => (other.checked &&= other === tool)));
$("#answers").before(el("div", { id: "brush" },
  el("label", {}, background, " Paint background"), el("label", { title: "Takes whole strokes away" }, eraser, " Eraser"), clickerLabel,
  el("label", {}, "Brush size ", size), el("label", {}, hidden, " Hide outlines")));

let guess = {}; // for the image in the large view: the `key` that it follows from, and its `marks`
let isAsking = false;

const keyOf = (image, { marks }) => JSON.stringify([image.id, [...classMap().keys()], marks.map(({ label, shape }) => [label, shape]).sort()]);
const isCurrent = (image, annotation) => guess.key === keyOf(image, annotation);
const isClick = ({ shape }) => !shape[2] && !shape[3];
const outlinesIn = (marks) => marks.filter((mark) => mark.shape[4] && !isStroke(mark));

/** Asks for an image's outlines once its strokes are saved. Strokes made meanwhile ask again. */
async function follow(image, annotation) {
  if (isAsking || isPending(image.id) || isCurrent(image, annotation)) return;
  const about = { id: image.id, key: keyOf(image, annotation) };
  isAsking = true;
  try {
    const { marks } = await ask("outlines", { id: image.id });
    guess = { ...about, marks: marks?.map(([label, ...shape]) => ({ label, shape })) };
  } catch (error) {
    guess = about;
    warn(error.message);
  }
  isAsking = false;
  announce("changed");
}
$("#viewer").addEventListener("close", () => (guess = {})); // other images may teach meanwhile

function draw(pen, { label, shape }) {
  const { path, width } = outlineOf(shape);
  pen.fillStyle = pen.strokeStyle = label === NONE ? "#fff" : colourOf(label);
  pen.lineWidth = width;
  pen.shadowColor = "#000";
  pen.shadowBlur = summary.isCounted && width === undefined ? pen.canvas.width / 400 : 0; // shows where things touch
  if (width === undefined) pen.fill(path, "evenodd");
  else pen.stroke(path);
}

function newPen({ size: [height, width] }, side, className) {
  const zoom = side / Math.max(height, width);
  const pen = el("canvas", { className, width: Math.ceil(zoom * width), height: Math.ceil(zoom * height) }).getContext("2d");
  pen.scale(pen.canvas.width / width, pen.canvas.height / height);
  pen.lineCap = pen.lineJoin = "round";
  return pen;
}

function shapes(image, annotation, isLarge) {
  clickerLabel.hidden = !summary.isCounted;
  const isGuessed = isLarge && !SETTLED.includes(annotation.status);
  if (isGuessed) follow(image, annotation);
  if (isLarge && hidden.checked) return [];
  const guessed = isGuessed && guess.id === image.id && guess.marks;
  const [outlines, strokes] = [guessed || outlinesIn(annotation.marks), annotation.marks.filter(isStroke)];
  const layers = [[outlines, guessed ? "guessed" : "outlines", 0.4], [strokes, "strokes", 0.85]];
  const canvases = layers.filter(([marks]) => marks.length).map(([marks, name, opacity]) => {
    const pen = newPen(image, isLarge ? LARGEST_CANVAS : CARD_CANVAS, name);
    marks.forEach((mark) => draw(pen, mark));
    pen.canvas.style.opacity = opacity;
    return pen.canvas;
  });
  return [...canvases, ...annotation.marks.filter(isClick).map(({ shape }) => ring(image, shape, "mark"))];
}

const strokeOf = ({ image }, path, scale) =>
  ({ label: background.checked || eraser.checked ? NONE : activeClass(), shape: strokeShape(path, size.value * scale / 2, image.size) });

/** Says whether the eraser's path has touched a stroke. */
function touches(path, reach, { shape }) {
  const [pen, outline] = [el("canvas").getContext("2d"), outlineOf(shape)];
  Object.assign(pen, { lineWidth: outline.width + reach, lineCap: "round" });
  const steps = path.flatMap(([x, y], index) => {
    const [x0, y0] = path[index - 1] ?? [x, y];
    const count = 1 + Math.floor(Math.hypot(x - x0, y - y0) / reach);
    return Array.from({ length: count }, (_, step) => [x + (x0 - x) * step / count, y + (y0 - y) * step / count]);
  });
  return steps.some((point) => pen.isPointInStroke(outline.path, ...point));
}

/** Returns the marks with a click at this point, or without the one that is there. */
function withClick({ size: [height, width] }, marks, [x, y], reach) {
  const kept = marks.filter((mark) => !isClick(mark) || Math.hypot(mark.shape[0] - x, mark.shape[1] - y) > reach);
  const shape = [Math.min(Math.floor(x), width - 1), Math.min(Math.floor(y), height - 1), 0, 0];
  return kept.length < marks.length ? kept : [...marks, { label: activeClass(), shape }];
}

let wet; // the pen of the stroke that is being painted
const dry = () => (wet?.canvas.remove(), (wet = undefined));
on("selected", dry);

const brush = {
  move(card, path, scale) {
    if (!activeClass() || clicker.checked) return;
    if (path.length === 1) dry();
    wet ??= newPen(card.image, LARGEST_CANVAS / 2, "wet");
    $("#frame .overlay").append(wet.canvas); // a redraw may have taken it
    draw(wet, strokeOf(card, path.slice(-2), scale));
  },

  end(card, path, scale) {
    dry();
    const { marks, status } = annotationOf(card.image);
    if (!activeClass()) return hint("First say what you outline: type its name, and press Enter.");
    if (status === "disputed") return hint("First choose an answer with one of its buttons.");
    if (clicker.checked) return perform(markChanges(card.image, withClick(card.image, marks, path[0], CLICK_REACH * scale)));
    const stroke = strokeOf(card, path, scale);
    const kept = marks.filter((mark) => !isStroke(mark)
      || (eraser.checked ? !touches(path, size.value * scale, mark) : String(mark.shape) !== String(stroke.shape)));
    if (eraser.checked && kept.length === marks.length) return hint("The eraser takes strokes away. To mend an outline, paint the background.");
    hidden.checked = false;
    perform(markChanges(card.image, eraser.checked ? kept : [...kept, stroke]));
  },
};

export default {
  views: ["label", "browse", "review", "accuracy", "finish"],
  noneText: "Nothing to outline",
  confirmsCards: false,
  drawsBoxes: false,
  help: {
    label: () => "Press Space to enlarge an image, and type the name of what you outline. Paint a few strokes inside it, and some on the background. "
      + "Mend the outlines with more strokes, and press Enter when they are right.",
    spotCheck: "Press Space, paint until the outlines are right, and finish each with Enter",
    review: "Keep each outline, or paint again.",
    finish: ["Train and measure", "The model learns from every stroke and finished outline, and measures all the images."],
    classButton: (name) => `Paint “${name}”`,
    deletedClass: "lose its outlines",
    keys: [["Drag", "In the large view: paint a stroke. With Shift, move the picture"], ["1 … 0", "Choose the class to paint"],
      ["Enter", "Finish: the outlines in view are right"], ["Alt+N", "Finish with nothing to outline"]],
  },

  activeClass,
  colourOf,
  shapes,
  brush,

  /** A label, a box or a stroke tells no area. */
  unknownClasses: (image, { classes, marks, unknown }) =>
    [...classMap().keys()].filter((name) => unknown.includes(name) || (classes.includes(name) && !labelsIn(outlinesIn(marks)).includes(name))),

  guesses: () => [],
  splitAnswers: () => [],
  reviewChoices: () => [],
  point() {},

  accepted(annotation, isLarge, image) {
    if (hidden.checked) return "Show the outlines before you accept them.";
    if (!isCurrent(image, annotation)) return "The outlines are still following your strokes. Look at them, and press Enter again.";
    if (!guess.marks?.length) return "Paint a stroke inside each class. If there is none, press “Nothing to outline”.";
    return { classes: labelsIn(guess.marks), marks: guess.marks, guesses: [], unknown: [] };
  },

  describe({ marks }) {
    const strokes = marks.filter(isStroke).length;
    return [labelsIn(outlinesIn(marks)).join(" + "), strokes && `${strokes} ${strokes > 1 ? "strokes" : "stroke"}`].filter(Boolean).join(", ");
  },

  giveClass(name) {
    background.checked = eraser.checked = false;
    chooseClass(name);
  },

  pointingHelp() {
    if (!activeClass()) return "Type the name of what you outline, and press Enter.";
    if (isAsking) return "The outlines are following…";
    if (clicker.checked) return `Click on each ${activeClass()}, or on a ring to remove it. Enter saves the outlines in view.`;
    return `${eraser.checked ? "Wipe over a stroke to take it away" : `Paint inside ${background.checked ? "the background" : activeClass()}`}. `
      + "Shift moves the picture. Enter saves the outlines in view.";
  },

  results({ figures, hasReport, areas }) {
    const shares = areas.map(([name, share]) => `${(100 * share).toFixed(1)}% ${name}`).join(", ");
    return [el("section", { className: "panel" }, figurePanel(figures),
      el("div", {}, el("p", { id: "totals" }, el("b", {}, shares), " of an image, on average."),
        actions(downloadButton("areas"), reportButton(hasReport))))];
  },
};
