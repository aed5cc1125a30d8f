// Batches of the images that teach the classifier most.

import { allCards, grid, setSkipped, skipped } from "../cards.js";
import { actions, button, empty, heading, onward } from "../dom.js";
import { project } from "../known.js";
import { confirmRest, finishStarted, skip } from "../labelling.js";
import { afresh, go } from "../router.js";
import { ask } from "../server.js";
import { pendingImages } from "../store.js";

export default {
  load: ({ at }) => ask("label", { at, skipped: [...skipped, ...pendingImages()] }),

  draw({ grids: [cards] }) {
    if (!cards.length) {
      return [heading("Nothing left to label", ""),
        empty(`Every training image is labeled${skipped.size ? " or skipped" : ""}.`),
        actions(onward("Check the accuracy", () => go("accuracy")),
          skipped.size > 0 && button("Show the skipped ones again", () => (setSkipped([...skipped], false), afresh())))];
    }
    const skipRest = () => (skip(allCards()), afresh());
    const hasGuesses = cards.some(({ guess }) => guess);
    return [
      heading("Label what matters most", project.several
        ? "A class's key switches it on or off. Enter says that an image has no other class. Space enlarges it, to mark things."
        : hasGuesses
        ? "These teach the classifier most. Correct the wrong guesses with a class's key or button, then confirm the rest."
        : "Select an image and type its class. Guesses appear once there are two classes."),
      grid(cards, "Batch"),
      hasGuesses
        ? actions(onward("Confirm the rest and go on", () => confirmRest() && afresh()), button("Skip the rest", skipRest))
        : actions(onward("Next batch", () => (finishStarted(), skipRest()))),
    ];
  },
};
