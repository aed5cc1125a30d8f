// What the classification tasks share: a click picks a ring or a spot, which then gets its class.

import { labelsIn, ringsOf } from "../annotation.js";
import { ring } from "../overlay.js";
import { pick, picked } from "../pointer.js";
import { summary } from "../summary.js";

export const marking = {
  confirmsCards: true,
  drawsBoxes: true,

  point(card, { shape, ring: hit }) {
    const isInsideBox = hit?.shape[2] > 0 && String(hit.shape) === String(picked()?.shape); // a second click there
    pick(hit && !isInsideBox ? { shape: hit.shape, ring: hit } : { shape });
  },

  pointingHelp(target) {
    if (!target) return "Click on a thing to mark it, or drag a box with Shift. Dashed rings are guesses.";
    const own = target.ring?.isGuess ? "Enter accepts this guess, and Delete rejects it. Or give it another class."
      : target.ring ? "Give it another class, or press Delete." : "Give it its class.";
    return `${own}${summary.hasSpots ? " Alt+M finds more like this spot." : ""} Esc cancels.`;
  },

  /** A card is too small to judge a guessed ring, so it neither shows nor saves one. */
  shapes: (image, annotation, isLarge) => ringsOf(annotation)
    .filter(({ isGuess, answer }) => isLarge || !isGuess || answer)
    .map(({ label, shape, isGuess, answer }) =>
      ring(image, shape, isGuess ? "guess" : "mark", answer ? `${label} (answer ${answer})` : label + (isGuess ? "?" : ""))),

  /** Returns words such as "dent + crack?". */
  describe({ classes, guesses }) {
    const guessed = labelsIn(guesses).filter((name) => !classes.includes(name));
    return [...classes, ...guessed.map((name) => `${name}?`)].join(" + ");
  },
};
