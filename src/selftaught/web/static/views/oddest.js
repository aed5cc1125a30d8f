// The Oddest tab: the images with the highest anomaly scores, each beside its map's peak.

import { batchButtons, excludedIds, unskipButton } from "../batches.js";
import { grid, skipped } from "../cards.js";
import { actions, button, counted, empty, heading } from "../dom.js";
import { go } from "../router.js";
import { ask } from "../server.js";

export default {
  load: ({ at, usual }) => ask("oddest", { at, skipped: excludedIds(), usual: Boolean(usual) }),

  draw({ grids: [cards], total, isPart }, { usual }) {
    const title = usual ? "The most usual first" : "Oddest first";
    if (!cards.length) {
      return [heading(title, ""), empty(`Every training image is labeled${skipped.size ? " or skipped" : ""}.`), actions(unskipButton())];
    }
    return [
      heading(title, `Of ${counted(total, "unlabeled image")}${isPart ? ", in a sample" : ""}, each beside its oddest spot. `
        + "Type a defect's name and press Enter, and label the false alarms as good. Alt+O shows the map."),
      grid(cards, title),
      actions(batchButtons(cards), unskipButton(), usual ? button("The oddest", () => go("oddest"))
        : total > 2 * cards.length && button("The most usual, to label as good", () => go("oddest", { usual: 1 }))),
    ];
  },
};
