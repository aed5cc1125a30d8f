// One class an image. Giving a class finishes the image at once.

import { annotationOf, EMPTY, foundIn, withGuessesAccepted, withMark, withoutRing } from "../annotation.js";
import { save } from "../commands.js";
import { focusField } from "../field.js";
import { hint } from "../messages.js";
import { pick, picked } from "../pointer.js";
import { advance } from "../selection.js";
import { marking } from "./marking.js";
import { confidenceChoice, folderResults } from "./sorting.js";

/** Returns the annotation with this one class. Its marks take that class too. */
const relabeled = ({ marks }, name) => ({ ...EMPTY, classes: [name], marks: marks.map(({ shape }) => ({ label: name, shape })) });

function markPicked(name, card) {
  const { shape, ring } = picked();
  const marked = (annotation) => {
    const rest = ring ? withoutRing(annotation, ring) : annotation;
    return withMark(relabeled(rest, name), name, shape);
  };
  const other = othersMark(card, ring, name);
  if (other) return hint(`This image has a mark of “${other.label}”. For several classes on an image, set several_labels in params.yaml.`);
  save([card], marked, { finishes: true, uses: name, isOneRing: true, then: pick });
}

function othersMark({ image }, ring, name) {
  const annotation = annotationOf(image);
  return (ring ? withoutRing(annotation, ring) : annotation).marks.find(({ label }) => label !== name);
}

export default {
  ...marking,
  views: ["groups", "label", "browse", "review", "accuracy", "finish"],
  help: {
    label: (hasGuesses) => (hasGuesses
      ? "These teach the classifier most. Correct the wrong guesses with a class's digit or name, then confirm the rest."
      : "Type the selected image's class, and press Enter. Guesses appear once there are two classes."),
    groups: "Each row holds similar images. If the selected row shows one class, type its name and press Enter. "
      + "In a mixed row, click the images that belong together, with Ctrl.",
    spotCheck: "Label every one",
    review: "Keep each label, or change it.",
    finish: ["Train and sort", "Your labels come first, and the model guesses the rest. The originals stay where they are."],
    classButton: (name) => `Label the selection “${name}”`,
    deletedClass: "have no label",
    keys: [["1 … 0", "Give the selection that class"], ["Enter", "Confirm the guess"]],
  },

  unknownClasses: () => [],
  guesses: (image) => foundIn(image).slice(0, 1),

  /** Git's own merge keeps both people's rows without numbering them. */
  splitAnswers: ({ classes, marks }) => classes.map((name) =>
    ({ ...EMPTY, classes: [name], marks: marks.filter(({ label }) => label === name) })),

  accepted(annotation, isLarge) {
    const answer = withGuessesAccepted(annotation, isLarge);
    return answer.classes.length === 1 ? answer : "Give it a class: type its name, or press its digit.";
  },

  reviewChoices: (image, saved) => [
    { text: `Keep ${saved.classes[0]}`, answer: saved },
    image.guess ? { text: `Change to ${image.guess}`, answer: relabeled(saved, image.guess) }
      : { text: "Change to…", run: () => (focusField(), hint("Type its class, or press that class's digit.")) }],

  giveClass(name, cards) {
    if (picked()) return markPicked(name, cards[0]);
    save(cards, (annotation) => relabeled(annotation, name), { finishes: true, uses: name, then: () => cards.length && advance(cards) });
  },

  /** Rejecting a guess is no answer yet. Removing a mark changes the answer, which goes with its last mark. */
  removeRing(card, ring) {
    const finishes = !ring.isGuess && annotationOf(card.image).status !== "disputed";
    save([card], (annotation) => withoutRing(annotation, ring), { finishes, isOneRing: true, then: pick });
  },

  results: (plan) => folderResults(plan, confidenceChoice()),
};
