// The Finish tab: training the model, and then the task's own results.

import { actions, button, counted, el, empty, heading, onward } from "../dom.js";
import { warn } from "../messages.js";
import { show } from "../router.js";
import { ask, inTab, reportUrl } from "../server.js";
import { request, summary } from "../summary.js";
import { task } from "../task.js";

export const minConfidence = () => inTab.get("confidence") ?? 0.6;

/** Starts a job on the server. The view follows it until it ends. */
export async function startJob(name, options) {
  document.querySelector("main").ariaBusy = "true";
  await request(name, options);
  show();
}

export const reportButton = (hasReport) => (hasReport ? el("a", { href: reportUrl(), target: "_blank", className: "button" }, "Open the report")
  : button("Write a report", () => startJob("report")));

/** Returns the button that saves the pile's "counts" or "areas" as a table. */
export const downloadButton = (name) => button(`Download the ${name}`, async () => {
  try {
    const href = URL.createObjectURL(new Blob([(await ask("download")).text], { type: "text/csv" }));
    el("a", { href, download: `${name}.csv` }).click();
  } catch (error) {
    warn(error.message);
  }
}, "primary");

export default {
  followsLabels: true,

  load: ({ start = 0 }) => ask("plan", { min_confidence: minConfidence(), start: Number(start) }),

  draw(plan) {
    const { job } = plan;
    const title = heading(...task.help.finish);
    if (plan.isBusy) return [title, empty("Working. This view goes on by itself.")];
    // The outcome comes first, where even a narrow window shows it.
    const text = job && job.name !== "prepare" && (job.error || job.result);
    const outcome = text && el("pre", { className: `report ${job.error ? "bad" : ""}`, role: "status" }, text);
    const drafts = summary.drafts > 0 && el("p", { className: "warning" }, `Not used until finished: ${counted(summary.drafts, "draft")}. `,
      el("a", { href: "#browse?by=draft" }, "Show"));
    if (plan.obstacle) return [title, drafts, empty(plan.obstacle, " ", el("a", { href: `#${plan.start}` }, "Label some images"))];
    if (plan.figures) return [title, outcome, drafts, ...task.results(plan)];
    return [title, job?.error && outcome, drafts, empty("First train on the project as it is now. You will see the results before anything is copied or written."),
      actions(onward("Train", () => startJob("train")))];
  },
};
