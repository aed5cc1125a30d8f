// The images that stand out from the pile, each with its odd spot.

import { grid } from "../cards.js";
import { actions, button, counted, empty, heading, onward } from "../dom.js";
import { go } from "../router.js";
import { ask } from "../server.js";

export default {
  load: ({ at, start = 0 }) => ask("oddest", { at, start: Number(start) }),

  draw({ grids: [cards], total, size, isPart }, options) {
    const start = Number(options.start ?? 0);
    const turn = (to) => () => go("oddest", { ...options, start: to });
    if (!cards.length) return [heading("Oddest first", ""), empty("Every training image has a label.")];
    const cardGrid = grid(cards, "Oddest images");
    cardGrid.classList.add("spots");
    return [
      heading("Oddest first", `${start + 1} to ${start + cards.length} of ${counted(total, "unlabeled image")}${isPart ? ", in a sample" : ""}, `
        + "each beside its oddest spot. Name the defects, and label the false alarms as good. O shows the map."),
      cardGrid,
      actions(start + size < total && onward("Next", turn(start + size)), start > 0 && button("Previous", turn(Math.max(0, start - size))),
        start + 2 * size < total && button("The most usual, to label as good", turn(total - size))),
    ];
  },
};
