// The spot check, and how good the classifier is.

import { grid } from "../cards.js";
import { actions, counted, el, empty, heading, on, onward, percent } from "../dom.js";
import { finishStarted } from "../labelling.js";
import { address, afresh } from "../router.js";
import { ask } from "../server.js";
import { summary } from "../summary.js";

const STEPS = { oddest: "See the oddest", groups: "Name some groups", label: "Label more", browse: "Browse", finish: "Train and sort" };

function panel({ headline, remarks, trust, recalls, advice, next }) {
  const recall = ([name, share, count]) => el("tr", {},
    el("th", { scope: "row" }, name), el("td", {}, count > 0 && el("progress", { value: share })),
    el("td", {}, count ? `${percent(share)} of ${count.toLocaleString("en")}` : "not tested"));
  return el("section", { className: "panel" },
    el("div", {},
      headline && [el("p", { className: "figure" }, percent(headline.share), el("small", {}, ` ${headline.name}`)),
        el("p", {}, `95% interval ${headline.interval.map(percent).join(" to ")}, from ${counted(headline.count, "test image")}.`)],
      remarks.map((text) => el("p", {}, text)),
      trust && el("p", { className: "warning" }, trust),
      el("p", {}, advice, " ", el("a", { href: `#${next}` }, STEPS[next]))),
    recalls && el("table", {}, el("caption", {}, "Share of each class that it gets right"), recalls.map(recall)));
}

let isWaiting = false;
on("work", () => isWaiting && !summary.isSample && address().name === "accuracy" && afresh());

export default {
  load: ({ at }) => ask("accuracy", { at }),

  staysAtTop: ({ trust }) => !trust, // with enough test images, the figure is what one comes for

  draw(answer) {
    const title = heading("How good is it?", "Measured on test images, which the classifier never learns from.");
    isWaiting = answer.isSample;
    if (isWaiting) return [title, empty("This appears when all the images are ready. You can label meanwhile.")];
    const [cards] = answer.grids;
    return [title, panel(answer), ...(cards.length ? [
      heading("Spot check", "Random test images, without a guess. Label every one, also the hard ones."),
      grid(cards, "Spot check"), actions(onward("Score these and go on", () => (finishStarted(), afresh())))] : [])];
  },
};
