// Training the model, and sorting the pile into folders.

import { actions, counted, el, empty, heading, on, onward } from "../dom.js";
import { address, show } from "../router.js";
import { ask, inTab } from "../server.js";
import { request, summary } from "../summary.js";

const MEANINGS = { _unsure: "the guess is not sure enough", _unfamiliar: "unlike the images that it knows", _odd: "not good, and no known defect" };
const confidence = () => inTab.get("confidence") ?? 0.6;

on("work", () => address().name === "finish" && show());

async function start(name, options) {
  document.querySelector("#onward").disabled = true;
  await request(name, options);
  show();
}

function folderTable(folders) {
  const row = ([name, count]) => el("tr", {}, el("th", { scope: "row" }, name),
    el("td", { className: "faint" }, MEANINGS[name] ?? ""), el("td", {}, counted(count, "image")));
  return el("table", {}, el("caption", {}, "The folders"), folders.map(row));
}

function sorting({ into, hasArrays }) {
  if (hasArrays) return [empty("Images in arrays cannot be copied to folders. “selftaught predict” lists their labels.")];
  const folder = el("input", { value: inTab.get("into") ?? into, oninput: () => inTab.set("into", folder.value) });
  const level = el("select", { onchange: () => (inTab.set("confidence", Number(level.value)), show()) },
    [0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95].map((value) => el("option", { value, selected: value === confidence() }, `${Math.round(100 * value)}%`)));
  return [
    el("label", {}, "A guess goes to _unsure if its confidence is below ", level),
    el("label", { className: "wide" }, "Copy the images into ", folder),
    actions(onward("Sort", () => start("sort", { into: folder.value, min_confidence: confidence() }))),
  ];
}

export default {
  load: () => ask("plan", { min_confidence: confidence() }),

  draw(plan) {
    const { job } = summary;
    const title = heading("Train and sort", "Your labels come first, and the model guesses the rest. The originals stay where they are.");
    if (job?.isRunning) return [title, empty("Working. The line above shows how far it is, and this view goes on by itself.")];
    const outcome = job && job.name !== "prepare" && (job.error || (job.name === "sort" && job.result));
    const report = outcome && el("pre", { className: `report ${job.error ? "bad" : ""}`, role: "status" }, outcome);
    if (plan.obstacle) return [title, empty(plan.obstacle, " ", el("a", { href: "#groups" }, "Name some groups"))];
    if (!plan.folders) {
      return [title, job?.error && report, empty("First train on your labels. You will see the size of each folder before anything is copied."),
        actions(onward("Train", () => start("train")))];
    }
    return [title, el("section", { className: "panel" }, el("pre", {}, plan.accuracy), folderTable(plan.folders)),
      ...sorting(plan), report];
  },
};
