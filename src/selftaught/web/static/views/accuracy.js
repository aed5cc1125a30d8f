// The Accuracy tab: the spot check, how good the classifier is, and what to do next.

import { grid } from "../cards.js";
import { actions, button, el, empty, heading, onward, percent } from "../dom.js";
import { between, figurePanel } from "../figures.js";
import { afresh, show } from "../router.js";
import { ask, imageUrl } from "../server.js";
import { request } from "../summary.js";
import { task } from "../task.js";

const STEPS = { oddest: "See the oddest", groups: "Name some groups", label: "Label more", browse: "Browse", finish: "Train" };

function recallTable(recalls) {
  const line = (row) => el("tr", {},
    el("th", { scope: "row" }, row.class.replace(/^_(odd|none)$/, "$1")), el("td", {}, row.images && el("progress", { value: row.recall })),
    el("td", { className: "faint" }, row.images && between([row.recall_low, row.recall_high])),
    el("td", {}, row.images ? `${percent(row.recall)} of ${row.images.toLocaleString("en")}` : row.isFew ? "too few to tell" : "not tested"));
  return el("table", {}, el("caption", {}, "Share of each class that it gets right, with its 95% interval"), recalls.map(line));
}

function lookAlikes(pairs) {
  const picture = (id, side) => el("img", { src: imageUrl(id), alt: side ? "A training image" : "A test image" });
  const accept = async ({ target }) => ((target.disabled = true), await request("group"), show());
  return [
    heading("Does each pair show one thing?", "The left one is tested on, and the right one is trained on. If they do, all such "
      + "look-alikes in the pile go into data/groups.csv, and the test set is drawn anew. No label is lost."),
    el("div", { className: "pairs" }, pairs.map((pair) => el("figure", {}, pair.map(picture)))),
    actions(button("Yes, keep look-alikes together", accept, "primary"), el("a", { href: "#label" }, "No, go on labelling")),
  ];
}

export default {
  followsLabels: true,

  load: ({ at }) => ask("accuracy", { at }),

  staysAtTop: ({ step, pairs }) => !step || step.view || pairs.length, // unless the spot check is the next step

  draw(answer) {
    const title = heading("How good is it?", "Measured on test images, which the model never learns from.");
    if (answer.isWaiting) return [title, empty("This appears when all the images and settings have been read. You can label meanwhile.")];
    const { grids: [cards], step, recalls, pairs } = answer;
    const next = el("p", { id: "step" }, el("b", {}, "Next: "), step.text, " ", step.view && el("a", { href: `#${step.view}` }, STEPS[step.view]));
    return [title, el("section", { className: "panel" }, figurePanel(answer, next), recalls && recallTable(recalls)),
      ...(pairs.length ? lookAlikes(pairs) : []),
      ...(cards.length ? [
        heading("Spot check", `Random test images, without a guess. ${task.help.spotCheck}, also the hard ones.`),
        grid(cards, "Spot check"), actions(onward("Score the finished ones and go on", afresh))] : [])];
  },
};
