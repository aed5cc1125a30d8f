// Drawing a model's figures with their intervals, for Accuracy and Finish.

import { el, percent } from "./dom.js";

export const between = (interval) => interval.map(percent).join(" to ");

/** Returns a summary's figures. What is not known comes before any of them. */
export const figurePanel = ({ unknown, figures, source, remarks }, ...more) => el("div", {},
  unknown && el("p", { className: "warning unknown" }, unknown),
  figures.flatMap(({ name, meaning, share, interval }, rank) => [
    el("p", { className: unknown || rank > 1 ? "" : "figure" }, percent(share), el("small", {}, ` ${name}`)),
    el("p", { className: "faint", title: `${percent(share)} ${meaning}` }, `95% interval ${between(interval)}`)]),
  [source, ...remarks].map((text) => text && el("p", {}, text)), ...more);
