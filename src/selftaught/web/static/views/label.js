// The Label tab: active learning's batches, of the images that teach the model most.

import { batchButtons, excludedIds, unskipButton } from "../batches.js";
import { grid, skipped } from "../cards.js";
import { actions, empty, heading, onward } from "../dom.js";
import { go } from "../router.js";
import { ask } from "../server.js";
import { task } from "../task.js";

export default {
  load: ({ at }) => ask("label", { at, skipped: excludedIds() }),

  draw({ grids: [cards] }) {
    if (!cards.length) {
      return [heading("Nothing left to label", ""),
        empty(`Every training image is labeled${skipped.size ? " or skipped" : ""}.`),
        actions(onward("Check the accuracy", () => go("accuracy")), unskipButton())];
    }
    return [
      heading("Label what matters most", task.help.label(cards.some(({ guess }) => guess))),
      grid(cards, "Batch"), actions(batchButtons(cards)),
    ];
  },
};
