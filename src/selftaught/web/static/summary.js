// Keeping in step with the server: other tabs' labels, the counts, lost labels, and work going on.

import { allCards } from "./cards.js";
import { $, announce, counted, el, on } from "./dom.js";
import { project } from "./known.js";
import { tell, warn } from "./messages.js";
import { ask } from "./server.js";
import { believe, flush, tellOfOtherPorts, trouble } from "./store.js";

const EVERY_MS = 2000;
const AFTER_SAVING_MS = 250; // wait for a pause, so that counting never holds up a label

export let summary = { counts: [] };
let timer;

export async function refresh() {
  clearTimeout(timer);
  try {
    summary = await ask("summary", { images: allCards().map(({ data }) => data.id), attended: document.hasFocus() });
    Object.assign(project, { several: summary.several, counts: summary.task === "counting", hasSpots: summary.hasSpots });
    believe(summary);
    draw();
    tell("summary", "");
    announce("summary");
  } catch (error) {
    tell("summary", trouble ? "" : error.message);
  }
  tellOfOtherPorts();
  flush();
  later(summary.job?.isRunning ? EVERY_MS / 2 : EVERY_MS);
}

function later(delay) {
  clearTimeout(timer);
  timer = setTimeout(refresh, delay);
}

export async function request(name, options) {
  await ask(name, options).catch((error) => warn(error.message));
  await refresh();
}

function draw() {
  const { labeled, images, isSample, notices, lost, job } = summary;
  $("#progress").textContent = `${labeled.toLocaleString("en")} of ${counted(images, "image")} labeled`
    + (isSample ? ", in a first sample" : "");
  $("nav [href='#oddest']").hidden = !project.hasSpots || project.counts;
  $("nav [href='#groups']").hidden = project.counts;
  document.body.classList.toggle("counts", project.counts);
  for (const node of document.querySelectorAll("#none, #viewer-none, .several")) node.hidden = !project.several;
  $("#notices").replaceChildren(...notices.map((text) => el("p", {}, text)));

  $("#work").hidden = !job?.isRunning && (summary.isCurrent || Boolean(job?.error));
  $("#work progress").hidden = !job?.isRunning;
  $("#work span").textContent = "The project has changed. The page follows as soon as you are back here, and DVC is free.";
  if (job?.isRunning) {
    const [done, total] = job.count;
    $("#work span").textContent = job.step + (total ? `: ${done.toLocaleString("en")} of ${total.toLocaleString("en")}` : "…")
      + (isSample ? " · You can label meanwhile." : "");
    if (total) $("#work progress").value = done / total;
    else $("#work progress").removeAttribute("value");
  }
  const failure = job?.name === "prepare" && job.error;
  tell("work", failure ? `${isSample ? "Only a sample of the images is ready" : "The page cannot follow the last change to the project"}.\n${failure}` : "",
    { choices: [["Try again", () => request("prepare")]] });

  const names = lost.slice(0, 3).join(", ") + (lost.length > 3 ? ", …" : "");
  const text = `The label files no longer have ${counted(lost.length, "change")} that you made here (${names}). `
    + "Perhaps an editor saved an older copy, rows were deleted, or Git went back.";
  const answer = (restore) => () => request("lost", { restore });
  tell("lost", lost.length ? text : "", { choices: [["Put them back", answer(true)], ["Leave them out", answer(false)]] });
}

on("saved", () => later(AFTER_SAVING_MS));
on("visibilitychange", () => document.hidden || refresh());
addEventListener("focus", refresh);
