// Labels in doubt, and images that may not belong.

import { grid } from "../cards.js";
import { actions, button, empty, heading, onward } from "../dom.js";
import { afresh, go } from "../router.js";
import { ask } from "../server.js";
import { summary } from "../summary.js";

function part(title, text, cards, otherwise) {
  return [heading(title, cards.length ? text : ""), cards.length ? grid(cards, title) : empty(otherwise)];
}

export default {
  load: ({ at }) => ask("review", { at }),

  draw: ({ grids: [contradicted, twins, strangest] }) => [
    ...part("Labels in doubt", "The other labels contradict these, the worst first. Some are only hard. "
      + "R says that a label is right, and Enter takes the guess. A test image shows no guess, so that your answer is your own.",
    contradicted, summary.counts.length > 1 ? "None: the labels agree, or you have checked them." : "This needs two classes."),
    ...part("The same picture under two classes", "Labelling one copy labels them all.", twins, "None."),
    ...part("Unlike all the rest", "They may not belong in the pile, or may show a class of their own.", strangest, "None."),
    actions(onward("Check the accuracy", () => go("accuracy")), button("Look again", afresh)),
  ],
};
