// Drawing over a picture: marks, guessed rings, and the peak of an anomaly map.

import { el } from "./dom.js";

const CLOSE_UP = 5; // times enlarged
const CROWDED = 0.4; // a ring's width, at most, as a share of the distance between evenly spread rings

/** Returns a ring or a box at a shape in the picture's pixels. `kind` is mark, guess, spot or picked. */
export function ring({ size: [height, width] }, [x, y, across = 0, down = 0], kind, caption = "") {
  const node = el("span", { className: `ring ${kind} ${across || down ? "box" : "point"}` }, caption && el("b", {}, caption));
  Object.assign(node.style, { left: `${100 * x / width}%`, top: `${100 * y / height}%` });
  if (across || down) Object.assign(node.style, { width: `${100 * across / width}%`, height: `${100 * down / height}%` });
  return node;
}

/** Fills a layer with shapes. The more there are, the smaller each ring is. */
export function fillOverlay(layer, image, shapes) {
  const [height, width] = image.size;
  layer.style.setProperty("--room", `${100 * CROWDED * Math.sqrt(height / width / Math.max(1, shapes.length))}%`);
  layer.replaceChildren(...shapes, ...(image.spot ? [ring(image, image.spot, "spot")] : []));
}

/** Returns an empty layer that covers just the picture, when that is fitted into a square. */
export function squareOverlay({ size: [height, width] }) {
  const layer = el("div", { className: "overlay" });
  layer.style.inset = `${50 * Math.max(0, 1 - height / width)}% ${50 * Math.max(0, 1 - width / height)}%`;
  return layer;
}

/** Returns the surroundings of the anomaly map's peak, enlarged, in a square. */
export function closeUp({ size: [height, width], spot: [x, y] }, src) {
  const side = Math.min(height, width, Math.max(height, width) / CLOSE_UP);
  const start = (middle, length) => `${-100 * Math.min(Math.max(middle - side / 2, 0), length - side) / side}%`;
  const image = el("img", { src, alt: "The odd spot, enlarged", draggable: false });
  Object.assign(image.style, { width: `${100 * width / side}%`, left: start(x, width), top: start(y, height) });
  return el("div", { className: "close-up" }, image);
}
