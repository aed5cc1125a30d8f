// Batches of the images that teach the classifier most.

import { goingOn, passed, unskipping } from "../batches.js";
import { grid, skipped } from "../cards.js";
import { actions, empty, heading, onward } from "../dom.js";
import { project } from "../known.js";
import { go } from "../router.js";
import { ask } from "../server.js";

export default {
  load: ({ at }) => ask("label", { at, skipped: passed() }),

  draw({ grids: [cards] }) {
    if (!cards.length) {
      return [heading("Nothing left to label", ""),
        empty(`Every training image is labeled${skipped.size ? " or skipped" : ""}.`),
        actions(onward("Check the accuracy", () => go("accuracy")), unskipping())];
    }
    return [
      heading("Label what matters most", project.counts
        ? "Press Enter to enlarge an image, and N to name what you count. Click on each thing, and press Enter once none is left. "
          + "The next image comes with rings to mend. A class's key chooses what a click marks. E says that there is nothing."
        : project.several
        ? "A class's key gives it, and with Shift denies it. N types a new one. Enter confirms what the card shows, guesses included, "
          + "and nothing else. E says that it has no class. Space enlarges it, to mark things."
        : cards.some(({ guess }) => guess)
        ? "These teach the classifier most. Correct the wrong guesses with a class's key or button, then confirm the rest."
        : "Select an image, press N, type its class and press Enter. Guesses appear once there are two classes."),
      grid(cards, "Batch"), actions(goingOn(cards)),
    ];
  },
};
