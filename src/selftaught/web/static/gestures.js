// The mouse and fingers in the large view. A click goes to the task, and a drag moves the picture.
// Only with Shift, or with the box tool, does a drag draw a box. Where the task has a brush, a drag
// paints, and only with Shift does it move the picture.

import { annotationOf, ringsOf } from "./annotation.js";
import { $, on } from "./dom.js";
import { pick } from "./pointer.js";
import { current } from "./selection.js";
import { task } from "./task.js";
import { isPictureShown } from "./viewer.js";

const SLIP_PX = 10; // a shorter drag is a click where it began
const REACH_PX = 14; // of a click, around a ring that it picks
const [stage, frame, boxTool] = ["#stage", "#frame", "#box-tool"].map($);

let drag; // its `start` is in the picture's pixels, which a zoom leaves where they are

/** Returns how many of the picture's pixels one of the screen's spans. */
const scale = () => current().image.size[1] / frame.getBoundingClientRect().width;

function positionOf({ clientX, clientY }) {
  const { left, top } = frame.getBoundingClientRect();
  const [height, width] = current().image.size;
  const within = (value, length) => Math.min(Math.max(value * scale(), 0), length);
  return [within(clientX - left, width), within(clientY - top, height)];
}

/** Returns the smallest ring that a position is in or near, and of equal ones the nearest. */
function ringAt([x, y]) {
  const gap = ({ shape: [left, top, across, down] }) =>
    Math.hypot(Math.max(left - x, 0, x - left - across), Math.max(top - y, 0, y - top - down));
  const area = ({ shape }) => shape[2] * shape[3];
  const reach = Math.min(REACH_PX, 1 + (frame.querySelector(".point")?.offsetWidth ?? Infinity) / 2); // crowded rings are smaller
  const near = ringsOf(annotationOf(current().image)).filter((ring) => gap(ring) <= reach * scale());
  return near.sort((a, b) => area(a) - area(b) || gap(a) - gap(b))[0];
}

function boxTo(event) {
  const [[x, y], [x2, y2]] = [drag.start, positionOf(event)].map((position) => position.map(Math.round));
  return [Math.min(x, x2), Math.min(y, y2), Math.abs(x2 - x), Math.abs(y2 - y)];
}

frame.onpointerdown = (event) => {
  if (event.button || !event.isPrimary || !isPictureShown()) return (drag = undefined); // a second finger ends it
  frame.setPointerCapture(event.pointerId);
  const isBox = task.drawsBoxes && (event.shiftKey || boxTool.checked);
  drag = { card: current(), start: positionOf(event), first: event, last: event, isBox, hasMoved: false };
  if (task.brush && !event.shiftKey) task.brush.move(drag.card, (drag.path = [drag.start]), scale());
};

frame.onpointermove = (event) => {
  if (!drag) return;
  if (drag.path) {
    drag.path.push(positionOf(event));
    return task.brush.move(drag.card, drag.path, scale());
  }
  drag.hasMoved ||= Math.hypot(event.clientX - drag.first.clientX, event.clientY - drag.first.clientY) > SLIP_PX;
  if (!drag.hasMoved) return;
  if (drag.isBox) pick({ shape: boxTo(event) });
  else stage.scrollBy(drag.last.clientX - event.clientX, drag.last.clientY - event.clientY);
  drag.last = event;
};

frame.onpointerup = () => {
  const ended = drag;
  drag = undefined;
  if (ended?.path) return task.brush.end(ended.card, ended.path, scale());
  if (!ended || ended.hasMoved || !isPictureShown()) return;
  task.point(ended.card, { shape: [...ended.start.map(Math.round), 0, 0], ring: ringAt(ended.start) });
};

frame.onpointercancel = () => (drag = undefined);
on("selected", () => (drag = undefined));
