// Keeping in step with the server: other tabs' labels, the counts, lost labels, and work going on.

import { allCards } from "./cards.js";
import { $, announce, counted, el, on } from "./dom.js";
import { tell, warn } from "./messages.js";
import { ask } from "./server.js";
import { receive, flush, tellOfOtherPorts, trouble } from "./store.js";
import { task } from "./task.js";

const EVERY_MS = 2000;
const AFTER_SAVING_MS = 250; // wait for a pause, so that counting never holds up a label

export let summary = { counts: [] };
let timer;
let connected;
/** Resolves once the server has first answered. */
export const whenConnected = new Promise((resolve) => (connected = resolve));

/** Asks the server how things stand, and again every few seconds. */
export async function refresh() {
  clearTimeout(timer);
  try {
    const before = summary.task;
    summary = await ask("summary", { images: allCards().map(({ image }) => image.id), attended: document.hasFocus() });
    if (before && before !== summary.task) return location.reload(); // another task has another module
    connected();
    receive(summary);
    if (task) draw();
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

/** Sends a request that starts or settles something, and shows any error. */
export async function request(name, options) {
  await ask(name, options).catch((error) => warn(error.message));
  await refresh();
}

function draw() {
  const { labeled, images, isSample, notices, lost, job, drafts, disputes, share } = summary;
  $("#progress").textContent = `${labeled.toLocaleString("en")} of ${counted(images, "image")} labeled`
    + (isSample ? ", in a first sample" : "");
  $("#share").textContent = share.total > 1 ? `You are offered share ${share.number} of ${share.total}.` : "";
  Object.assign($("#drafts"), { hidden: !drafts, textContent: `${counted(drafts, "draft")} to finish` });
  Object.assign($("#disputes"), { hidden: !disputes, textContent: `People disagree on ${counted(disputes, "image")}` });
  for (const link of document.querySelectorAll("nav a")) link.hidden = !task.views.includes(link.hash.slice(1));
  // Any project with a backbone can be searched for anomalies, if its images have classes to give.
  $("nav [href='#oddest']").hidden = !(summary.hasSpots && task.confirmsCards);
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
  const text = `The label files no longer have the latest rows of ${counted(lost.length, "image")} (${names}). `
    + "Perhaps an editor saved an older copy, rows were deleted, or Git went back.";
  const answer = (restore) => () => request("lost", { restore });
  tell("lost", lost.length ? text : "", { choices: [["Put them back", answer(true)], ["Leave them out", answer(false)]] });
}

on("saved", () => later(AFTER_SAVING_MS));
on("visibilitychange", () => document.hidden || refresh());
addEventListener("focus", refresh);
