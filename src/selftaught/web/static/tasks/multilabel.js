// Several classes an image. Giving a class makes a draft, and finishing says that there is no other.

import { annotationOf, foundIn, NONE, unique, withGuessesAccepted, withMark, withoutRing } from "../annotation.js";
import { save } from "../commands.js";
import { focusField } from "../field.js";
import { hint } from "../messages.js";
import { pick, picked } from "../pointer.js";
import { advance } from "../selection.js";
import { marking } from "./marking.js";
import { confidenceChoice, folderResults } from "./sorting.js";

const SAME_SPOT = 0.05; // of the picture's longer side

/** Returns the annotation with a class on or off. Off rejects its guesses, and removes its marks. */
function switched(annotation, name, isOn) {
  const isOther = ({ label }) => label !== name;
  return {
    ...annotation,
    classes: unique([...annotation.classes.filter((each) => each !== name), ...(isOn ? [name] : [])]),
    marks: annotation.marks.filter((mark) => isOn || isOther(mark)),
    guesses: annotation.guesses.filter((guess) => isOther(guess) || (isOn && guess.shape)),
  };
}

export default {
  ...marking,
  views: ["groups", "label", "browse", "review", "accuracy", "finish"],
  noneText: "No class",
  help: {
    label: () => "Type a class's name or press its digit to give it, and the digit again to take it away. "
      + "Enter finishes an image: it has what its card shows, guesses included, and nothing else. Space enlarges it, to mark things.",
    groups: "Each row holds similar images. Type a class that the selected row shows, and press Enter. "
      + "That makes drafts, which come first under Label, to be finished.",
    spotCheck: "Give each all its classes, and finish it with Enter",
    review: "The buttons name only the classes in doubt.",
    finish: ["Train and sort", "An image goes into a folder for each of its classes. The originals stay where they are."],
    classButton: (name) => `Switch “${name}” on or off`,
    deletedClass: "lose this class",
    keys: [["1 … 0", "Switch that class on or off. Twice rejects a guess"],
      ["Enter", "Finish: it has what is in view, and no other class"],
      ["Alt+N", "Finish with no class"], ["Alt+R", "Discard the draft"]],
  },

  unknownClasses: (image, { classes, unknown }) => unknown.filter((name) => !classes.includes(name)),

  /** A spot holds one thing, so of two guesses there, only the surer is offered. */
  guesses(image, { unknown }) {
    const found = foundIn(image).filter(({ label }) => unknown.includes(label));
    const isNear = (one, other) => one.shape && other.shape
      && Math.hypot(one.shape[0] - other.shape[0], one.shape[1] - other.shape[1]) < SAME_SPOT * Math.max(...image.size);
    return found.filter((guess, rank) => !found.slice(0, rank).some((surer) => isNear(surer, guess)));
  },

  splitAnswers: () => [],

  /** A card that shows neither an answer nor a guess does not say that it has no class. */
  accepted(annotation, isLarge, image) {
    const isBlank = annotation.status === "open" && !annotation.isAnswered && !annotation.classes.length && !image.guess;
    return isBlank ? "Give it its classes, or press “No class”." : withGuessesAccepted(annotation, isLarge);
  },

  /** Both choices leave the classes that nobody has looked for as they are. */
  reviewChoices(image, saved) {
    if (!image.found.length) {
      const run = () => (focusField(), hint("Switch classes on or off with their digits, and press Enter."));
      return [{ text: `Keep ${saved.classes.join(", ") || "none"}`, answer: saved }, { text: "Change…", run }];
    }
    const guessed = image.found.map(([label]) => label).filter((name) => name !== NONE);
    const added = guessed.filter((name) => !saved.classes.includes(name));
    const removed = saved.classes.filter((name) => !guessed.includes(name));
    const words = (...parts) => parts.filter(([, names]) => names.length).map(([verb, names]) => `${verb} ${names.join(", ")}`).join("; ");
    const changed = [...added, ...removed].reduce((annotation, name) => switched(annotation, name, added.includes(name)), saved);
    return [{ text: words(["Keep", removed], ["Keep without", added]), answer: saved },
      { text: words(["Remove", removed], ["Add", added]), answer: changed }];
  },

  giveClass(name, cards, { isTyped = false } = {}) {
    if (picked()) {
      const { shape, ring } = picked();
      const marked = (annotation) => withMark(ring ? withoutRing(annotation, ring) : annotation, name, shape);
      return save(cards, marked, { uses: name, isOneRing: true, then: pick });
    }
    const isOn = isTyped || !cards.every(({ image }) => annotationOf(image).classes.includes(name));
    const then = () => isTyped && cards[0]?.closest(".group") && advance(cards);
    save(cards, (annotation) => switched(annotation, name, isOn), { uses: name, then });
  },

  removeRing: (card, ring) => save([card], (annotation) => withoutRing(annotation, ring), { isOneRing: true, then: pick }),

  results: (plan) => folderResults(plan, confidenceChoice()),
};
