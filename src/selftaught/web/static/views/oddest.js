// The images that stand out from the pile, each with its odd spot.

import { goingOn, passed, unskipping } from "../batches.js";
import { grid, skipped } from "../cards.js";
import { actions, button, counted, empty, heading } from "../dom.js";
import { go } from "../router.js";
import { ask } from "../server.js";

export default {
  load: ({ at, usual }) => ask("oddest", { at, skipped: passed(), usual: Boolean(usual) }),

  draw({ grids: [cards], total, isPart }, { usual }) {
    const title = usual ? "The most usual first" : "Oddest first";
    if (!cards.length) {
      return [heading(title, ""), empty(`Every training image is labeled${skipped.size ? " or skipped" : ""}.`), actions(unskipping())];
    }
    return [
      heading(title, `Of ${counted(total, "unlabeled image")}${isPart ? ", in a sample" : ""}, each beside its oddest spot. `
        + "Press N to name a defect, and label the false alarms as good. O shows the map."),
      grid(cards, title),
      actions(goingOn(cards), unskipping(), usual ? button("The oddest", () => go("oddest"))
        : total > 2 * cards.length && button("The most usual, to label as good", () => go("oddest", { usual: 1 }))),
    ];
  },
};
