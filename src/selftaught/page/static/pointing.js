// Pointing in the large view: a click or a dragged box, which waits for its class.

import { $, announce, on } from "./dom.js";
import { marksOf } from "./known.js";
import { current } from "./selection.js";

const CLICK_PX = 5; // a shorter drag is a click
const REACH_PX = 12; // of a click, around a mark that it picks
const frame = $("#frame");

let pointed; // {id, box}, and `mark` if it is one that exists
let start;

export const pointer = () => ($("#viewer").open && pointed?.id === current()?.data.id ? pointed : undefined);

export function stopPointing() {
  pointed = start = undefined;
  announce("pointed");
}

function pointTo(event) {
  const { data } = current();
  const { left, top, width } = frame.getBoundingClientRect();
  const scale = data.size[1] / width;
  const within = (value, length) => Math.round(Math.min(Math.max(value * scale, 0), length));
  const [[x, y], [x2, y2]] = [start, event].map((at) => [within(at.clientX - left, data.size[1]), within(at.clientY - top, data.size[0])]);
  const isClick = Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) < CLICK_PX;
  const reach = REACH_PX * scale;
  const mark = isClick && marksOf(data).findLast(([, mx, my, across, down]) =>
    x >= mx - reach && x <= mx + across + reach && y >= my - reach && y <= my + down + reach
    && Math.min(x - mx, mx + across - x, y - my, my + down - y) <= reach);
  const box = isClick ? [x, y, 0, 0] : [Math.min(x, x2), Math.min(y, y2), Math.abs(x2 - x), Math.abs(y2 - y)];
  pointed = { id: data.id, box: mark ? mark.slice(1) : box, mark };
  announce("pointed");
}

frame.onpointerdown = (event) => {
  if (event.button || event.shiftKey || !frame.querySelector("img").naturalWidth) return;
  frame.setPointerCapture(event.pointerId);
  pointTo((start = event));
};
frame.onpointermove = (event) => start && pointTo(event);
frame.onpointerup = frame.onpointercancel = () => (start = undefined);
$("#viewer").addEventListener("cancel", (event) => pointer() && (event.preventDefault(), stopPointing()));
$("#viewer").addEventListener("close", stopPointing);
on("selected", () => pointed && !pointer() && stopPointing());
