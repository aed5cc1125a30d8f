// The Review tab: disputes after a merge, label issues, conflicting duplicates and outliers.

import { grid } from "../cards.js";
import { actions, button, counted, empty, heading, onward } from "../dom.js";
import { afresh, go } from "../router.js";
import { ask } from "../server.js";
import { task } from "../task.js";

const parts = () => [
  ["People disagree", "A merge has brought two answers, so they are left out of training. Keep one, or give your own. Space shows the answers' rings."],
  ["Labels in doubt", `The worst first. Some are only hard. ${task.help.review} `
    + "A test image shows no guess, so that your answer is your own."],
  ["The same picture under two classes", "Labelling one copy labels them all."],
  ["Unlike all the rest", "They may not belong in the pile, or may show a class of their own."],
];

export default {
  load: ({ at, pages = 1 }) => ask("review", { at, pages: Number(pages) }),

  draw({ grids, totals }, options) {
    const more = () => go("review", { ...options, pages: Number(options.pages ?? 1) + 1 });
    const part = ([title, text], index) => {
      const [cards, total] = [grids[index], totals[index]];
      if (!total) return index ? [heading(title, ""), empty("None.")] : []; // one person never disagrees
      return [heading(title, `${cards.length < total ? `${cards.length} of ` : ""}${counted(total, "image")}. ${text}`),
        grid(cards, title), cards.length < total && actions(button("Show more", more))];
    };
    return [...parts().flatMap(part), actions(onward("Check the accuracy", () => go("accuracy")), button("Look again", afresh))];
  },
};
