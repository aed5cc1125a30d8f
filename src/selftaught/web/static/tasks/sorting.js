// The results of the tasks that sort a pile: the size of each folder, and the button that copies.

import { actions, counted, el, empty, onward } from "../dom.js";
import { figurePanel } from "../figures.js";
import { show } from "../router.js";
import { inTab } from "../server.js";
import { minConfidence, reportButton, startJob } from "../views/finish.js";

const MEANINGS = { _unsure: "the guess is not sure enough", _unfamiliar: "unlike the images that it knows", _odd: "not good, and no known defect" };

function folderTable(folders) {
  const row = ([name, count]) => el("tr", {}, el("th", { scope: "row" }, name),
    el("td", { className: "faint" }, Object.hasOwn(MEANINGS, name) && MEANINGS[name]), el("td", {}, counted(count, "image")));
  return el("table", { id: "folders" }, el("caption", {}, "The folders"), folders.map(row));
}

/** Returns the menu of the confidence below which a guess goes to _unsure. */
export function confidenceChoice() {
  const onchange = ({ target }) => {
    inTab.set("confidence", Number(target.value));
    show();
  };
  const options = [0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95].map((value) => el("option", { value, selected: value === minConfidence() }, `${Math.round(100 * value)}%`));
  return [el("label", {}, "A guess goes to _unsure if its confidence is below ", el("select", { onchange }, options))];
}

function sortForm({ into, hasArrays, hasReport, folders }) {
  const report = reportButton(hasReport);
  if (hasArrays) return [empty("Images in arrays cannot be copied to folders. “selftaught predict” lists their labels."), actions(report)];
  const folder = el("input", { value: inTab.get("into") ?? into, oninput: () => inTab.set("into", folder.value) });
  const sort = () => form.hidden || startJob("sort", { into: folder.value, min_confidence: minConfidence(), folders });
  const form = el("div", { id: "sorting" }, el("label", { className: "wide" }, "Copy the images into ", folder), actions(onward("Sort", sort), report));
  return [form];
}

/** Returns the figures and the folders, then the task's own `settings`, then the form that sorts. */
export const folderResults = (plan, settings) => [
  el("section", { className: "panel" }, figurePanel(plan.figures), folderTable(plan.folders)), ...settings, ...sortForm(plan)];
