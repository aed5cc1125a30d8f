// Looking closely: the large view with its zoom, and the size and brightness of all images.

import { chosenClass } from "./counting.js";
import { $, el, on } from "./dom.js";
import { project } from "./known.js";
import { followDialog } from "./messages.js";
import { colours, drawPlaces, place } from "./places.js";
import { pointer } from "./pointing.js";
import { current, selectOnly, selection } from "./selection.js";
import { imageUrl, shared } from "./server.js";

const [viewer, stage, frame, image, map] = ["#viewer", "#stage", "#frame", "#frame img", "#map"].map($);
const MOST_ZOOM = 32;
let zoom = 1;

export function view(card) {
  if (!viewer.open) {
    zoom = 1;
    viewer.showModal();
    followDialog();
  }
  selectOnly([card]); // what is not shown must not be labeled along with it
  stage.focus();
}

function draw() {
  if (!viewer.open) return;
  if (!selection().length) return viewer.close();
  const { data } = current();
  if (image.dataset.id !== data.id) {
    image.dataset.id = data.id;
    image.removeAttribute("src"); // the last picture must not stand under the new name
    image.src = imageUrl(data.id, "large");
  }
  const wanted = $("#show-map").checked ? data.map ?? imageUrl(data.id, "map") : "";
  if (map.dataset.src !== wanted) {
    map.hidden = true;
    if ((map.dataset.src = wanted)) map.src = wanted;
  }
  const pointed = pointer();
  drawPlaces($("#frame .places"), data, pointed && place(data, pointed.box, "pointed"));
  for (const giver of project.counts ? $("#viewer-classes").children : []) {
    giver.ariaPressed = String(giver.value === chosenClass());
    giver.style.setProperty("--colour", colours().get(giver.value));
  }
  $("#pointing").textContent = project.counts ? `Click on each ${chosenClass() ?? "thing"}, or on a ring to remove it. Enter says that none is left.`
    : !pointed ? "Click or drag a box to mark a thing. Shift and drag moves the picture."
    : `${pointed.ring ? "Press its class, or Delete" : "Press its class"}.${project.hasSpots ? " M finds more like this spot." : ""} Esc cancels.`;
  $("#delete").textContent = pointed ? "Delete ring" : "Delete label";
  $("#show-map").parentNode.hidden = !project.hasSpots;
  $("#caption").replaceChildren(el("b", {}, current().querySelector(".tag").textContent), " ", data.name);
  fit();
}

function fit() {
  if (!image.naturalWidth) return;
  const scale = zoom * Math.min((stage.offsetWidth - 2) / image.naturalWidth, (stage.offsetHeight - 2) / image.naturalHeight);
  frame.style.width = `${scale * image.naturalWidth}px`;
  frame.style.height = `${scale * image.naturalHeight}px`;
  image.classList.toggle("tiny", scale > 6);
  $("#zoom").textContent = `${Number(zoom.toFixed(1))}×`;
}

/** The point under the pointer, or else the middle, stays where it is. */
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

image.onload = fit;
new ResizeObserver(fit).observe(stage, { box: "border-box" });
stage.addEventListener("wheel", (event) => (event.preventDefault(), zoomBy(1.002 ** -event.deltaY, event)));
stage.onpointermove = (event) => event.buttons && event.shiftKey && stage.scrollBy(-event.movementX, -event.movementY);
$("#zoom-in").onclick = () => (zoomBy(1.5), stage.focus());
$("#zoom-out").onclick = () => (zoomBy(1 / 1.5), stage.focus());
viewer.onclose = () => {
  followDialog();
  if (!document.activeElement.matches("input")) current()?.focus();
};
map.onload = () => (map.hidden = !map.dataset.src);
$("#show-map").onchange = () => (draw(), stage.focus());
on("pointed", draw);
on("selected", draw);
on("changed", draw);

for (const slider of document.querySelectorAll("input[type=range]")) {
  const apply = (value) => {
    for (const twin of document.getElementsByName(slider.name)) twin.value = value;
    document.documentElement.style.setProperty(`--${slider.name}`, value);
    shared.set(slider.name, value);
  };
  slider.oninput = () => apply(slider.value);
  slider.ondblclick = () => apply(slider.defaultValue);
  apply(shared.get(slider.name) ?? slider.defaultValue);
}
