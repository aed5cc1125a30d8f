// Pointing in the large view: at a ring, or at a new spot or box, which then waits for its class.

import { toggle } from "./counting.js";
import { $, announce, on } from "./dom.js";
import { project, ringsOf } from "./known.js";
import { current } from "./selection.js";

const CLICK_PX = 5; // a shorter drag is a click
const REACH_PX = 14; // of a click, around a ring that it picks
const frame = $("#frame");

let pointed; // {id, box}, and the `ring` if it is one that exists
let drag; // its `start` is in the picture's pixels, which a zoom leaves where they are

export const pointer = () => ($("#viewer").open && pointed?.id === current()?.data.id ? pointed : undefined);

export function stopPointing() {
  pointed = drag = undefined;
  announce("pointed");
}

const scale = () => current().data.size[1] / frame.getBoundingClientRect().width;

function spotOf({ clientX, clientY }) {
  const [{ left, top }, [height, width]] = [frame.getBoundingClientRect(), current().data.size];
  const within = (value, length) => Math.min(Math.max(value * scale(), 0), length);
  return [within(clientX - left, width), within(clientY - top, height)];
}

/** The smallest that the spot is in or near, and of equal ones the nearest. */
function ringAt(data, [x, y]) {
  const gap = ({ box: [left, top, across, down] }) => Math.hypot(Math.max(left - x, 0, x - left - across), Math.max(top - y, 0, y - top - down));
  const area = ({ box }) => box[2] * box[3];
  const reach = Math.min(REACH_PX, 1 + (frame.querySelector(".point")?.offsetWidth ?? Infinity) / 2); // crowded rings are smaller
  return ringsOf(data).filter((ring) => gap(ring) <= reach * scale()).sort((a, b) => area(a) - area(b) || gap(a) - gap(b))[0];
}

function pointTo(event) {
  const [{ data }, spots] = [current(), [drag.start, spotOf(event)]];
  const isClick = Math.hypot(spots[1][0] - spots[0][0], spots[1][1] - spots[0][1]) < CLICK_PX * scale();
  const [[x, y], [x2, y2]] = spots.map((spot) => spot.map(Math.round));
  const hit = isClick ? ringAt(data, drag.start) : undefined;
  // A second click in a box means a spot inside it.
  const ring = hit?.box[2] && String(hit.box) === String(drag.before?.box) ? undefined : hit;
  const box = isClick ? [x, y, 0, 0] : [Math.min(x, x2), Math.min(y, y2), Math.abs(x2 - x), Math.abs(y2 - y)];
  pointed = { id: data.id, box: ring?.box ?? box, ring };
  announce("pointed");
}

frame.onpointerdown = (event) => {
  if (event.button || event.shiftKey || !frame.querySelector("img").naturalWidth) return;
  frame.setPointerCapture(event.pointerId);
  drag = { start: spotOf(event), before: pointer() };
  pointTo(event);
};
frame.onpointermove = (event) => drag && pointTo(event);
frame.onpointercancel = () => (drag = undefined);
frame.onpointerup = () => {
  const clicked = project.counts && drag && pointer();
  drag = undefined;
  if (clicked) (stopPointing(), toggle(clicked));
};
$("#viewer").addEventListener("cancel", (event) => pointer() && (event.preventDefault(), stopPointing()));
$("#viewer").addEventListener("close", stopPointing);
on("selected", () => pointed && !pointer() && stopPointing());
