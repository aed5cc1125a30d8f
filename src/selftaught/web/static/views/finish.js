// Training the model, and sorting the pile into folders.

import { actions, button, counted, el, empty, heading, onward, percent } from "../dom.js";
import { project } from "../known.js";
import { show } from "../router.js";
import { ask, inTab, reportUrl } from "../server.js";
import { standing } from "../standing.js";
import { request } from "../summary.js";

const MEANINGS = { _unsure: "the guess is not sure enough", _unfamiliar: "unlike the images that it knows", _odd: "not good, and no known defect" };
const confidence = () => inTab.get("confidence") ?? 0.6;

async function start(name, options) {
  document.querySelector("main").ariaBusy = "true";
  await request(name, options);
  show();
}

function folderTable(folders) {
  const row = ([name, count]) => el("tr", {}, el("th", { scope: "row" }, name),
    el("td", { className: "faint" }, Object.hasOwn(MEANINGS, name) && MEANINGS[name]), el("td", {}, counted(count, "image")));
  return el("table", {}, el("caption", {}, "The folders"), folders.map(row));
}

const shares = (values, chosen, onchange) => el("select", { onchange }, [...new Set([...values, chosen])].sort((a, b) => a - b)
  .map((value) => el("option", { value, selected: value === chosen }, `${Number((100 * value).toFixed(3))}%`)));

function limitChoice({ asked, promised, rejected, unlabeled }) {
  const again = button("Train with this limit", () => start("train", { false_alarms: Number(rate.value) }), "primary");
  const rate = shares([0.01, 0.02, 0.05, 0.1, 0.2], asked, () => (again.hidden = Number(rate.value) === asked));
  again.hidden = true;
  return [
    actions(el("label", {}, "The share of good parts that it may reject ", rate), again),
    el("p", { id: "cost" }, `As trained, it rejects up to ${percent(promised)} of good parts. `,
      unlabeled > 0 && `Here it rejects ${rejected.toLocaleString("en")} of ${counted(unlabeled, "unlabeled image")}. `,
      "A lower share lets more bad parts pass."),
  ];
}

const confidenceChoice = () => [el("label", {}, "A guess goes to _unsure if its confidence is below ",
  shares([0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95], confidence(), ({ target }) => (inTab.set("confidence", Number(target.value)), show())))];

const reporting = (hasReport) => (hasReport ? el("a", { href: reportUrl(), target: "_blank", className: "button" }, "Open the report")
  : button("Write a report", () => start("report")));

function sorting({ into, hasArrays, hasReport, folders }) {
  const report = reporting(hasReport);
  if (hasArrays) return [empty("Images in arrays cannot be copied to folders. “selftaught predict” lists their labels."), actions(report)];
  const folder = el("input", { value: inTab.get("into") ?? into, oninput: () => inTab.set("into", folder.value) });
  return [el("label", { className: "wide" }, "Copy the images into ", folder),
    actions(onward("Sort", () => start("sort", { into: folder.value, min_confidence: confidence(), folders })), report)];
}

export default {
  followsLabels: true,

  load: () => ask("plan", { min_confidence: confidence() }),

  draw(plan) {
    const { job } = plan;
    const title = project.counts ? heading("Train", "The model learns from every finished image.")
      : heading("Train and sort", "Your labels come first, and the model guesses the rest. The originals stay where they are.");
    if (plan.isBusy) return [title, empty("Working. This view goes on by itself.")];
    const outcome = job && job.name !== "prepare" && (job.error || job.result);
    const report = outcome && el("pre", { className: `report ${job.error ? "bad" : ""}`, role: "status" }, outcome);
    if (plan.obstacle) return [title, empty(plan.obstacle, " ", el("a", { href: `#${plan.start}` }, "Label some images"))];
    if (!plan.standing) {
      return [title, job?.error && report,
        empty("First train on the project as it is now.", !project.counts && " You will see the size of each folder before anything is copied."),
        actions(onward("Train", () => start("train")))];
    }
    if (!plan.folders) {
      return [title, el("section", { className: "panel" }, standing(plan.standing)),
        empty("“selftaught predict FOLDER > counts.csv” now counts any pictures."), actions(reporting(plan.hasReport)), report];
    }
    return [title, el("section", { className: "panel" }, standing(plan.standing), folderTable(plan.folders)),
      ...(plan.limit ? limitChoice(plan.limit) : confidenceChoice()), ...sorting(plan), report];
  },
};
