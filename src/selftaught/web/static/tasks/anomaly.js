// Anomaly detection, which users know as inspection: one class an image, and a threshold to choose.

import { foundIn } from "../annotation.js";
import { actions, button, counted, el, percent } from "../dom.js";
import { ring } from "../overlay.js";
import { startJob } from "../views/finish.js";
import multiclass from "./multiclass.js";
import { folderResults } from "./sorting.js";

const ODD = "_odd"; // the guess for a rejected part whose defect has no name
const CAUSES = { spot: "for a spot", colour: "for its colour", whole: "as a whole" };

/** Returns the table of what each rate of false alarms would cost. `onChange` is told whether the chosen one is the trained one. */
function limitChoice({ asked, promised, points, unlabeled }, onChange) {
  const retrain = button("Train with this limit", () => startJob("train", { false_alarms: chosen }), "primary");
  const note = el("span", { className: "warning" }, "Sorting waits until the model has this limit.");
  const pending = Object.assign(actions(retrain, note), { hidden: true });
  let chosen = asked;
  const row = ({ rate, rejected, missed, defects }) => {
    const onchange = () => {
      chosen = rate;
      pending.hidden = rate === asked;
      onChange(rate === asked);
    };
    const about = rate === asked ? "" : "about ";
    return el("tr", {},
      el("th", { scope: "row" }, el("label", {}, el("input", { type: "radio", name: "rate", checked: rate === asked, onchange }),
        ` ${Number((100 * rate).toFixed(3))}%`)),
      unlabeled > 0 && el("td", {}, about + rejected.toLocaleString("en")), defects > 0 && el("td", {}, about + missed));
  };
  const [{ defects }] = points;
  const head = el("tr", {}, el("th", {}, "Good parts that it may reject"),
    unlabeled > 0 && el("th", {}, `Rejected, of ${counted(unlabeled, "unlabeled image")}`),
    defects > 0 && el("th", {}, `Not odd enough, of ${counted(defects, "labeled defect")}`));
  return [
    el("table", { id: "limits" }, el("caption", {}, "The limit. A lower share lets more bad parts pass."), head, points.map(row)),
    el("p", { id: "cost" }, `As trained, it rejects up to ${percent(promised)} of good parts.`), pending];
}

export default {
  ...multiclass,
  help: {
    ...multiclass.help,
    label: (hasGuesses) => (hasGuesses ? "Correct the wrong guesses, and name the defect of each odd part. Then confirm the rest."
      : "Label good parts with their class's digit. For a defect, type its name and press Enter."),
    review: "A bad part that is labeled good teaches the model to pass that defect, or counts as a false alarm.",
    finish: ["Train and sort", "Your labels come first, and the model passes or rejects the rest. The originals stay where they are."],
    keys: [...multiclass.help.keys, ["Alt+O", "Show or hide the map of oddness"]],
  },

  /** The detector finds its own spots, so a guess is about the whole part, and its ring only shows why. */
  guesses: (image) => foundIn(image).slice(0, 1).map(({ label }) => ({ label, shape: null, cause: image.cause })),

  shapes(image, annotation, isLarge) {
    const evidence = annotation.guesses.length && !image.spot ? foundIn(image).filter(({ shape }) => shape) : [];
    return [...multiclass.shapes(image, annotation, isLarge), ...evidence.map(({ shape }) => ring(image, shape, "spot"))];
  },

  describe(annotation) {
    const [{ label, cause } = {}] = annotation.guesses;
    const text = label === ODD ? "odd?" : multiclass.describe(annotation);
    return cause ? `${text} (${CAUSES[cause] ?? cause})` : text;
  },

  accepted: (annotation, isLarge) => (annotation.guesses.some(({ label }) => label === ODD)
    ? "Odd is no class: type the defect's name, label the part as good, or skip it." : multiclass.accepted(annotation, isLarge)),

  pointingHelp: (target) => (target ? multiclass.pointingHelp(target) : "Give the part its class. Click on a spot to find more like it."),

  results(plan) {
    // The folders and Sort belong to the trained limit, so they go while another is chosen.
    const showSorting = (isTrained) => document.querySelectorAll("#folders, #sorting").forEach((node) => (node.hidden = !isTrained));
    return folderResults(plan, limitChoice(plan.limit, showSorting));
  },
};
