// Labels in doubt, and images that may not belong.

import { grid } from "../cards.js";
import { actions, button, counted, empty, heading, onward } from "../dom.js";
import { afresh, go } from "../router.js";
import { ask } from "../server.js";

const PARTS = [
  ["People disagree", "They are left out of training until you label them."],
  ["Labels in doubt", "The worst first. Some are only hard. R says that a label is right, and Enter takes the guess. "
    + "A test image shows no guess, so that your answer is your own."],
  ["The same picture under two classes", "Labelling one copy labels them all."],
  ["Unlike all the rest", "They may not belong in the pile, or may show a class of their own."],
];

export default {
  load: ({ at, pages = 1 }) => ask("review", { at, pages: Number(pages) }),

  draw({ grids, totals }, options) {
    const more = () => go("review", { ...options, pages: Number(options.pages ?? 1) + 1 });
    const part = ([title, text], place) => {
      const [cards, total] = [grids[place], totals[place]];
      if (!total) return place ? [heading(title, ""), empty("None.")] : []; // one person never disagrees
      return [heading(title, `${cards.length < total ? `${cards.length} of ` : ""}${counted(total, "image")}. ${text}`),
        grid(cards, title), cards.length < total && actions(button("Show more", more))];
    };
    return [...PARTS.flatMap(part), actions(onward("Check the accuracy", () => go("accuracy")), button("Look again", afresh))];
  },
};
