// Looking closely: the large view with its zoom, and the size and brightness of all images.

import { annotationOf } from "./annotation.js";
import { drawChoices } from "./cards.js";
import { $, el, on } from "./dom.js";
import { followDialog } from "./messages.js";
import { fillOverlay, ring } from "./overlay.js";
import { picked } from "./pointer.js";
import { current, selectOnly, selection } from "./selection.js";
import { imageUrl, shared } from "./server.js";
import { summary } from "./summary.js";
import { task } from "./task.js";

const [viewer, stage, frame, picture, map] = ["#viewer", "#stage", "#frame", "#frame img", "#map"].map($);
const MOST_ZOOM = 32;
let zoom = 1;

export const isLarge = () => viewer.open;

/** Says whether the large view shows the current image. Until then, nothing may be done to it. */
export const isPictureShown = () => viewer.open && frame.dataset.shown === current()?.image.id;

export function openViewer(card) {
  if (!viewer.open) {
    zoom = 1;
    viewer.showModal();
    followDialog();
  }
  selectOnly([card]); // what is not shown must not be labeled along with it
}

function draw() {
  delete $("#caption").dataset.state;
  if (!viewer.open) return;
  if (!selection().length) return viewer.close();
  const { image } = current();
  if (picture.dataset.id !== image.id) {
    picture.dataset.id = image.id;
    delete frame.dataset.shown; // the last picture must not stand under the new name
    picture.src = imageUrl(image.id, "large");
  }
  const wanted = $("#show-map").checked ? image.map ?? imageUrl(image.id, "map") : "";
  if (map.dataset.src !== wanted) {
    map.hidden = true;
    map.dataset.src = wanted;
    if (wanted) map.src = wanted;
  }
  const [annotation, target] = [annotationOf(image), picked()];
  fillOverlay($("#frame .overlay"), image, [...task.shapes(image, annotation, true), ...(target ? [ring(image, target.shape, "picked")] : [])]);
  drawChoices($("#viewer .choices"), image);
  const isDone = annotation.status === "finished" && !target;
  $("#pointing").textContent = isDone ? "Finished. Press → for the next image." : task.pointingHelp(target);
  $("#show-map").parentNode.hidden = !summary.hasSpots;
  $("#box-tool").parentNode.hidden = !task.drawsBoxes;
  $("#caption").dataset.state = current().dataset.state;
  $("#caption").replaceChildren(el("b", { className: "tag" }, current().querySelector(".tag").textContent), " ", image.name);
  fit();
}

function fit() {
  if (!picture.naturalWidth) return;
  const scale = zoom * Math.min((stage.offsetWidth - 2) / picture.naturalWidth, (stage.offsetHeight - 2) / picture.naturalHeight);
  frame.style.width = `${scale * picture.naturalWidth}px`;
  frame.style.height = `${scale * picture.naturalHeight}px`;
  picture.classList.toggle("tiny", scale > 6);
  $("#zoom").textContent = `${Number(zoom.toFixed(1))}×`;
}

/** Zooms so that the point under the pointer, or else the middle, stays where it is. */
export function zoomBy(factor, event) {
  const box = stage.getBoundingClientRect();
  const [x, y] = event ? [event.clientX, event.clientY] : [box.left + box.width / 2, box.top + box.height / 2];
  const before = frame.getBoundingClientRect();
  zoom = Math.min(MOST_ZOOM, Math.max(1, zoom * factor));
  fit();
  const after = frame.getBoundingClientRect();
  stage.scrollBy(after.left + (x - before.left) * after.width / before.width - x,
    after.top + (y - before.top) * after.height / before.height - y);
}

picture.onload = () => {
  frame.dataset.shown = picture.dataset.id;
  fit();
};
new ResizeObserver(fit).observe(stage, { box: "border-box" });
stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoomBy(1.002 ** -event.deltaY, event);
});
viewer.addEventListener("close", followDialog);
map.onload = () => (map.hidden = !map.dataset.src);
$("#show-map").onchange = draw;
for (const name of ["picked", "selected", "changed"]) on(name, draw);

for (const slider of document.querySelectorAll("input[type=range]")) {
  const apply = (value) => {
    for (const sameName of document.getElementsByName(slider.name)) sameName.value = value;
    document.documentElement.style.setProperty(`--${slider.name}`, value);
    shared.set(slider.name, value);
  };
  slider.oninput = () => apply(slider.value);
  slider.ondblclick = () => apply(slider.defaultValue);
  apply(shared.get(slider.name) ?? slider.defaultValue);
}
