// Drawing marks, guessed places and odd spots over a picture.

import { el } from "./dom.js";
import { ringsOf, spoken } from "./known.js";

const CLOSE_UP = 5; // times enlarged

export function place({ size: [height, width] }, [x, y, across = 0, down = 0], kind, label = "") {
  const node = el("span", { className: `place ${kind} ${across || down ? "box" : "point"}` }, label && el("b", {}, label));
  Object.assign(node.style, { left: `${100 * x / width}%`, top: `${100 * y / height}%` });
  if (across || down) Object.assign(node.style, { width: `${100 * across / width}%`, height: `${100 * down / height}%` });
  return node;
}

export function drawPlaces(layer, data, ...more) {
  const rings = ringsOf(data).map(({ label, box, isGuess }) => place(data, box, isGuess ? "guess" : "mark", spoken(label) + (isGuess ? "?" : "")));
  layer.replaceChildren(...more.filter(Boolean), ...(data.spot ? [place(data, data.spot, "spot")] : []), ...rings);
}

/** The surroundings of the odd spot, in a square. */
export function closeUp({ size: [height, width], spot: [x, y] }, src) {
  const side = Math.min(height, width, Math.max(height, width) / CLOSE_UP);
  const start = (middle, length) => `${-100 * Math.min(Math.max(middle - side / 2, 0), length - side) / side}%`;
  const image = el("img", { src, alt: "The odd spot, enlarged", draggable: false });
  Object.assign(image.style, { width: `${100 * width / side}%`, left: start(x, width), top: start(y, height) });
  return el("div", { className: "close-up" }, image);
}
